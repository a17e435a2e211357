"""From features to people's mean answers, scored on held-out images against each person."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError, kit
from jastrow_probes import held_out
from jastrow_probes.standing import DESIGN, LOWER, PIXELS, UPPER

FEWEST_TO_TRAIN = 4
IMAGES = "stimulus"


@dataclass
class Regression:
    people: np.ndarray
    """(person, image), as standard scores."""
    mean: float
    spread: float
    design: kit.Design
    folds: np.ndarray
    members: list[np.ndarray]
    """The images that each fold's fit does not see."""
    held_out: str
    """The factor that makes the folds."""
    units: np.ndarray
    unit: str
    """The factor that the jackknife is over."""

    @classmethod
    def of(cls, answers: pd.DataFrame, stimuli: xr.Dataset, design: kit.Design, hold_out: str | None) -> Self:
        item, factors = design.item(), jastrow.factors(stimuli).reset_index()
        if (hold_out := hold_out or item) not in factors:
            raise kit.unknown("factor of the stimuli", hold_out, factors.columns)
        folds = pd.factorize(factors[hold_out], sort=True, use_na_sentinel=False)[0]
        members = held_out.held_with(folds, np.unique(kit.image_hashes(stimuli), return_inverse=True)[1])
        if len(folds) - max(map(len, members)) < FEWEST_TO_TRAIN:
            raise JastrowError(
                f"Holding out a level of {hold_out} leaves under {FEWEST_TO_TRAIN} images to learn from. "
                "Set `hold_out` to another factor."
            )
        is_by_folds = item == IMAGES and replace(design, items=factors[hold_out]).has_enough_items()
        units, unit = (folds, hold_out) if is_by_folds else (design.item_numbers(), item)
        mean, spread = answers.mean().mean(), answers.mean().std()
        return cls((answers.to_numpy() - mean) / spread, mean, spread, design, folds, members, hold_out, units, unit)

    def _predict(self, products: np.ndarray) -> np.ndarray:
        return held_out.predictions(products, kit.mean_of(self.people), self.folds, self.members)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._predict(held_out.standardised_products(features))

    def in_units(self, predicted: np.ndarray) -> np.ndarray:
        return self.mean + self.spread * predicted

    def score(self, predicted: np.ndarray) -> kit.Score:
        score = kit.Score.of("correlation", predicted, self.people, self.units)
        # Each image both teaches and is tested, which up to doubles the variance (Bengio and Grandvalet 2004).
        return replace(score, units=np.sqrt(2) * score.units)

    def baselines(self, pixels: np.ndarray) -> dict[str, kit.Score]:
        found = {PIXELS: self.score(self.predict(pixels))}
        if not self.design.factors.empty:
            found[DESIGN] = self.score(self._predict(held_out.centred_products(self.design.features())))
        if len(self.people) > 1:
            found[LOWER] = kit.Score.of("correlation", kit.mean_of_others(self.people), self.people, self.units)
            found[UPPER] = kit.Score.of("correlation", kit.mean_of(self.people), self.people, self.units)
        return found
