"""Answers as arrays over (observer, image), with a last axis for the categories where there are several."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jastrow.kit import Sums, ratio

OF_ANSWERS = ("accuracy", "recall", "f1", "kappa")
"""The measures that take a network's likeliest answer. A correlation takes its `p`."""
OF_TWO_ANSWERS = ("recall", "f1")


@dataclass
class Answers:
    people: np.ndarray
    """The share of positive answers, or of each category. NaN where there is none."""
    networks: dict[str, np.ndarray]
    """The members of each group: `p`, or without it that share."""

    def sums(self, prediction: np.ndarray) -> Sums:
        """For each person and image."""
        return sums_for(self.people).of_each_image(prediction, self.people)

    def likeliest(self, p: np.ndarray, threshold: float = 0.5) -> np.ndarray:
        return likeliest(p) if self.people.ndim == 3 else likelier(p, threshold)


def likelier(p: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """1 or 0, and one half for a tie."""
    return np.asarray((1 + np.sign((p - threshold).round(12))) / 2)


def likeliest(p: np.ndarray) -> np.ndarray:
    """1 for one category, or equal shares in a tie."""
    is_best = p >= p.max(-1, keepdims=True) - 1e-12
    return ratio(is_best * 1.0, is_best.sum(-1, keepdims=True))


def sums_for(answers: np.ndarray) -> type[Sums]:
    return CategorySums if answers.ndim == 3 else Sums


class CategorySums(Sums):
    """With a last axis for the categories. For two, its measures are those of `Sums`."""

    @classmethod
    def of_pairs(cls, answers: np.ndarray) -> Self:
        each = [vars(Sums.of_pairs(own)).values() for own in np.moveaxis(answers, -1, 0)]
        return cls(*(np.stack(same, -1) for same in zip(*each, strict=True)))

    def measure(self, name: str) -> np.ndarray:
        """The correlation is that of Gorodkin (2004), over all categories at once."""
        ours, theirs, both = (ratio(values, self.count) for values in (self.ours, self.theirs, self.both))
        same, chance = both.sum(-1), (ours * theirs).sum(-1)
        if name != "correlation":
            return {"accuracy": same, "kappa": ratio(same - chance, 1 - chance)}[name]
        first = (ratio(self.ours_squared, self.count) - ours**2).sum(-1)
        second = (ratio(self.theirs_squared, self.count) - theirs**2).sum(-1)
        return ratio(same - chance, np.sqrt(np.where(np.minimum(first, second) > 1e-12, first * second, np.nan)))
