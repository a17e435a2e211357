"""A mean over people who saw some or all of the same items, and its uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Mean:
    value: float
    se: float
    dof: float
    has_items: bool = False
    """Whether the items' spread is in `se`."""

    def interval(self, confidence: float) -> tuple[float, float]:
        reach = stdtrit(self.dof, (1 + confidence) / 2) * self.se
        return self.value - reach, self.value + reach


def of_sample(values: np.ndarray) -> Mean:
    """Student's, for independent values."""
    if len(values) < 2:
        return Mean(values.mean(), np.nan, np.nan)
    return Mean(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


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
    sharing = (np.sum(item_weights**2) - np.sum(weights**2)) * len(per_person) / alone.dof
    of_people, of_items = alone.se**2, sharing * max(item_variance, 0)
    variance = of_people + of_items
    if variance == 0:
        return Mean(alone.value, 0, alone.dof, has_items=True)
    # The items' part is told by the spread of their means, which also holds their noise.
    deviations = values - (np.bincount(people, values) / per_person)[people]
    item_means = np.bincount(items, deviations) / np.bincount(items)
    told_by_items = max(of_items, sharing * item_means.var(ddof=1))
    item_dof = max(1 / np.sum(item_weights**2) - 1, 1)
    dof = variance**2 / (of_people**2 / alone.dof + told_by_items**2 / item_dof)
    return Mean(alone.value, np.sqrt(variance), max(dof, min(alone.dof, item_dof)), has_items=True)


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
