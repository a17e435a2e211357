"""Provenance: what made a dataset. It is one JSON text, since netCDF attributes cannot nest."""

import json
import warnings
from collections.abc import Iterable
from typing import Any

import xarray as xr

from jastrow.base.errors import Notice
from jastrow.base.scratch import in_task

GATHERED = ("notices", "unstated", "read")
"""The lists that a joined dataset takes from all its parts."""


def provenance(dataset: xr.Dataset) -> dict[str, Any]:
    """The options, versions, weights and input hashes behind a dataset."""
    return dict(json.loads(dataset.attrs.get("provenance", "{}")))


def stamp(dataset: xr.Dataset, **facts: Any) -> xr.Dataset:
    """A copy of `dataset` with further facts, as JSON values, in its provenance."""
    return dataset.assign_attrs(provenance=json.dumps(provenance(dataset) | facts))


def gather(dataset: xr.Dataset, key: str, items: Iterable[str]) -> xr.Dataset:
    """Add to a list in the provenance."""
    found = list(dict.fromkeys([*provenance(dataset).get(key, []), *items]))
    return stamp(dataset, **{key: found}) if found else dataset


def notices(dataset: xr.Dataset) -> list[str]:
    """What a user must know before trusting this result."""
    return list(provenance(dataset).get("notices", []))


def with_notices(dataset: xr.Dataset, texts: Iterable[str]) -> xr.Dataset:
    """Record notices, and warn of them. A run warns of its tasks' notices itself, whether they are cached or not."""
    texts = list(texts)
    if not in_task():
        for text in texts:
            warnings.warn(text, Notice, stacklevel=3)
    return gather(dataset, "notices", texts)


def inherit(dataset: xr.Dataset, parts: Iterable[xr.Dataset]) -> xr.Dataset:
    """Keep every part's provenance, where xarray would keep the first. Tables of facts are merged."""
    origins = [provenance(part) for part in parts]
    merged: dict[str, Any] = {}
    for facts in origins:
        for key, value in facts.items():
            if key in GATHERED:
                value = list(dict.fromkeys([*merged.get(key, []), *value]))
            elif key == "own_coding":
                value = value or merged.get(key)
            elif isinstance(value, dict) and isinstance(merged.get(key), dict):
                value = merged[key] | value
            merged[key] = value
    if len(origins) > 1:
        for key in ("component", "options", "sources"):
            merged.pop(key, None)
        merged["parts"] = origins
    return stamp(dataset, **merged)
