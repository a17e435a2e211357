"""Provenance: what made a dataset. It is one JSON text, since netCDF attributes cannot nest."""

import json
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from jastrow.component import Component
from jastrow.sources import package_of

LIBRARIES = ("numpy", "scipy", "xarray", "statsmodels", "torch", "torchvision", "timm", "transformers", "diffusers")


def provenance(dataset: xr.Dataset) -> dict[str, Any]:
    """The options, versions, weights and input hashes behind a dataset."""
    return dict(json.loads(dataset.attrs.get("provenance", "{}")))


def stamp(dataset: xr.Dataset, **facts: Any) -> xr.Dataset:
    """A copy of `dataset` with further facts, as JSON values, in its provenance."""
    return dataset.assign_attrs(provenance=json.dumps(provenance(dataset) | facts))


def inherit(dataset: xr.Dataset, parts: Iterable[xr.Dataset]) -> xr.Dataset:
    """Keep every part's provenance, where xarray would keep the first. Tables of facts are merged."""
    origins = [provenance(part) for part in parts]
    merged: dict[str, Any] = {}
    for facts in origins:
        for key, value in facts.items():
            merges = isinstance(value, dict) and isinstance(merged.get(key), dict) and key != "options"
            merged[key] = merged[key] | value if merges else value
    if len(origins) > 1:
        for key in ("component", "options", "sources"):
            merged.pop(key, None)
        merged["parts"] = origins
    return stamp(dataset, **merged)


def origin(component: Component, base: Path | None = None) -> dict[str, Any]:
    names = [
        "jastrow",
        *_distributions(package_of(type(component))),
        *(name for name in LIBRARIES if name in sys.modules),
    ]
    return {
        "component": component.name or type(component).__name__,
        "options": component.options(base),
        "versions": {name: _version(name) for name in names},
    }


_version = cache(version)


@cache
def _distributions(package: str) -> list[str]:
    from jastrow.registry import plugins

    return [p.distribution for p in plugins() if any(package_of(c) == package for c in p.components)]
