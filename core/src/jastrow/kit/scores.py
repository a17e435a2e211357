"""A mean agreement with people, and its uncertainty by a jackknife over people and one over images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit, stdtr, stdtrit

from jastrow.kit.measures import TINY, Sums, ratio

FEWEST_UNITS = 4


@dataclass
class Score:
    """A mean agreement with people, with intervals and tests. The difference of two is a score too.

    Images are left out by unit: each by itself, or all those of one item together.
    """

    value: float
    people: np.ndarray
    """Each person's influence on it. The squares add up to its variance over people."""
    units: np.ndarray
    """Each unit's, likewise."""
    fitted: int = 0
    """The degrees of freedom that a design has taken from the units."""
    draws: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """That of each member of a further sample, such as of random networks or of wordings."""
    images: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """Each single image's, where that is added to its item's."""

    @classmethod
    def of(cls, measure: str, prediction: np.ndarray, people: np.ndarray, units: np.ndarray, fitted: int = 0) -> Self:
        """`people` is (person, image), and `units` numbers each image's unit from 0."""
        sums = Sums.of_each_image(prediction, people).by_unit(units)
        return cls.of_sums(measure, sums, fitted)

    @classmethod
    def of_sums(cls, measure: str, sums: Sums, fitted: int = 0, whole: Sums | None = None) -> Self:
        """`sums` is (person, unit). Where units overlap, give each person's `whole`, which is else their total."""
        whole = whole or sums.total()
        each = whole.measure(measure)
        # Two images give a correlation of 1 or -1, so each person counts by their number of images.
        weights = np.where(np.isnan(each), 0, np.atleast_3d(whole.count)[..., 0])
        shares, count = ratio(weights, weights.sum()), int(np.count_nonzero(weights))
        value = float(np.sum(shares * np.nan_to_num(each)))
        # A measure that one unit alone defines falls to nothing without it.
        without = np.sum(shares * np.nan_to_num((whole - sums).measure(measure)), 0)
        scale = np.sqrt((len(without) - 1) / max(len(without) - fitted, 1))
        by_person = np.nan_to_num(shares * (each - value))[:, 0] * np.sqrt(count / max(count - 1, 1))
        return cls(value, by_person, scale * (without.mean() - without), fitted)

    @classmethod
    def mean(cls, scores: Sequence[Self]) -> Self:
        parts = ("value", "people", "units", "images")
        return replace(scores[0], **{part: np.mean([getattr(score, part) for score in scores], 0) for part in parts})

    @classmethod
    def of_sample(cls, members: Sequence[Self]) -> Self:
        """The mean of networks that are a sample themselves."""
        values, count = np.array([member.value for member in members]), len(members)
        spread = (values - values.mean()) / np.sqrt(count * (count - 1)) if count > 1 else np.zeros(0)
        return replace(cls.mean(members), draws=spread)

    @classmethod
    def of_one_more(cls, draws: Sequence[Self]) -> Self:
        """What a further random network would score, from two or more."""
        mean = cls.of_sample(draws)
        return replace(mean, draws=mean.draws * np.sqrt(len(draws) + 1))

    def __sub__(self, other: Self) -> Self:
        gaps = self.value - other.value, self.people - other.people, self.units - other.units
        return type(self)(*gaps, self.fitted, np.concatenate([self.draws, other.draws]), self.images - other.images)

    def error(self) -> tuple[float, float]:
        """The standard error and its degrees of freedom. With one person, it is about that person alone."""
        if len(self.units) < FEWEST_UNITS or len(self.units) - self.fitted < 2 or np.isnan(self.value):
            return np.nan, np.nan
        variances = np.array([np.sum(each**2) for each in (self.people, self.units, self.draws, self.images)]) + TINY**2
        # Where a few units carry most of the variance, they tell it poorly.
        left = len(self.units) - max(self.fitted, 1) - 1
        telling = min(left, 2 * variances[1] ** 2 / (np.sum(self.units**4) + TINY**4))
        dofs = np.maximum([len(self.people) - 1, telling, len(self.draws) - 1, len(self.images) - 1], 1)
        return float(np.sqrt(variances.sum())), float(variances.sum() ** 2 / np.sum(variances**2 / dofs))

    def interval(self, confidence: float, lowest: float = -1) -> tuple[float, float]:
        """For a measure that runs from `lowest` to 1. It reaches further on the side away from the nearer end."""
        error, dof = self.error()
        share, reach = (self.value - lowest) / (1 - lowest), stdtrit(dof, (1 + confidence) / 2) * error / (1 - lowest)
        if not TINY < share < 1 - TINY:
            return np.nan, np.nan
        ends = expit(logit(share) + np.array([-1, 1]) * reach / (share * (1 - share)))
        low, high = lowest + (1 - lowest) * ends
        return low, high

    def p(self) -> float:
        """Two-sided, against 0."""
        error, dof = self.error()
        return float(2 * stdtr(dof, -abs(self.value) / error)) if error > 100 * TINY else np.nan


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction of a flat array. A NaN is no test."""
    # That of statsmodels collects garbage, and would double a fit's time.
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)
