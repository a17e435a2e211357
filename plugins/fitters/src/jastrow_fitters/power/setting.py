"""A population of people and items, and simulated samples from it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from jastrow_fitters.groups.cell import Cell

MOST_ITEMS_DRAWN = 20
"""Further items are as good as further repeats of these."""


@dataclass
class Sample:
    """Some people in one condition, with what an oracle who knew their true curves would make of their answers."""

    cell: Cell
    departures: np.ndarray
    """(person,): each PSE's distance from the population's, as the oracle would estimate it."""
    noise: np.ndarray
    """(person,): the variance that the trials add to that."""


@dataclass
class Setting:
    schedule: np.ndarray
    """The level of each of a person's trials on one item."""
    chance: float | None
    pse: float
    beta: float
    pse_sd: float
    beta_sd: float = 0
    lapse: float = 0
    item_sd: float = 0
    effect_sd: float = 0
    item_effect_sd: float = 0
    is_neutral: bool = False
    """`pse` is the level from which a bias is measured, and not the PSE that has the bias."""

    @property
    def unit(self) -> float:
        """The change of x from level 0 to level 1 of a sample's cell."""
        return float(np.sign(self.beta) * np.ptp(self.schedule))

    def draw_people(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Their PSEs' departures from the population's, and their betas."""
        spread = np.sqrt(np.log1p((self.beta_sd / self.beta) ** 2))
        betas = self.beta * np.exp(spread * random.normal(size=count) - spread**2 / 2)
        return self.pse_sd * random.normal(size=count), betas

    def sample(
        self, shift: float, departures: np.ndarray, betas: np.ndarray, items: int, random: np.random.Generator
    ) -> Sample:
        """Answers where the population's PSE is moved by `shift`. In the cell, that PSE lies where it does among the
        levels, and the items' own shifts are known and taken out."""
        drawn = min(items, MOST_ITEMS_DRAWN)
        levels, trials = np.unique(self.schedule, return_counts=True)
        shifted = (levels[:, None] - self.item_sd * ndtri((np.arange(drawn) + 0.5) / drawn)).ravel()
        trials = np.outer(trials, np.bincount(np.arange(items) % drawn)).ravel()

        lower = self.lapse if self.chance is None else self.chance
        height = 1 - lower - self.lapse
        risen = expit(betas[:, None] * (shifted - self.pse - shift - departures[:, None])).clip(1e-9, 1 - 1e-9)
        p = lower + height * risen
        yes = random.binomial(trials, p)
        gradient = -height * betas[:, None] * risen * (1 - risen)
        information = np.sum(trials * gradient**2 / (p * (1 - p)), 1)
        score = np.sum((yes - trials * p) * gradient / (p * (1 - p)), 1)

        person = np.arange(len(betas)).repeat(len(shifted))
        z = np.tile(self.scaled(shifted), len(betas))
        cell = Cell(person, 0 * person, z, yes.ravel(), np.tile(trials, len(betas)), self.chance)
        return Sample(cell, departures + score / information, 1 / information)

    def scaled(self, x: np.ndarray | float) -> np.ndarray:
        """On the scale of a sample's cell."""
        return np.asarray(0.5 + (x - (self.schedule.min() + self.schedule.max()) / 2) / self.unit)
