"""The values in a table's cells, as people and spreadsheets spell them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from jastrow.errors import JastrowError, unknown

BLANK = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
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


def select(
    frame: pd.DataFrame, where: Mapping[str, Iterable[Any]], spell: Callable[[Any], str] = canonical
) -> np.ndarray:
    """Which rows hold one of the given values in every given column. Each value must occur."""
    keep = np.ones(len(frame), bool)
    for column, values in where.items():
        if column not in frame:
            raise unknown("factor", column, frame.columns)
        codes, seen = pd.factorize(frame[column], use_na_sentinel=False)
        spelt = [spell(value) for value in seen]
        wanted = {spell(value): value for value in values}
        for value in sorted(wanted.keys() - set(spelt)):
            raise unknown(f"row with {column} =", wanted[value], seen)
        for near in (
            text for text in spelt if text not in wanted and text.strip("'\"").rstrip(".,;:") in wanted.keys() - {""}
        ):
            raise JastrowError(
                f"{column!r} also has {near!r}, which the filter would drop. Correct it, or list it too."
            )
        keep &= np.isin(spelt, list(wanted))[codes]
    if where and not keep.any():
        raise JastrowError(f"No row meets all of {dict(where)} at once. Loosen the filter.")
    return keep


def _parse(texts: list[str], decimal: str) -> list[float | None]:
    values: list[float | None] = []
    for text in texts:
        text = text.translate(_SWAP) if decimal == "," else text
        text = text.replace(",", "") if _GROUPED.fullmatch(text) else text
        values.append(np.nan if text.casefold() in BLANK else float(text) if _PLAIN.fullmatch(text) else None)
    return values


def _numbers(cells: pd.Series, decimal: str | None) -> np.ndarray | str:
    """The cells as numbers, or else the first cell that is not one."""
    codes, seen = pd.factorize(cells, use_na_sentinel=False)
    texts = [normalize("NFKC", str(cell).translate(_SIGNS)).strip() for cell in seen]
    dotted = [text for text in texts if "." in text]
    # 987 beside 1.234 looks like thousands, unless some other cell shows that the point is decimal.
    thousands = dotted and all(_GROUPED.fullmatch(text.translate(_SWAP)) for text in dotted)
    doubt = any("," in text for text in texts) or (thousands and any(re.fullmatch(r"\d{3}", text) for text in texts))
    marks = decimal or (".," if doubt else ".")
    readings = [_parse(texts, mark) for mark in marks]
    whole = [np.array(reading, float) for reading in readings if None not in reading]
    if len(whole) == 2:
        example = next(text for text in texts if "," in text or "." in text)
        raise JastrowError(
            f"In {cells.name!r}, {example!r} could have a decimal mark or a thousands separator. "
            "Set the option `decimal` to ',' or '.'."
        )
    if (
        not whole
        and not decimal
        and not any(_GROUPED.fullmatch(t) or _GROUPED.fullmatch(t.translate(_SWAP)) for t in texts)
    ):
        # Files from two computers, with both marks and nothing that could be thousands.
        readings = [_parse([text.replace(",", ".") for text in texts], ".")]
        whole = [np.array(reading, float) for reading in readings if None not in reading]
    if not whole:
        return texts[min(readings, key=lambda reading: reading.count(None)).index(None)]
    return np.asarray(whole[0][codes])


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


def match_names(cells: pd.Series, known: Sequence[str], what: str, aliases: Sequence[str] = ()) -> np.ndarray:
    """The position in `known` of the file or id that each cell names; -1 for an empty cell.

    A cell may have other folders before it, another suffix or none, and other letter case, so long as it can
    mean only one. `aliases` is a second name for each of `known`.
    """

    def forms(name: str) -> list[str]:
        parts = normalize("NFC", name).replace("\\", "/").casefold().split("/")
        return ["/".join(parts[i:]) for i in range(len(parts))]

    def bare(name: str) -> str:
        return re.sub(r"\.[A-Za-z]{3,4}$", "", name)

    exact = {name: i for names in (aliases, known) for i, name in enumerate(names)}
    whole: dict[str, set[int]] = {}
    tails: dict[str, set[int]] = {}
    for i, name in [*enumerate(known), *enumerate(aliases)]:
        for number, form in enumerate(forms(name)):
            for spelling in (form, bare(form)):
                (tails if number else whole).setdefault(spelling, set()).add(i)

    def place(cell: str) -> int:
        if cell == "" or cell in exact:
            return exact[cell] if cell else -1
        # One path must end in the other, so male/3.png is never taken for female/3.png.
        tries = [(whole, spelling) for form in forms(cell) for spelling in (form, bare(form))]
        for index, spelling in [*tries, (tails, forms(cell)[0]), (tails, bare(forms(cell)[0]))]:
            if len(found := index.get(spelling, ())) > 1:
                raise JastrowError(
                    f"{cell!r} could be {' or '.join(known[i] for i in sorted(found)[:3])}. Write it in full."
                )
            if found:
                return next(iter(found))
        raise unknown(what, cell, known)

    codes, seen = pd.factorize(cells)
    places, folders = [place(cell) for cell in seen], dict[int, str]()
    for cell, i in zip(seen, places, strict=True):
        if len(paths := forms(cell)) > 1 and bare(first := folders.setdefault(i, paths[-2])) != bare(paths[-2]):
            raise JastrowError(
                f"{first!r} and {paths[-2]!r} would both be taken for {known[i]!r}. Leave out the rows of the other "
                "folder."
            )
    return np.array(places, int)[codes]
