"""The wordings in which a model was asked are a sample, as a group's people are."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

import jastrow

OF_A_WORDING = ("wording", "mass", "order_effect")


def wording_of(trials: pd.DataFrame, analysed: Collection[str | None] = ()) -> pd.Series:
    """Each trial's, for networks that have several; else "". One that is `analysed` as a factor is no sample."""
    if "wording" not in trials or "wording" in analysed:
        return pd.Series("", trials.index)
    wording = trials["wording"].fillna("").astype(str)
    return wording.where(~trials["human"] & (wording.groupby(trials["observer"]).transform("nunique") > 1), "")


def as_members(responses: xr.Dataset, analysed: Collection[str | None]) -> xr.Dataset:
    """With each wording as an observer of its model's group."""
    if "wording" not in responses:
        return responses
    trials = jastrow.trials(responses)
    if ((wording := wording_of(trials, analysed)) == "").all():
        return responses
    names = trials["observer"].where(wording == "", trials["observer"] + ": " + wording)
    return responses.assign_coords(
        observer=("trial", names.to_numpy(object)), group=("trial", trials["group"].to_numpy(object))
    )


def averaged(trials: pd.DataFrame, is_worded: pd.Series) -> pd.DataFrame:
    """With each image's mean `p` over the wordings, and nothing left that tells those apart."""
    own = trials[is_worded].drop(columns=list(OF_A_WORDING), errors="ignore")
    if "p" in own:
        image = list(own.columns.drop(["p", "response", "answer", "rt", "reading"], errors="ignore"))
        own["p"] = own.groupby(image, dropna=False)["p"].transform("mean")
    return pd.concat([trials[~is_worded], own])


def widened(fits: xr.Dataset, pses: xr.DataArray, was_asked: xr.DataArray, confidence: float) -> xr.Dataset:
    """With the spread of the wordings' own `pses` in the interval, which has no end if one of them has no PSE."""
    count = was_asked.sum("wording").where(lambda count: count > 1)
    variance = ((pses - pses.mean("wording")) ** 2).sum("wording") / (count * (count - 1))
    reach = (stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt(variance)).where(pses.count("wording") == count, np.inf)
    reach = reach.where(count.notnull()).reindex_like(fits["pse"])
    for name, side in (("pse_low", -1), ("pse_high", 1)):
        end = fits["pse"] + side * np.hypot((fits[name] - fits["pse"]).fillna(0), reach)
        fits[name] = fits[name].where(reach.isnull(), end)
    return fits
