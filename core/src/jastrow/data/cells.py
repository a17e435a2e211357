"""The values in a table's cells, as people and spreadsheets spell them."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from jastrow.base.errors import JastrowError

BLANK = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
"""The texts that stand for an empty cell, in lower case."""
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_ID = re.compile(r"0\d+|\d{16,}")
_SIGNS = str.maketrans({"\u2212": "-", "\u00a0": "", "\u202f": ""})
_SWAP = str.maketrans(".,", ",.")


def canonical(value: Any) -> str:
    """One spelling for values that mean the same: `1`, `1.0` and `1,0`; `Yes` and ` yes`. `007` is not `7`."""
    text = normalize("NFKC", str(value)).translate(_SIGNS).strip().casefold()
    number = text.replace(",", ".")
    if _PLAIN.fullmatch(number) and not _ID.fullmatch(text):
        return f"{float(number) + 0.0:.15g}"
    return text


def is_number(text: str) -> bool:
    """Whether a cell is a number, with either decimal mark and with or without thousands."""
    text = normalize("NFKC", text.translate(_SIGNS)).strip()
    return bool(_PLAIN.fullmatch(text.replace(",", "."))) or _has_thousands(text, ",") or _has_thousands(text, ".")


def _parse(texts: list[str], decimal: str) -> list[float | None]:
    values: list[float | None] = []
    for text in texts:
        text = text.translate(_SWAP) if decimal == "," else text
        text = text.replace(",", "") if _GROUPED.fullmatch(text) else text
        values.append(np.nan if text.casefold() in BLANK else float(text) if _PLAIN.fullmatch(text) else None)
    return values


def _has_thousands(text: str, mark: str = ",") -> bool:
    return bool(_GROUPED.fullmatch(text if mark == "," else text.translate(_SWAP)))


def _possible_marks(texts: list[str]) -> str:
    dotted = [text for text in texts if "." in text]
    # 987 beside 1.234 looks like thousands, unless some other cell shows that the point is decimal.
    points_may_group = dotted and all(_has_thousands(text, ".") for text in dotted)
    has_hundreds = any(re.fullmatch(r"\d{3}", text) for text in texts)
    has_commas = any("," in text for text in texts)
    return ".," if has_commas or (points_may_group and has_hundreds) else "."


def _numbers(cells: pd.Series, decimal: str | None) -> np.ndarray | str:
    """The cells as numbers, or else the first cell that is not one."""
    codes, seen = pd.factorize(cells, use_na_sentinel=False)
    texts = [normalize("NFKC", str(cell).translate(_SIGNS)).strip() for cell in seen]
    readings = [_parse(texts, mark) for mark in decimal or _possible_marks(texts)]
    whole = sum(None not in reading for reading in readings)
    if whole == 2:
        example = next(text for text in texts if "," in text or "." in text)
        raise JastrowError(
            f"In {cells.name!r}, {example!r} could have a decimal mark or a thousands separator. "
            "Set the option `decimal` to ',' or '.'."
        )
    if not (whole or decimal or any(_has_thousands(text, mark) for text in texts for mark in ".,")):
        # Files from two computers, with both marks and nothing that could be thousands.
        readings = [_parse([text.replace(",", ".") for text in texts], ".")]
    best = min(readings, key=lambda reading: reading.count(None))
    return texts[best.index(None)] if None in best else np.array(best, float)[codes]


def numbers(cells: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Cells as floats, NaN where blank. `decimal` is "." or ","; None takes whichever reads every cell."""
    if pd.api.types.is_numeric_dtype(cells):
        return np.asarray(cells, float)
    values = _numbers(cells, decimal)
    if isinstance(values, str):
        raise JastrowError(f"{cells.name!r} must hold numbers, but has {values!r}. Correct or filter out that row.")
    return values


def typed(cells: pd.Series, decimal: str | None = None, *, ids: bool = True) -> np.ndarray:
    """Text cells as a factor: numbers if all are. With `ids`, a column that has the like of "007" stays text."""
    values = _numbers(cells, decimal)
    if isinstance(values, str) or np.isnan(values).all() or (ids and any(map(_ID.fullmatch, cells.unique()))):
        return np.asarray(cells, object)
    return values.astype(np.int64) if (values % 1 == 0).all() and (abs(values) < 2**53).all() else values
