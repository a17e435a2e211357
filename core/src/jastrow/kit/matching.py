"""Finding the rows and the files that a user means, however they are spelt."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from jastrow.base.errors import JastrowError, unknown
from jastrow.data.cells import canonical, is_number, numbers

_NUMBER = r"[+-]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[+-]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*(?:\.\.|-|\u2013|to)\s*({_NUMBER})")
_BOUND = re.compile(rf"(<=|>=|<|>)\s*({_NUMBER})")
_EXCLUSION = re.compile(r"\s*!=?\s*(.*)", re.DOTALL)
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def select(
    frame: pd.DataFrame,
    where: Mapping[str, Iterable[Any]],
    spell: Callable[[Any], str] = canonical,
    decimal: str | None = None,
) -> np.ndarray:
    """Which rows hold one of the given values in every given column. Each value must occur.

    A value that no cell holds may be a range with both ends in it (`1-4`, `-3..3`), a bound (`>=5`, `<0.5`), or an
    exclusion of any of these (`!practice`, `!1-4`). `decimal` is the mark of cells that are text.
    """
    keep = np.ones(len(frame), bool)
    for column, values in where.items():
        if column not in frame:
            raise unknown("factor", column, frame.columns)
        codes, seen = pd.factorize(frame[column], use_na_sentinel=False)
        keep &= _Levels(column, seen, spell, decimal).chosen_by(list(values))[codes]
    if where and not keep.any():
        raise JastrowError(f"No row meets all of {dict(where)} at once. Loosen the filter.")
    return keep


@dataclass
class _Levels:
    """The distinct values of a column. Its methods say which of them are meant."""

    column: str
    seen: pd.Index
    spell: Callable[[Any], str]
    decimal: str | None

    @cached_property
    def spelt(self) -> list[str]:
        return [self.spell(value) for value in self.seen]

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for those that are none. Rounded, so that 0.1 + 0.2 lies within a range that ends at 0.3."""
        texts = pd.Series([text if is_number(text) else "" for text in map(str, self.seen)], name=self.column)
        is_text = not pd.api.types.is_numeric_dtype(self.seen)
        return np.array([float(f"{number:.15g}") for number in numbers(texts, self.decimal if is_text else ".")])

    @cached_property
    def spellings(self) -> set[str]:
        return set(self.spelt)

    def occurs(self, value: Any) -> bool:
        return self.spell(value) in self.spellings

    def chosen_by(self, values: list[Any]) -> np.ndarray:
        wanted, unwanted = [], []
        for value in values:
            if not self.occurs(value) and (exclusion := _EXCLUSION.fullmatch(str(value))):
                unwanted.append(exclusion[1])
            else:
                wanted.append(value)
        chosen = self._any_of(wanted, "drop") if wanted or not unwanted else np.ones(len(self.seen), bool)
        return chosen & ~self._any_of(unwanted, "keep")

    def _any_of(self, values: list[Any], fate_of_others: str) -> np.ndarray:
        plain = {self.spell(value) for value in values} & self.spellings
        self._refuse_near_misses(plain, fate_of_others)
        masks = [np.array([text in plain for text in self.spelt], bool)]
        bounds = []
        for value in (value for value in values if not self.occurs(value)):
            text = canonical(value)
            if span := _RANGE.fullmatch(text):
                low, high = (float(end.replace(",", ".")) for end in span.groups())
                masks.append(mask := (self.numbers >= low) & (self.numbers <= high))
            elif bound := _BOUND.fullmatch(text):
                limit = float(bound[2].replace(",", "."))
                mask = _COMPARISONS[bound[1]](self.numbers, limit)
                bounds.append(_Bound(limit, bound[1].startswith("<"), mask))
            else:
                raise unknown(f"row with {self.column} =", value, self.seen)
            if not mask.any():
                raise unknown(f"row with {self.column} =", value, self.seen, "A range runs from low to high.")
        return np.any([*masks, *_joined(bounds)], axis=0)

    def _refuse_near_misses(self, wanted: set[str], fate: str) -> None:
        for text in self.spelt if wanted else ():
            tidied = text.strip("'\"").rstrip(".,;:")
            if tidied and tidied in wanted and text not in wanted:
                raise JastrowError(
                    f"{self.column!r} also has {text!r}, which the filter would {fate}. Correct it, or list it too."
                )


class _Bound(NamedTuple):
    limit: float
    is_upper: bool
    mask: np.ndarray


def _joined(bounds: list[_Bound]) -> list[np.ndarray]:
    """`>2` and `<5` mean what lies between them, while `<2` and `>5` mean either side."""
    masks: list[np.ndarray] = []
    last_lower = None
    for bound in sorted(bounds, key=lambda bound: (bound.limit, bound.is_upper)):
        if bound.is_upper and last_lower is not None and last_lower.limit < bound.limit:
            masks[-1] = last_lower.mask & bound.mask
        else:
            masks.append(bound.mask)
        last_lower = None if bound.is_upper else bound
    return masks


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
