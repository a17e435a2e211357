"""Each layer's RDM against those of people's answers or of a factor, beside the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import JastrowError, kit
from jastrow_probes import pairs, standing
from jastrow_probes.standing import DESIGN, LOWER, PIXELS, UPPER

MOST_PAIRS = 5 * 10**7
"""People times images squared."""


def require_size(answers: pd.DataFrame) -> None:
    if answers.size * answers.shape[1] > MOST_PAIRS:
        raise JastrowError(
            f"The RDMs of {len(answers):,} people for {answers.shape[1]:,} images are over the limit of "
            f"{MOST_PAIRS:,} values. Keep fewer with `where`, or use `predict`."
        )


@dataclass
class Rdms:
    """Ranked, over the same images."""

    layers: Sequence[np.ndarray]
    draws: Sequence[Sequence[np.ndarray]]
    """The same layers of each untrained network."""
    pixels: np.ndarray

    def of_images(self, rows: np.ndarray) -> "Rdms":
        def part(rdm: np.ndarray) -> np.ndarray:
            return pairs.ranked(rdm[np.ix_(rows, rows)])

        return Rdms(list(map(part, self.layers)), [list(map(part, draw)) for draw in self.draws], part(self.pixels))

    def controls(self, units: np.ndarray, confidence: float) -> xr.Dataset:
        """How like each layer's RDM is to that of the pixels, and to that of the same layer untrained."""
        with_pixels = [pairs.score([(layer, self.pixels)], units) for layer in self.layers]
        with_untrained = [
            kit.Score.mean([pairs.score([(layer, twin)], units) for twin in twins]) if twins else None
            for layer, *twins in zip(self.layers, *self.draws, strict=True)
        ]
        like_pixels = standing.with_intervals("like_pixels", "depth", with_pixels, confidence)
        return like_pixels.merge(standing.with_intervals("like_untrained", "depth", with_untrained, confidence))

    def against(
        self, references: Sequence[np.ndarray], more: dict[str, kit.Score], units: np.ndarray, confidence: float
    ) -> xr.Dataset:
        def score(rdm: np.ndarray) -> kit.Score:
            return pairs.score(((rdm, reference) for reference in references), units)

        draws = [list(map(score, draw)) for draw in self.draws]
        return standing.table(list(map(score, self.layers)), draws, {PIXELS: score(self.pixels)} | more, confidence)

    def against_people(self, answers: np.ndarray, design: kit.Design, confidence: float) -> xr.Dataset:
        people, units, more = np.array([pairs.ranked(pairs.gaps(own)) for own in answers]), design.item_numbers(), {}
        if len(people) > 1:
            everybody = kit.mean_of(people)
            more[LOWER] = pairs.score(zip(kit.mean_of_others(people), people, strict=True), units)
            more[UPPER] = pairs.score(((everybody, own) for own in people), units)
        if not design.factors.empty:
            fitted = design.predicted(answers)
            more[DESIGN] = pairs.score(zip(map(pairs.ranked, map(pairs.gaps, fitted)), people, strict=True), units)
        return self.against(list(people), more, units, confidence)


def similarities(rdms: np.ndarray, units: np.ndarray, confidence: float) -> np.ndarray:
    """(estimate or end of its interval, RDM, RDM), for unranked RDMs."""
    ranks = [pairs.ranked(rdm) for rdm in rdms]
    found = np.full((3, len(ranks), len(ranks)), np.nan)
    for i, j in zip(*np.triu_indices(len(ranks)), strict=True):
        score = pairs.score([(ranks[i], ranks[j])], units)
        found[:, i, j] = found[:, j, i] = score.value, *score.interval(confidence)
    return found
