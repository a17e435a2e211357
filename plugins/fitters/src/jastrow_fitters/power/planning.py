"""Power from a few dozen simulated studies for each design, fitted as `groups` fits them.

Two things make so few enough. The studies are picked from ten times as many, to cover evenly the results that an oracle
would get. And the part of an error that is known to be normal is integrated over, as is all that the items add.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtr, stdtrit
from threadpoolctl import threadpool_limits

from jastrow import JastrowError, kit
from jastrow_fitters.groups import people as engine
from jastrow_fitters.groups.inference import Contrasts, crossed_dof, tails
from jastrow_fitters.power.setting import Sample, Setting

BATCH, CANDIDATES = 16, 10
"""Studies are fitted in batches, each study picked from that many."""
MOST_BATCHES = 22
"""In all. Each design gets one, and the rest go to wherever the answer is least sure."""
SURE_ENOUGH = 0.008
MOST_PEOPLE_DRAWN = 100
"""The errors of larger groups are scaled from these."""
KEPT = 0.8
"""This much of the oracle's error stays as it was drawn, and the rest is integrated over."""
ITEM_QUANTILES = 200
THREADS = 2
"""A fit spends about half its time in numpy, outside Python's lock."""


@dataclass
class Study:
    """One simulated study, with the oracle's estimate of its effect."""

    samples: list[Sample]
    error: float
    standard_error: float
    """As the oracle would judge it from the people's scatter."""
    variance: float
    noise: float
    """The error's true variance, and the part of it that the trials cause."""


