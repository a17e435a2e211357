"""Cache keys: hashes of values, arrays and source code."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import datasets
from jastrow.component import Component
from jastrow.images import image_hashes
from jastrow.options import Ref
from jastrow.sources import hash_package, package_of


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


def hash_packages(cls: type) -> dict[str, str]:
    """For the packages that define a component's class and its bases."""
    return {package_of(base): hash_package(package_of(base)) for base in cls.__mro__ if issubclass(base, Component)}


def hash_code(cls: type) -> str:
    """Random for code that has no hash, so that its work is never reused."""
    hashes = list(hash_packages(cls).values())
    return hash_value(hashes) if all(hashes) else secrets.token_hex(16)


def _is_opaque(component: Component) -> bool:
    """It holds an object, such as a function, that JSON cannot tell from another and its fingerprint does not cover."""
    objects: list[Any] = []
    component.model_dump(mode="json", exclude=set(component.input_kinds()), fallback=objects.append)
    return bool(objects) and type(component).fingerprint is Component.fingerprint


def sources_of(component: Component) -> Any:
    return secrets.token_hex(16) if _is_opaque(component) else component.fingerprint()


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
        "files or weights": sources_of(component),
        **options,
        **inputs,
    }
