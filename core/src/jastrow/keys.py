"""Cache keys: hashes of values, arrays and source code."""

import hashlib
import json
import secrets
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import datasets
from jastrow.component import Component
from jastrow.files import hash_file
from jastrow.images import image_hashes
from jastrow.options import Ref


def hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def digest(dataset: xr.Dataset, hashes: Sequence[str] | None = None) -> str:
    """A hash of the arrays, never of netCDF bytes. `hashes` are the images', where already known."""
    if datasets.kind_of(dataset) == "stimuli":
        hashes, dataset = hashes or image_hashes(dataset), dataset.drop_vars("image")
    total = hashlib.sha256(repr(hashes).encode())
    for name in sorted(dataset.variables.keys() - ({"image_hash"} if hashes else set()), key=str):
        values = datasets.plain(dataset[name].values)
        total.update(repr((name, dataset[name].dims, values.shape, values.dtype.str)).encode())
        total.update((pd.util.hash_array(values.ravel()) if values.dtype == object else np.ravel(values)).tobytes())
    return total.hexdigest()[:32]


def hash_code(cls: type) -> str:
    """A hash of the packages that define `cls` and its bases. A version would not change in an editable install."""
    own = {base.__module__.partition(".")[0]: base for base in reversed(cls.__mro__) if issubclass(base, Component)}
    sources = [_source(base) for base in own.values()]
    # A class from a notebook can depend on anything in that notebook, so its work is never reused.
    return hash_value(sources) if all(sources) else secrets.token_hex(16)


@cache
def _source(cls: type) -> list[str]:
    module = sys.modules.get(cls.__module__.partition(".")[0])
    if folders := getattr(module, "__path__", None):
        files = sorted(path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
        return [hash_file(path) for path in files if "__pycache__" not in path.parts and path.parent.name != "studies"]
    file = getattr(module, "__file__", None)
    return [hash_file(file)] if file and Path(file).is_file() else []


def _is_opaque(component: Component) -> bool:
    """It holds an object, such as a function, that JSON cannot tell from another and its fingerprint does not cover."""
    objects: list[Any] = []
    component.model_dump(mode="json", exclude=set(component.input_kinds()), fallback=objects.append)
    return bool(objects) and type(component).fingerprint is Component.fingerprint


def describe(component: Component, base: Path, ignore: Iterable[str] = ()) -> dict[str, Any]:
    """All that a component's work depends on, in named parts, so that the log can say which one changed."""
    options = {f"option {key}": value for key, value in component.options(base).items() if key not in ignore}
    inputs = {
        f"input {key}": ref.digest
        for key in component.input_kinds()
        if key not in ignore and isinstance(ref := getattr(component, key), Ref)
    }
    return {
        "component": f"{type(component).__module__}.{type(component).__qualname__}",
        "code": hash_code(type(component)),
        "files or weights": secrets.token_hex(16) if _is_opaque(component) else component.fingerprint(),
        **options,
        **inputs,
    }
