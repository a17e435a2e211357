"""What the images' factors alone can say of people's answers, and which images belong together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import orth

from jastrow.base.errors import JastrowError
from jastrow.data.schema import MEASURES
from jastrow.kit.measures import mean_of, mean_of_others
from jastrow.kit.scores import FEWEST_UNITS

NOT_FACTORS = (*MEASURES, "wording", "observer", "group", "human", "stimulus", "image_hash", "file", "match")
ITEMS = ("item", "seed")
CUBIC = 4


def image_factors(trials: pd.DataFrame) -> pd.DataFrame:
    """By stimulus, the factors that differ between images and never within one."""
    candidates = trials.drop(columns=list(NOT_FACTORS), errors="ignore")
    by_image = candidates.where(candidates != "").groupby(trials["stimulus"])
    design = by_image.first().loc[:, (by_image.nunique() == 1).all()]
    return design.loc[:, design.nunique() > 1]


@dataclass
class Design:
    """By stimulus, the factors that make a baseline, and the item that each image shows, such as a face or a seed."""

    factors: pd.DataFrame
    items: pd.Series | None = None

    @classmethod
    def of(cls, factors: pd.DataFrame, named: Sequence[str] = (), item: str | None = None) -> Self:
        """From all `image_factors`. The defaults are those that the options of `agreement` describe."""
        if strays := {*named, item or "stimulus"} - {*factors, "stimulus"}:
            raise JastrowError(f"{min(strays)!r} is no factor that differs between images and never within one.")
        usable = [name for name in factors if name not in (*ITEMS, item)]
        numeric = [name for name in usable if pd.api.types.is_numeric_dtype(factors[name])]
        chosen = list(named) or [name for name in usable if name in numeric or name == "set" or not numeric]
        item = item or _likeliest_item(factors, chosen)
        return cls(factors[chosen], factors.get(item))

    def take(self, ids: Sequence[str] | pd.Index) -> Self:
        return type(self)(self.factors.loc[ids], None if self.items is None else self.items.loc[ids])

    def has_repeats(self) -> bool:
        """Whether the cells have two images on average, so that an image can be told from its cell."""
        return _has_repeats(self.factors)

    def item_numbers(self) -> np.ndarray:
        """Each image's item, from 0. Without items, each image is its own."""
        return np.arange(len(self.factors)) if self.items is None else pd.factorize(self.items, sort=True)[0]

    def has_enough_items(self) -> bool:
        return self.items is not None and self.items.nunique() >= FEWEST_UNITS

    def item(self) -> str:
        """The factor whose levels are the items."""
        return "stimulus" if self.items is None else str(self.items.name)

    def unit(self) -> str:
        """The factor whose levels are the `units`."""
        return self.item() if self.has_enough_items() else "stimulus"

    def units(self) -> np.ndarray:
        """What a jackknife leaves out: whole items if there are four, and else single images."""
        return self.item_numbers() if self.has_enough_items() else np.arange(len(self.factors))

    @cached_property
    def basis(self) -> np.ndarray:
        """Orthonormal (image, column), for a mean in each cell or, without repeats, a sum of the factors' effects."""
        return np.asarray(orth(_cells(self.factors) if self.has_repeats() else self._effects()))

    def explained(self, values: np.ndarray) -> np.ndarray:
        """The part of each row of `values`, (row, image) or (row, image, category), that the design accounts for."""
        return np.moveaxis(np.moveaxis(values, 1, -1) @ self.basis @ self.basis.T, -1, 1)

    def predicted(self, people: np.ndarray) -> np.ndarray:
        """Each person's answers, from the others' or, for a single person, from the answers to the other images."""
        mean = mean_of(mean_of(people))
        if len(people) > 1:
            others = mean_of_others(people)
            return self.explained(np.where(np.isnan(others), mean, others))
        centred = np.nan_to_num(people - mean)
        own_weights = ((self.basis**2).sum(1) - 1 / len(self.basis)).reshape(-1, *[1] * (people.ndim - 2))
        return np.asarray(mean + (self.explained(centred) - own_weights * centred) / (1 - own_weights))

    def features(self) -> np.ndarray:
        """(image, column) for a regression: the factors' effects, numbers as trends too, and pairs of factors."""
        pairs = [self.factors[[a, b]] for i, a in enumerate(self.factors) for b in self.factors.columns[:i]]
        trends = [_trends(values) for _, values in self.factors.select_dtypes("number").items()]
        return np.hstack([self._effects(), *trends, *(_cells(pair) for pair in pairs if _has_repeats(pair))])

    def _effects(self) -> np.ndarray:
        columns = [np.ones((len(self.factors), 1))]
        for _, values in self.factors.items():
            if _has_repeats(values.to_frame()):
                columns.append(_cells(values.to_frame()))
            elif pd.api.types.is_numeric_dtype(values):
                columns.append(_trends(values))
        return np.hstack(columns)


def _likeliest_item(factors: pd.DataFrame, chosen: list[str]) -> str:
    """Of the factors that groups of images share and that the design does not fix, the one with the most levels."""
    cells = len(factors[chosen].drop_duplicates()) if chosen else 1
    shared = [name for name in factors.columns.drop(chosen) if factors[name].duplicated().any()]
    free = [name for name in shared if len(factors[[*chosen, name]].drop_duplicates()) > cells]
    return max(free, key=lambda name: (name in ITEMS, factors[name].nunique()), default="stimulus")


def _has_repeats(factors: pd.DataFrame) -> bool:
    return not factors.empty and 2 * len(factors.drop_duplicates()) <= len(factors)


def _cells(factors: pd.DataFrame) -> np.ndarray:
    return pd.get_dummies(factors.groupby(list(factors)).ngroup()).to_numpy(float)


def _trends(values: pd.Series) -> np.ndarray:
    numbers = values.to_numpy(float)
    return np.vander((numbers - numbers.mean()) / (numbers.std() or 1), CUBIC)
