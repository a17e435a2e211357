"""A study's `strike`: factor values that are left out for every observer and probe."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow.base.errors import JastrowError
from jastrow.data.cells import canonical
from jastrow.data.frames import trials
from jastrow.data.schema import plain

Strike = Mapping[str, Sequence[Any]]


def reason(factor: str, value: Any) -> str:
    return f"struck: {factor} = {value}"


def struck(frame: pd.DataFrame, strike: Strike) -> np.ndarray:
    """For each row, the reason why the study's `strike` table leaves it out, or ""."""
    reasons = np.full(len(frame), "", object)
    for factor in strike.keys() & set(frame):
        codes, seen = pd.factorize(frame[factor], use_na_sentinel=False)
        spelt = np.array([canonical(value) for value in seen])
        for value in strike[factor]:
            reasons[(spelt == canonical(value))[codes]] = reason(factor, value)
    return reasons


def with_strike(responses: xr.Dataset, strike: Strike) -> xr.Dataset:
    """Mark the trials that `strike` leaves out."""
    if not strike:
        return responses
    frame = trials(responses)
    excluded = frame["excluded"].where(frame["excluded"] != "", struck(frame, strike))
    return responses.assign(excluded=("trial", plain(excluded)))


def require_reach(responses: xr.Dataset, strike: Strike) -> None:
    """Trials that tell neither a struck factor nor their image may be among those to leave out."""
    if not strike:
        return
    frame = trials(responses)
    blank = frame.reindex(columns=list({*strike, "image_hash"})).astype(object).fillna("") == ""
    for factor in strike:
        unknowable = (blank[factor] & blank["image_hash"]).groupby(frame["observer"]).all()
        if unknowable.any():
            raise JastrowError(
                f"`strike` names {factor}, which the trials of {unknowable.idxmax()!r} do not have, so none of theirs "
                "could be left out. Keep that factor or give them their stimuli, or use `where` in the fit."
            )


def bearing_on(frame: pd.DataFrame, strike: Strike) -> dict[str, list[Any]]:
    """The part of `strike` that leaves out some row."""
    hits = {factor: [v for v in values if struck(frame, {factor: [v]}).any()] for factor, values in strike.items()}
    return {factor: values for factor, values in hits.items() if values}
