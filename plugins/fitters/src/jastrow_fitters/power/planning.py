"""Power without hundreds of fits for every design.

One large simulated sample gives the estimate's true variance. A few samples of the planned size show how much wider
than that the intervals of `groups` are. The test itself is then drawn many times from its sampling distribution.
"""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, stdtrit

import jastrow
from jastrow import JastrowError
from jastrow_fitters.groups import people as engine
from jastrow_fitters.groups.cell import Cell, Estimate
from jastrow_fitters.groups.inference import MOST_SHARED, crossed_dof, tails

if TYPE_CHECKING:
    from jastrow_fitters.power.fitter import Power

LARGE = 1500
PEOPLE_PER_DESIGN = 300
"""A planned size is fitted until about so many people have been drawn."""
MOST_FITS = 24
MOST_ITEMS_DRAWN = 20
"""Further items are as good as further repeats of these."""
DRAWS = 20_000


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

    def fitted(self, people: int, items: int, conditions: int, confidence: float, seed: int) -> list[Estimate]:
        """The mean PSE of one simulated sample in each of several like conditions, with the items' shifts known."""
        random = np.random.default_rng([seed, people, items])
        spread = np.sqrt(np.log1p((self.beta_sd / self.beta) ** 2))
        betas = self.beta * np.exp(spread * random.normal(size=(people, 1)) - spread**2 / 2)
        pses = self.pse + self.pse_sd * _typical(people)[:, None]
        drawn = min(items, MOST_ITEMS_DRAWN)
        levels, trials = np.unique(self.schedule, return_counts=True)
        shifted = (levels[:, None] - self.item_sd * _typical(drawn)).ravel()
        trials = np.outer(trials, np.bincount(np.arange(items) % drawn)).ravel()

        z = np.tile((shifted - levels[0]) / np.ptp(levels), people)
        person, n = np.arange(people).repeat(len(shifted)), np.tile(trials, people)
        lower = self.lapse if self.chance is None else self.chance
        p = lower + (1 - lower - self.lapse) * expit(betas * (shifted - pses)).ravel()
        rising = z if self.beta > 0 else 1 - z
        cells = [Cell(person, 0 * person, rising, random.binomial(n, p), n, self.chance) for _ in range(conditions)]
        return [engine.fit(cell, None, tails(confidence)).pse.scaled(np.ptp(levels)) for cell in cells]


def _typical(count: int) -> np.ndarray:
    """Normal quantiles with a sample variance of 1, so that no run is spent on the luck of the draw."""
    quantiles = ndtri((np.arange(count) + 0.5) / count)
    return np.asarray(quantiles / quantiles.std(ddof=1)) if count > 1 else quantiles


@dataclass
class Person:
    """One person's contribution to the variance of a mean PSE."""

    total: float
    noise: float
    """The part that the trials cause, which pairing does not remove."""

    @classmethod
    def of(cls, setting: Setting, items: int) -> "Person":
        first, second = (each.people.pulls for each in setting.fitted(LARGE, items, 2, 0.95, 0))
        return cls(LARGE * (first @ first + second @ second) / 2, LARGE * np.sum((first - second) ** 2) / 2)


@dataclass
class Widening:
    """The variance that the intervals assume in a few samples, over the mean of that which people's scatter shows."""

    shared: float
    own: np.ndarray
    """(sample,): the part that no pairing removes."""

    @classmethod
    def of(cls, setting: Setting, people: int, items: int, confidence: float) -> "Widening":
        runs = int(np.clip(PEOPLE_PER_DESIGN / people, 3, MOST_FITS))
        fits = [setting.fitted(people, items, 1, confidence, seed)[0] for seed in range(1, runs + 1)]
        scatter = np.array([[fit.people.variance] for fit in fits])
        assumed = np.array([fit.errors[:, 0] ** 2 for fit in fits])
        shared = np.minimum(assumed, MOST_SHARED**2 * scatter)
        return cls(shared.mean() / scatter.mean(), (assumed - shared).ravel() / scatter.mean())


def table(options: "Power", setting: Setting, item_counts: list[int]) -> pd.DataFrame:
    if not setting.schedule.min() <= setting.pse <= setting.schedule.max():
        raise JastrowError(f"The PSE of {setting.pse:g} lies outside the levels. State `levels` that span it.")
    persons = {items: Person.of(setting, items) for items in item_counts}
    rows = []
    for items, people in jastrow.progress(list(product(item_counts, sorted(set(options.people)))), "designs"):
        widening = Widening.of(setting, people, items, options.confidence)
        can_differ = items > 1 and options.test != "mean"
        ways = [True, False] if options.shared is None else [options.shared]
        for shared in ways if can_differ else [True]:
            sd, reach = _test(options, setting, persons[items], widening, people, items, shared)
            for effect in options.effect:
                power = ndtr((abs(effect) - reach) / sd).mean()
                rows.append({"effect": effect, "shared": shared, "items": items, "people": people, "power": power})
    frame = pd.DataFrame(rows).sort_values(["effect", "shared"], ascending=[True, False], kind="stable")
    return frame.reset_index(drop=True)


def _test(
    options: "Power", setting: Setting, person: Person, widening: Widening, people: int, items: int, shared: bool
) -> tuple[float, np.ndarray]:
    """The SD of the estimated effect, and draws of the distance from it to the end of its interval."""
    random = np.random.default_rng(0)
    cells = 1 if options.test == "mean" else 2
    noise = cells * person.noise / people
    if options.test == "paired":
        by_people, people_dof = noise + setting.effect_sd**2 / people, people - 1
    else:
        by_people, people_dof = cells * person.total / people, cells * (people - 1)
    if shared and cells == 2:
        by_items, items_dof = setting.item_effect_sd**2 / items, items - 1
    else:
        by_items, items_dof = cells * setting.item_sd**2 / items, cells * (items - 1)

    def estimated(variance: float, dof: int) -> np.ndarray:
        return variance * random.chisquare(dof, DRAWS) / dof

    own = random.choice(widening.own, (cells, DRAWS)).sum(0) * person.total / people
    variance, dof = widening.shared * estimated(by_people, people_dof) + own, np.full(DRAWS, people_dof)
    if items > 1:
        seen = estimated(by_items + noise, items_dof)
        dof = crossed_dof(variance, seen, noise, people_dof, items_dof)
        variance += np.maximum(seen - noise, 0)
    sd = np.sqrt(by_people + (by_items if items > 1 else 0))
    return sd, stdtrit(dof, (1 + options.confidence) / 2) * np.sqrt(variance)
