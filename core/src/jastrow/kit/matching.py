"""Finding the rows and the files that a user means, however they are spelt."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from jastrow.base.errors import JastrowError, unknown
from jastrow.data.cells import canonical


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
        if absent := wanted.keys() - set(spelt):
            raise unknown(f"row with {column} =", wanted[min(absent)], seen)
        for text in spelt:
            tidied = text.strip("'\"").rstrip(".,;:")
            if tidied and tidied in wanted and text not in wanted:
                raise JastrowError(
                    f"{column!r} also has {text!r}, which the filter would drop. Correct it, or list it too."
                )
        keep &= np.isin(spelt, list(wanted))[codes]
    if where and not keep.any():
        raise JastrowError(f"No row meets all of {dict(where)} at once. Loosen the filter.")
    return keep


def match_names(cells: pd.Series, known: Sequence[str], what: str, aliases: Sequence[str] = ()) -> np.ndarray:
    """The position in `known` of the file or id that each cell names; -1 for an empty cell.

    A cell may have other folders before it, another suffix or none, and other letter case, so long as it can
    mean only one. `aliases` is a second name for each of `known`.
    """
    exact = {name: i for names in (aliases, known) for i, name in enumerate(names)} | {"": -1}
    whole: dict[str, set[int]] = {}
    tails: dict[str, set[int]] = {}
    for i, name in [*enumerate(known), *enumerate(aliases)]:
        for number, form in enumerate(_endings(name)):
            for spelling in (form, _bare(form)):
                (tails if number else whole).setdefault(spelling, set()).add(i)

    def place(cell: str) -> int:
        # One path must end in the other, so male/3.png is never taken for female/3.png.
        spellings = [spelling for form in _endings(cell) for spelling in (form, _bare(form))]
        matches = [*map(whole.get, spellings), *map(tails.get, spellings[:2])]
        found = sorted(next(filter(None, matches), ()))
        if len(found) > 1:
            raise JastrowError(f"{cell!r} could be {' or '.join(known[i] for i in found[:3])}. Write it in full.")
        if not found:
            raise unknown(what, cell, known)
        return found[0]

    codes, seen = pd.factorize(cells)
    places = [exact[cell] if cell in exact else place(cell) for cell in seen]
    _refuse_two_folders(seen, places, known)
    return np.array(places, int)[codes]


def _endings(name: str) -> list[str]:
    """A path, then the same without its first folder, and so on."""
    parts = normalize("NFC", name).replace("\\", "/").casefold().split("/")
    return ["/".join(parts[i:]) for i in range(len(parts))]


def _bare(name: str) -> str:
    return re.sub(r"\.[A-Za-z]{3,4}$", "", name)


def _refuse_two_folders(cells: Iterable[str], places: list[int], known: Sequence[str]) -> None:
    first_seen: dict[int, str] = {}
    for cell, place in zip(cells, places, strict=True):
        if len(endings := _endings(cell)) < 2:
            continue
        with_folder = endings[-2]
        first = first_seen.setdefault(place, with_folder)
        if _bare(first) != _bare(with_folder):
            raise JastrowError(
                f"{first!r} and {with_folder!r} would both be taken for {known[place]!r}. "
                "Leave out the rows of the other folder."
            )
