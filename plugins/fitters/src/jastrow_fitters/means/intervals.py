"""A mean over people who saw some or all of the same items, and its uncertainty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Source(NamedTuple):
    """What one sample adds to the variance of a mean."""

    variance: float
    dof: float


@dataclass(frozen=True)
class Mean:
    value: float
    sources: tuple[Source, ...]
    """That of the first sample, and then that of the items, if they are a second."""

    def se(self) -> float:
        return float(np.sqrt(sum(source.variance for source in self.sources)))

    def interval(self, confidence: float) -> tuple[float, float]:
        """Each variance has its own t, as in Banerjee's interval. One pooled t covers too seldom with few items."""
        squares = [stdtrit(source.dof, (1 + confidence) / 2) ** 2 * source.variance for source in self.sources]
        reach = np.sqrt(sum(squares))
        return self.value - reach, self.value + reach


def of_sample(values: np.ndarray) -> Mean:
    """Student's, for independent values."""
    if len(values) < 2:
        return Mean(values.mean(), (Source(np.nan, np.nan),))
    return Mean(values.mean(), (Source(values.var(ddof=1) / len(values), len(values) - 1),))


def of_crossed(values: np.ndarray, people: np.ndarray, items: np.ndarray) -> Mean:
    """The mean of people's means, from one value for each pair of a person and an item, both numbered from 0.

    The spread of people's means misses what they share by seeing the same items, so that part is added. With every
    pair present, the variance is that of the two-way ANOVA: (MS people + MS items - MS residual) / pairs.
    """
    per_person = np.bincount(people)
    alone = of_sample(np.bincount(people, values) / per_person)
    item_variance = _item_variance(values - values.mean(), people, items)
    if np.isnan(item_variance):
        return alone
    weights = 1 / (len(per_person) * per_person[people])
    item_weights = np.bincount(items, weights)
    sharing = (np.sum(item_weights**2) - np.sum(weights**2)) * len(per_person) / (len(per_person) - 1)
    effective_items = 1 / np.sum(item_weights**2)
    of_items = Source(sharing * max(item_variance, 0), max(effective_items - 1, 1))
    return Mean(alone.value, (*alone.sources, of_items))


def _item_variance(values: np.ndarray, people: np.ndarray, items: np.ndarray) -> float:
    """By how much two people differ more on two items than on one. NaN if either kind of pair is absent."""
    everyone = np.zeros(len(values), int)
    same_item = _differences(values, items)
    neither = _differences(values, everyone) - same_item - _differences(values, people)
    if not same_item[1] or not neither[1]:
        return np.nan
    return float(neither[0] / neither[1] - same_item[0] / same_item[1])


def _differences(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Over the ordered pairs within each class: half the sum of their squared differences, and their number."""
    counts, sums, squares = np.bincount(classes), np.bincount(classes, values), np.bincount(classes, values**2)
    return np.array([np.sum(counts * squares - sums**2), np.sum(counts * (counts - 1))])