@dataclass
class Design:
    setting: Setting
    test: str
    people: int
    items: int
    confidence: float

    def shifts(self, effect: float) -> list[float]:
        return [effect * self.setting.is_neutral] if self.test == "mean" else [-effect / 2, effect / 2]

    @property
    def signs(self) -> np.ndarray:
        return np.array([1] if self.test == "mean" else [-1, 1])

    def study(self, effect: float, seed: int) -> Study:
        setting, random = self.setting, np.random.default_rng([seed, self.people, self.items])
        count, samples = min(self.people, MOST_PEOPLE_DRAWN), []
        departures, betas = setting.draw_people(count, random)
        changes = setting.effect_sd / 2 * random.normal(size=count) * (self.test == "paired")
        for sign, shift in zip(self.signs, self.shifts(effect), strict=True):
            if self.test == "difference":
                departures, betas = setting.draw_people(count, random)
            samples.append(setting.sample(shift, departures + sign * changes, betas, self.items, random))

        if self.test == "paired":
            first, second = samples
            values, noise = (second.departures - first.departures)[None], (first.noise + second.noise)[None]
            between = setting.effect_sd**2
        else:
            values = self.signs[:, None] * [sample.departures for sample in samples]
            noise, between = np.array([sample.noise for sample in samples]), setting.pse_sd**2
        weights = 1 / (setting.pse_sd**2 + noise * len(noise) / len(samples))
        weights /= weights.sum(1, keepdims=True)
        means = np.sum(weights * values, 1, keepdims=True)
        scatter = np.sum((weights * (values - means)) ** 2) * count / (count - 1)
        by_trials = np.sum(weights**2 * noise)
        return Study(samples, means.sum(), np.sqrt(scatter), by_trials + np.sum(weights**2) * between, by_trials)

    def fitted(self, study: Study, effect: float) -> dict[str, float]:
        """The effect's error, and its standard error on the side towards no effect, as `groups` finds them."""
        setting, probabilities = self.setting, tails(self.confidence)
        errors = []
        for sample, shift in zip(study.samples, self.shifts(effect), strict=True):
            pse = engine.fit(sample.cell, None, probabilities).pse
            errors.append(pse.scaled(setting.unit, -setting.unit * float(setting.scaled(setting.pse + shift))))
        if self.test == "difference":
            # The second group are other people.
            errors[1].people = replace(errors[1].people, ids=errors[1].people.ids + MOST_PEOPLE_DRAWN)
        groups = [[each] for each in errors] if self.test == "difference" else [errors]
        found = Contrasts(groups, probabilities, abs(setting.unit), False).infer(np.sign(effect) * self.signs[:, None])
        if "low" not in found:
            return {"error": 0, "se": np.inf, "dof": 1}
        quantile = stdtrit(found["df"], (1 + self.confidence) / 2)
        return {"error": found["estimate"], "se": (found["estimate"] - found["low"]) / quantile, "dof": found["df"]}

    def results(self, effect: float, batch: int) -> pd.DataFrame:
        """One row for each study, in the oracle's order. Errors are signed in the direction of the effect."""
        seeds = range(batch * BATCH * CANDIDATES, (batch + 1) * BATCH * CANDIDATES)
        candidates = (self.study(effect, seed) for seed in seeds)
        errors, standard_errors, variances = np.array([(s.error, s.standard_error, s.variance) for s in candidates]).T
        errors *= np.sign(effect)
        # The candidates' own luck is known, and is taken out.
        fair = (errors - errors.mean()) * np.sqrt(variances.mean()) / errors.std()

        def result(i: int) -> dict[str, float]:
            study = self.study(effect, seeds[i])
            row = self.fitted(study, effect) | {"oracle": fair[i], "variance": study.variance, "noise": study.noise}
            return row | {"error": row["error"] + fair[i] - errors[i]}

        # BLAS's own threads gain nothing on arrays this small, and would spin against these.
        with threadpool_limits(1), ThreadPoolExecutor(THREADS) as threads:
            rows = list(threads.map(result, np.argsort(fair - 2 * standard_errors)[CANDIDATES // 2 :: CANDIDATES]))
        results, share = pd.DataFrame(rows), min(MOST_PEOPLE_DRAWN / self.people, 1)
        results[["error", "se", "oracle"]] *= np.sqrt(share)
        results[["variance", "noise"]] *= share
        return results

    def of_items(self, shared: bool) -> tuple[float, int]:
        """The variance that sampling items adds to the effect, and the degrees of freedom of its estimate."""
        if self.items == 1:
            return 0, 0
        if shared and self.test != "mean":
            return self.setting.item_effect_sd**2 / self.items, self.items - 1
        return len(self.signs) * self.setting.item_sd**2 / self.items, len(self.signs) * (self.items - 1)

    def chances(self, results: pd.DataFrame, effect: float, shared: bool) -> np.ndarray:
        """(study,): of finding the effect."""
        error, se, dof, oracle, variance, noise = (
            results[[name]].to_numpy() for name in ("error", "se", "dof", "oracle", "variance", "noise")
        )
        assumed = se.clip(max=1e6 * abs(self.setting.unit)) ** 2
        by_items, items_dof = self.of_items(shared)
        if items_dof:
            luck = chdtri(items_dof, (np.arange(ITEM_QUANTILES) + 0.5) / ITEM_QUANTILES) / items_dof
            seen = (by_items + noise) * luck
            dof = crossed_dof(assumed, seen, noise, dof, items_dof)
            assumed = assumed + np.maximum(seen - noise, 0)
        reach = stdtrit(dof, (1 + self.confidence) / 2) * np.sqrt(assumed)
        lower_end = abs(effect) + error - (1 - KEPT) * oracle - reach
        return np.asarray(ndtr(lower_end / np.sqrt((1 - KEPT**2) * variance + by_items)).mean(1))


class Simulation:
    """The studies of one design so far."""

    def __init__(self, design: Design, effects: tuple[float, ...], ways: list[bool]) -> None:
        self.design, self.effect = design, _telling(design, effects)
        self.cases = list(product(effects, ways if design.items > 1 and design.test != "mean" else [True]))
        self.chances: list[list[np.ndarray]] = []

    def add_batch(self) -> None:
        results = self.design.results(self.effect, len(self.chances))
        self.chances.append([self.design.chances(results, *case) for case in self.cases])

    def errors(self) -> np.ndarray:
        """(case,). Neighbours in the oracle's order differ by what picking the studies has not evened out."""
        variances = np.mean(np.diff(self.chances) ** 2, (0, 2)) / 2
        return np.asarray(np.sqrt(variances / (BATCH * len(self.chances))))

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.cases, columns=["effect", "shared"])
        sizes = {"items": self.design.items, "people": self.design.people}
        return frame.assign(**sizes, power=np.mean(self.chances, (0, 2)), se=self.errors())


@dataclass(frozen=True)
class Wanted:
    """The options of `power` that have these names."""

    test: str
    effect: tuple[float, ...]
    people: tuple[int, ...]
    shared: bool | None
    confidence: float


def table(options: Wanted, setting: Setting, item_counts: list[int]) -> pd.DataFrame:
    if not setting.schedule.min() <= setting.pse <= setting.schedule.max():
        raise JastrowError(f"The PSE of {setting.pse:g} lies outside the levels. State `levels` that span it.")
    ways = [True, False] if options.shared is None else [options.shared]
    simulations = [
        Simulation(Design(setting, options.test, people, items, options.confidence), options.effect, ways)
        for items, people in product(item_counts, sorted(set(options.people)))
    ]
    for turn in kit.progress(range(max(MOST_BATCHES, len(simulations))), "simulating"):
        if turn < len(simulations):
            simulations[turn].add_batch()
            continue
        least_sure = max(simulations, key=lambda each: each.errors().max())
        if least_sure.errors().max() < SURE_ENOUGH:
            break
        least_sure.add_batch()
    frame = pd.concat(each.frame() for each in simulations)
    return frame.sort_values(["effect", "shared"], ascending=[True, False], kind="stable", ignore_index=True)


def _telling(design: Design, effects: tuple[float, ...]) -> float:
    """The effect to simulate: the one that the design finds about half the time. The others only shift its results."""
    variance = design.study(0, 0).variance * min(MOST_PEOPLE_DRAWN / design.people, 1)
    return min(effects, key=lambda effect: abs(abs(effect) - 2.2 * np.sqrt(variance)))
