"""The four kinds of dataset: checking them, and going between them and data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import limits
from jastrow.errors import JastrowError

IMAGE_DIMS = ("stimulus", "y", "x", "channel")
MEASURED = ("response", "p", "rt", "excluded", "correct", "reading", "mass", "shown")
"""The variables of responses. Every other column is a coordinate."""


def kind_of(dataset: xr.Dataset) -> str:
    if "image" in dataset.data_vars and "stimulus" in dataset.dims and "observer" not in dataset.dims:
        return "stimuli"
    if "trial" in dataset.dims:
        return "responses"
    return "fits" if {"pse", "status"} <= set(dataset.data_vars) and "observer" in dataset.dims else "table"


def check(dataset: xr.Dataset, kind: str | None = None) -> xr.Dataset:
    """Return `dataset` if it is a valid "stimuli", "responses", "fits" or "table" (which anything is)."""
    if not isinstance(dataset, xr.Dataset):
        raise JastrowError(f"Expected {kind or 'a dataset'} as an xarray.Dataset, got a {type(dataset).__name__}.")
    kind = kind or kind_of(dataset)
    if kind not in ("table", kind_of(dataset)):
        shape = {
            "stimuli": f"a variable `image` over {IMAGE_DIMS}",
            "responses": "a dimension `trial`",
            "fits": "`pse` and `status` over `observer`",
        }
        raise JastrowError(f"Expected {kind}, with {shape[kind]}, but this dataset holds {kind_of(dataset)}.")
    if kind == "stimuli":
        image = dataset["image"]
        if image.dims != IMAGE_DIMS or image.dtype != np.uint8 or image.shape[-1] != 3:
            raise JastrowError(f"`image` must be uint8 RGB over {IMAGE_DIMS}; it is {image.dtype} {dict(image.sizes)}.")
        check_ids(dataset["stimulus"].values)
        check_size(image.shape)
    if kind == "responses" and not ("response" in dataset or {"k", "n"} <= set(dataset.variables)):
        raise JastrowError("Responses need a variable `response`, or the counts `k` and `n`.")
    if kind == "responses" and "observer" not in dataset.variables:
        raise JastrowError("Responses need a coordinate `observer` that names who answered each trial.")
    return dataset


def check_ids(ids: Any) -> None:
    index = pd.Index(ids, dtype=object)
    if not len(index) or not all(isinstance(name, str) and name for name in index):
        raise JastrowError("There must be at least one stimulus, and each needs a text id in `stimulus`.")
    if len(index) > limits.STIMULI:
        raise JastrowError(f"{len(index):,} stimuli are over the limit of {limits.STIMULI:,}. Use fewer levels.")
    if index.has_duplicates:
        raise JastrowError(f"Two stimuli have the id {index[index.duplicated()][0]!r}. List each level once.")


def check_size(shape: tuple[int, ...]) -> None:
    if max(shape[1:3]) > limits.IMAGE_SIDE:
        raise JastrowError(f"Images of {shape[2]} x {shape[1]} are over the limit of {limits.IMAGE_SIDE} a side.")
    if np.prod(shape, dtype=float) > limits.STIMULI_BYTES:
        raise JastrowError(
            f"These stimuli are over the limit of {limits.STIMULI_BYTES / 1e9:g} GB. Use fewer or smaller."
        )


def plain(values: Any) -> np.ndarray:
    """An array in a type that netCDF holds: numbers, booleans, or text with "" for none."""
    array = np.asarray(values)
    if array.dtype.kind in "OUST":
        flat = pd.Series(array.ravel(), dtype=object)
        holds = pd.api.types.infer_dtype(flat)
        if holds == "boolean" and flat.notna().all():
            return array.astype(bool)
        if holds in ("integer", "floating", "mixed-integer-float", "boolean"):
            return np.asarray(flat.astype("Float64").to_numpy(float, na_value=np.nan)).reshape(array.shape)
        flat = flat.where(flat.notna(), "")
        return np.array(flat if holds == "string" else flat.map(str), object).reshape(array.shape)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _columns(dataset: xr.Dataset, dim: str) -> dict[str, Any]:
    along = {str(name): v for name, v in dataset.variables.items() if v.dims in ((dim,), ())}
    columns = {name: plain(np.broadcast_to(v.values, dataset.sizes[dim])) for name, v in along.items()}
    return {name: pd.Series(values, dtype=values.dtype, copy=True) for name, values in columns.items()}


def factors(stimuli: xr.Dataset) -> pd.DataFrame:
    """The factors of stimuli, indexed by id."""
    frame = pd.DataFrame(_columns(stimuli, "stimulus")).set_index("stimulus")
    return frame.drop(columns="image_hash", errors="ignore")


def trials(dataset: xr.Dataset) -> pd.DataFrame:
    """Responses as one row for each trial. `excluded`, `group` and `human` are always there."""
    columns = _columns(check(dataset, "responses"), "trial")
    return _complete(pd.DataFrame(columns).drop(columns="trial", errors="ignore"))


def _complete(frame: pd.DataFrame) -> pd.DataFrame:
    if "response" not in frame and {"k", "n"} <= set(frame):
        frame = _expand_counts(frame)
    for column in ("observer", "response"):
        if column not in frame:
            raise JastrowError(f"Responses need a column {column!r}.")
    if not pd.api.types.is_numeric_dtype(frame["response"]):
        raise JastrowError("`response` must be 1 or 0 for a choice, a number for an adjustment, or NaN.")
    frame = frame.assign(response=frame["response"].astype(float), observer=frame["observer"].astype(str))
    if "p" in frame and ((frame["p"] < 0) | (frame["p"] > 1)).any():
        raise JastrowError("`p` must be a probability, from 0 to 1.")
    if "excluded" not in frame:
        frame["excluded"] = ""
    elif pd.api.types.is_numeric_dtype(frame["excluded"]):
        frame["excluded"] = np.where(frame["excluded"] > 0, "excluded", "")
    frame["excluded"] = frame["excluded"].fillna("")
    if "human" not in frame:
        frame["human"] = frame["p"].isna().groupby(frame["observer"]).transform("all") if "p" in frame else True
    if "group" not in frame:
        frame["group"] = frame["observer"].where(~frame["human"].astype(bool), "people")
    return frame.assign(human=frame["human"].astype(bool), group=frame["group"].astype(str))


def _expand_counts(frame: pd.DataFrame) -> pd.DataFrame:
    k, n = frame["k"].to_numpy(float), frame["n"].to_numpy(float)
    wrong = ~((k >= 0) & (k <= n) & (k % 1 == 0) & (n % 1 == 0))
    if wrong.any():
        raise JastrowError(
            f"Counts must be whole, with k from 0 to n; one row has k = {k[wrong][0]:g}, n = {n[wrong][0]:g}."
        )
    if n.sum() > limits.TRIALS:
        raise JastrowError(f"{n.sum():,.0f} trials are over the limit of {limits.TRIALS:,}. Fit them in parts.")
    # A level with no trials leaves one unanswered row, so that its cell is reported as empty.
    repeats = np.maximum(n, 1).astype(int)
    rows = np.repeat(np.arange(len(frame)), repeats)
    within = np.arange(len(rows)) - (repeats.cumsum() - repeats)[rows]
    answers = np.where(n[rows] > 0, within < k[rows], np.nan)
    return frame.iloc[rows].drop(columns=["k", "n"]).assign(response=answers).reset_index(drop=True)


def responses(frame: pd.DataFrame | Mapping[str, Any]) -> xr.Dataset:
    """Responses from columns: `observer`, the factors, and either `response` or the counts `k` and `n`."""
    frame = _complete(pd.DataFrame(frame))
    columns = {name: ("trial", plain(frame[name])) for name in frame}
    dataset = xr.Dataset(
        {name: column for name, column in columns.items() if name in MEASURED},
        {name: column for name, column in columns.items() if name not in MEASURED},
    )
    for name in {"rt", "shown"} & set(columns):
        dataset[name].attrs["units"] = "s"
    return dataset


def table(frame: pd.DataFrame, dim: str = "row", units: Mapping[str, str] | None = None) -> xr.Dataset:
    """A data frame as a table along `dim`. A column of that name becomes its index."""
    dataset = xr.Dataset({name: (dim, plain(frame[name])) for name in frame})
    for name, unit in (units or {}).items():
        dataset[name].attrs["units"] = unit
    return dataset


def frames(dataset: xr.Dataset) -> list[pd.DataFrame]:
    """A dataset as tidy frames, one for each set of dimensions, the main one first."""
    kind = kind_of(dataset)
    if kind == "responses":
        frame = trials(dataset)
        return [frame[["observer", *frame.columns.drop("observer")]]]
    if kind == "stimuli":
        return [factors(dataset).reset_index()]
    shapes: dict[tuple[Any, ...], list[Any]] = {}
    for name, variable in dataset.data_vars.items():
        if kind != "fits" or variable.dims == dataset["pse"].dims:
            shapes.setdefault(variable.dims, []).append(name)
    found = []
    for dims, names in shapes.items():
        frame = dataset[names].to_dataframe() if dims else dataset[names].expand_dims("row").to_dataframe()
        found.append(frame.reset_index().drop(columns=[d for d in dims or ["row"] if d not in dataset.coords]))
    return found
