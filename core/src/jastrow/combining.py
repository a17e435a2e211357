"""Joining datasets. Always by id, never by position or by a float."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import datasets
from jastrow.cells import canonical, typed
from jastrow.errors import JastrowError, unknown
from jastrow.images import image_hashes
from jastrow.stamps import inherit


def combine(parts: xr.Dataset | Iterable[xr.Dataset], stimuli: xr.Dataset | None = None) -> xr.Dataset:
    """Join observers' responses. With `stimuli`, take factors from them by id and check the images' hashes."""
    parts = [parts] if isinstance(parts, xr.Dataset) else list(parts)
    frames = [datasets.trials(part) for part in parts]
    _refuse_namesakes(frame["observer"].unique() for frame in frames)
    frame = concatenate([frame if stimuli is None else _with_factors(frame, stimuli) for frame in frames])
    if "image_hash" in frame and "stimulus" in frame:
        seen = frame.reindex(columns=["stimulus", "image_hash", "set"]).astype(object).fillna("").drop_duplicates()
        seen = seen[seen["image_hash"] != ""]
        # Named sets may share ids. Trials of no set must show an image that some set has, or else agree with each
        # other.
        named = seen[seen["set"] != ""]
        foreign = seen["stimulus"].isin(named["stimulus"]) & ~seen["image_hash"].isin(named["image_hash"])
        clash = seen.duplicated(["stimulus", "set"]) & ((seen["set"] != "") | ~seen["stimulus"].isin(named["stimulus"]))
        for name in seen["stimulus"][foreign | clash][:1]:
            raise JastrowError(
                f"These observers saw different images under the id {name!r}. "
                "Observe the same stimuli with all of them, or fit them apart."
            )
    return inherit(datasets.responses(frame), parts)


def _refuse_namesakes(groups: Iterable[Iterable[str]]) -> None:
    names = pd.Index([name for group in groups for name in group])
    if names.has_duplicates:
        raise JastrowError(
            f"Two observers are called {names[names.duplicated()][0]!r}. Give each once, or rename one "
            "(with `label` for a network, or `prefix` for people)."
        )


def concatenate(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows of all frames. A factor that is a number in one and text in another gets one type."""
    joined = pd.concat(frames, ignore_index=True)
    for name in joined:
        if len({pd.api.types.is_numeric_dtype(frame[name]) for frame in frames if name in frame}) > 1:
            texts = joined[name].fillna("").map(lambda v: v if isinstance(v, str) else canonical(v))
            joined[name] = typed(texts)
    return joined


def _with_factors(frame: pd.DataFrame, stimuli: xr.Dataset) -> pd.DataFrame:
    if "stimulus" not in frame:
        return frame
    design = datasets.factors(datasets.check(stimuli, "stimuli"))
    named = (frame["stimulus"].fillna("") != "").to_numpy()
    places = design.index.get_indexer(frame["stimulus"])
    for name in frame["stimulus"][named & (places < 0)][:1]:
        raise unknown("stimulus", name, design.index, "Give the stimuli that these observers saw.")
    used = np.unique(places[named])
    design = design.iloc[used].assign(image_hash=image_hashes(stimuli.isel(stimulus=used)))
    taken = design.reindex(frame["stimulus"]).set_axis(frame.index)
    for column in [column for column in taken if column in frame]:
        both = pd.DataFrame({"id": frame["stimulus"], "ours": taken[column], "theirs": frame[column]})
        for name, ours, theirs in both[named].dropna().drop_duplicates().itertuples(index=False):
            if theirs != "" and not _same(ours, theirs):
                raise JastrowError(
                    f"The image {name!r} is not the one these observers saw: its hash differs. Restore those stimuli."
                    if column == "image_hash"
                    else f"Stimulus {name!r} has {column} = {ours}, but its trials say {theirs}. Correct or rename one."
                )
        taken[column] = taken[column].where(named, frame[column])
    return frame.assign(**{column: taken[column] for column in taken})


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, str) or isinstance(theirs, str):
        return canonical(ours) == canonical(theirs)
    return bool(np.isclose(ours, theirs, rtol=1e-6, atol=1e-12))


def struck(frame: pd.DataFrame, strike: Mapping[str, Sequence[Any]]) -> np.ndarray:
    """For each row, the reason why the study's `strike` table leaves it out, or ""."""
    reasons = np.full(len(frame), "", object)
    for factor in strike.keys() & set(frame):
        codes, seen = pd.factorize(frame[factor], use_na_sentinel=False)
        spelt = np.array([canonical(value) for value in seen])
        for value in strike[factor]:
            reasons[(spelt == canonical(value))[codes]] = f"struck: {factor} = {value}"
    return reasons


def with_strike(responses: xr.Dataset, strike: Mapping[str, Sequence[Any]]) -> xr.Dataset:
    """Mark what `strike` leaves out. Trials that tell neither the factor nor their image may be among it, and raise."""
    if not strike:
        return responses
    frame = datasets.trials(responses)
    blank = frame.reindex(columns=list({*strike, "image_hash"})).astype(object).fillna("") == ""
    for factor in strike:
        unknowable = (blank[factor] & blank["image_hash"]).groupby(frame["observer"]).all()
        if unknowable.any():
            raise JastrowError(
                f"`strike` names {factor}, which the trials of {unknowable.idxmax()!r} do not have, so none of theirs "
                "could be left out. Keep that factor or give them their stimuli, or use `where` in the fit."
            )
    excluded = frame["excluded"].where(frame["excluded"] != "", struck(frame, strike))
    return responses.assign(excluded=("trial", datasets.plain(excluded)))


def bearing_on(frame: pd.DataFrame, strike: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """The part of `strike` that leaves out some row."""
    hits = {factor: [v for v in values if struck(frame, {factor: [v]}).any()] for factor, values in strike.items()}
    return {factor: values for factor, values in hits.items() if values}


def stack(tables: Sequence[xr.Dataset]) -> xr.Dataset:
    """Join tables along `observer`, aligning other dimensions by label. Variables without it are shared."""
    if len(tables) == 1:
        return tables[0]
    if not all("observer" in table.dims for table in tables):
        raise JastrowError("The tables of several observers need a dimension `observer` to be joined.")
    _refuse_namesakes(table["observer"].values for table in tables)
    shared = [[name for name, v in table.data_vars.items() if "observer" not in v.dims] for table in tables]
    own = [table.drop_vars(names) for table, names in zip(tables, shared, strict=True)]
    joined = xr.concat(own, "observer", data_vars="all", coords="minimal", compat="override", join="outer")
    for table, names in zip(tables, shared, strict=True):
        joined = joined.assign({name: table[name] for name in names if name not in joined})
    return inherit(joined, tables)
