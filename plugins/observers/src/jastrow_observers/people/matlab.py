"""MATLAB's files as nested records, in which a matrix's columns are called 1, 2 and so on."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque

from jastrow import JastrowError

OBJECTS = (
    "holds MATLAB objects that only MATLAB can read ({}). Export a table with writetable(T, 'trials.csv'), or save "
    "its columns as plain arrays, with cellstr() for strings and categoricals."
)


def load(path: Path) -> tuple[Any, str]:
    """The variables, and a sentence on those that cannot be read, if there are any."""
    try:
        with warnings.catch_warnings():
            # scipy gives all objects one name, and warns of the repeats.
            warnings.filterwarnings("ignore", "Duplicate variable name")
            variables = loadmat(path, simplify_cells=True)
    except Exception as error:
        raise JastrowError(
            f"Cannot read {path.name} ({error}). In MATLAB, save it with save(..., '-v7'), or export a table with "
            "writetable."
        ) from None
    objects: list[str] = []
    values = _unpack(variables, "", objects)
    return values, f"{path.name} {OBJECTS.format(', '.join(dict.fromkeys(objects)))}" if objects else ""


def _unpack(value: Any, name: str, objects: list[str]) -> Any:
    if isinstance(value, MatlabOpaque):
        objects.append(_described(value, name))
        return {}
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return {str(i): _unpack(column, name, objects) for i, column in enumerate(value.T, 1)}
    if isinstance(value, np.ndarray | list):
        return [_unpack(item, name, objects) for item in value] if len(value) else None
    if isinstance(value, dict):
        return {key: _unpack(item, key, objects) for key, item in value.items() if not key.startswith("__")}
    return value.item() if isinstance(value, np.generic) else value


def _described(value: MatlabOpaque, name: str) -> str:
    """Such as "the table T". Its texts are the variable's name, if scipy keeps it there, "MCOS", and the class."""
    fields = (field.decode() if isinstance(field, bytes) else field for field in np.ravel(value)[0])
    *own_name, kind = [field for field in fields if isinstance(field, str) and field not in ("", "MCOS")] or ["object"]
    return f"the {kind} {own_name[0] if own_name else name}"
