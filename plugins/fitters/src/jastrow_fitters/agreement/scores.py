"""A mean agreement with people, and its uncertainty over people and images by a jackknife of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, stdtr, stdtrit

from jastrow_fitters.agreement.measures import TINY, Sums, mean_of

FEWEST_IMAGES = 4


@dataclass
class Score:
    value: float
    people: np.ndarray
    """Each person's influence on it. The squares add up to its variance over people."""
    images: np.ndarray
    """Each image's, likewise."""
    fitted: int = 0
    """The degrees of freedom that a design has taken from the images."""

    @classmethod
    def of(cls, measure: str, prediction: np.ndarray, people: np.ndarray, fitted: int = 0) -> Self:
        """`people` is (person, image). A person for whom the measure is undefined does not count."""
        sums = Sums.of_each_image(prediction, people)
        each = sums.total().measure(measure)
        value, count = float(mean_of(each)), np.isfinite(each).sum()
        without = sums.without_each_image().measure(measure)
        # A measure that one image alone defines falls to nothing without it.
        without = mean_of(np.where(np.isnan(each[:, None]), np.nan, np.nan_to_num(without)))
        images = people.shape[1]
        scale = np.sqrt((images - 1) / max(images - fitted, 1))
        by_person = np.nan_to_num(each - value) / np.sqrt(max(count * (count - 1), 1))
        return cls(value, by_person, scale * (without.mean() - without), fitted)

    @classmethod
    def mean(cls, scores: Sequence[Self]) -> Self:
        people, images = np.mean([s.people for s in scores], 0), np.mean([s.images for s in scores], 0)
        return cls(float(np.mean([s.value for s in scores])), people, images, scores[0].fitted)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.value - other.value, self.people - other.people, self.images - other.images, self.fitted)

    def error(self) -> tuple[float, float]:
        """The standard error and its degrees of freedom. With one person, it is about that person alone."""
        images = len(self.images) - self.fitted
        if images < FEWEST_IMAGES or np.isnan(self.value):
            return np.nan, np.nan
        variances = np.array([np.sum(self.people**2), np.sum(self.images**2)]) + TINY**2
        # Where a few images carry most of the variance, they tell it poorly.
        telling = min(images - 1, 2 * variances[1] ** 2 / (np.sum(self.images**4) + TINY**4))
        dofs = np.array([max(len(self.people) - 1, 1), telling])
        return float(np.sqrt(variances.sum())), float(variances.sum() ** 2 / np.sum(variances**2 / dofs))

    def interval(self, confidence: float, lowest: float) -> tuple[float, float]:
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
