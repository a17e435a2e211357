"""Measures of agreement, all from the same six sums, so that pairs, ceilings and jackknives share them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

OF_ANSWERS = ("accuracy", "recall", "f1", "kappa")
"""The measures that take a network's likelier answer. A correlation takes its `p`."""
TINY = 1e-12


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """NaN where a measure is undefined."""
    return np.asarray(above / np.where(np.abs(below) > TINY, below, np.nan))


def likelier(p: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """1 or 0, and one half for a tie."""
    return np.asarray((1 + np.sign((p - threshold).round(12))) / 2)


@dataclass
class Sums:
    """Over the images that both `ours` and the reference have answered. Answers are shares of the positive one."""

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

    def total(self) -> Self:
        return type(self)(*(values.sum(1) for values in self._each()))

    def without_each_image(self) -> Self:
        return type(self)(*(values.sum(1, keepdims=True) - values for values in self._each()))

    def measure(self, name: str) -> np.ndarray:
        """Where answers are shares, a measure's expectation over repeats."""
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
    """Of those that are defined."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))
