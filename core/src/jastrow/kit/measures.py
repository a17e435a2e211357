"""Measures of agreement, all from the same six sums, so that pairs, ceilings and jackknives share them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

TINY = 1e-12


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """A quotient that is NaN where the divisor is all but 0."""
    return np.asarray(above / np.where(np.abs(below) > TINY, below, np.nan))


@dataclass
class Sums:
    """The sums behind every measure of agreement, over the images that both sides have answered."""

    count: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray
    ours_squared: np.ndarray
    theirs_squared: np.ndarray
    both: np.ndarray

    @classmethod
    def of_pairs(cls, answers: np.ndarray) -> Self:
        """(observer, reference), from `answers` (observer, image)."""
        seen, a = (~np.isnan(answers)).astype(float), np.nan_to_num(answers)
        own, squares = a @ seen.T, a**2 @ seen.T
        return cls(seen @ seen.T, own, own.T, squares, squares.T, a @ a.T)

    @classmethod
    def of_each_image(cls, ours: np.ndarray, theirs: np.ndarray) -> Self:
        """(person, image), still to be added up. `ours` is (image), or differs by person too."""
        seen = ~np.isnan(ours + theirs)
        a, b = np.where(seen, ours, 0), np.where(seen, theirs, 0)
        return cls(seen.astype(float), a, b, a**2, b**2, a * b)

    def _each(self) -> list[np.ndarray]:
        return list(vars(self).values())

    def by_unit(self, units: np.ndarray) -> Self:
        """(person, unit), where `units` numbers each image's from 0."""
        order = np.argsort(units, kind="stable")
        starts = np.unique(units[order], return_index=True)[1]
        return type(self)(*(np.add.reduceat(values[:, order], starts, 1) for values in self._each()))

    def total(self) -> Self:
        """(person, 1)."""
        return type(self)(*(values.sum(1, keepdims=True) for values in self._each()))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*map(np.subtract, self._each(), other._each()))

    def measure(self, name: str) -> np.ndarray:
        """`correlation`, `accuracy`, `kappa`, `recall` or `f1`. For shares, its expectation over repeats."""
        ours, theirs, both = (ratio(values, self.count) for values in (self.ours, self.theirs, self.both))
        if name == "recall":
            return ratio(both, theirs)
        if name == "f1":
            return ratio(2 * both, ours + theirs)
        if name == "correlation":
            spreads = [
                ratio(self.ours_squared, self.count) - ours**2,
                ratio(self.theirs_squared, self.count) - theirs**2,
            ]
            first, second = (np.where(spread > TINY, spread, np.nan) for spread in spreads)
            return np.asarray((both - ours * theirs) / np.sqrt(first * second))
        same = 1 - ours - theirs + 2 * both
        chance = ours * theirs + (1 - ours) * (1 - theirs)
        return {"accuracy": same, "kappa": ratio(same - chance, 1 - chance)}[name]


def mean_of(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean of the values that are not NaN; NaN, with no warning, if there are none."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def mean_of_others(values: np.ndarray) -> np.ndarray:
    """For each person, along the first axis, the mean of everybody else who has a value."""
    seen = ~np.isnan(values)
    return ratio(np.nansum(values, 0) - np.nan_to_num(values), seen.sum(0) - seen)
