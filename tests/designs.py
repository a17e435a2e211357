"""Simulated studies with a known truth, for judging `groups`. They share no code with the model.

`benchmarks/calibrate.py` runs each many times, and the tests run some of them a few times.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit

import jastrow
from jastrow_fitters import Groups, Power

FIVE = (0.3, 0.4, 0.5, 0.6, 0.7)


@dataclass(frozen=True)
class People:
    count: int = 25
    pse: float = 0.5
    sd: float = 0.03
    beta: float = 20
    beta_cv: float = 0
    """Betas are lognormal, around a mean of `beta`."""
    lapse: float = 0
    lapses_vary: bool = False
    """They are then exponential, around a mean of `lapse`."""
    trials: int = 10
    """For each level and condition, on average."""
    heavy_tails: bool = False
    """PSEs follow t with three degrees of freedom."""
    strays: float = 0
    """The share who guess throughout or have the keys reversed."""
    is_network: bool = False


@dataclass(frozen=True)
class Design:
    groups: dict[str, People]
    levels: tuple[float, ...] = FIVE
    conditions: int = 1
    items: int = 1
    item_sd: float = 0
    items_each: int | None = None
    """Each person sees only this many of the items."""
    nested: bool = False
    """Each level has items of its own."""
    item_beta_cv: float = 0
    """The SD of the log of an item's factor on beta."""
    wobble: float = 0
    """The SD by which a person's or an item's PSE changes between conditions, as a share of its SD."""
    lopsided: float = 0.5
    """The share of the last condition's trials that lie below the middle level."""
    missing: float = 0
    """The share of people's conditions that are absent."""
    alternatives: int | None = None
    options: dict = field(default_factory=dict)

    def slope(self, group):
        people = self.groups[group]
        lower = 1 / self.alternatives if self.alternatives else people.lapse
        return people.beta * (1 - lower - people.lapse) / 4

    def fitter(self):
        settings = {"by": "condition"} if self.conditions > 1 else {}
        neutral = next(iter(self.groups.values())).pse
        return Groups(x="level", neutral=neutral, alternatives=self.alternatives, **settings | self.options)


def simulate(design, random):
    shape = (design.items, design.conditions)
    shifts = design.item_sd * (random.normal(size=(design.items, 1)) + design.wobble * random.normal(size=shape))
    gains = np.exp(design.item_beta_cv * random.normal(size=design.items)) if design.item_beta_cv else np.ones(shape[0])
    parts = [_group(design, name, people, shifts, gains, random) for name, people in design.groups.items()]
    return jastrow.responses(pd.concat(parts))


def _schedule(design, people, random):
    """Each trial's person, condition, level and item."""
    levels, count = np.array(design.levels), 1 if people.is_network else people.count
    each = design.items if people.is_network else people.trials
    person, condition, level, turn = np.indices((count, design.conditions, len(levels), each)).reshape(4, -1)
    if people.is_network:
        return person, condition, levels[level], turn
    if design.lopsided != 0.5:
        below = levels < np.median(levels)
        weights = np.where(below, design.lopsided / below.sum(), (1 - design.lopsided) / (~below).sum())
        level = np.where(condition == design.conditions - 1, random.choice(len(levels), len(level), p=weights), level)
    seen = design.items_each or design.items
    slot = turn if each % seen == 0 else turn + each * level
    item = (person * seen + slot % seen) % design.items
    if design.nested:
        per_level = design.items // len(levels)
        item = level * per_level + turn % per_level
    absent = random.random((count, design.conditions)) < design.missing
    absent[:3] = False
    kept = ~absent[person, condition]
    return person[kept], condition[kept], levels[level][kept], item[kept]


def _group(design, name, people, shifts, gains, random):
    person, condition, level, item = _schedule(design, people, random)
    labels = {"group": name, "condition": condition, "level": level, "item": item, "human": not people.is_network}
    distance = level - people.pse - shifts[item, condition]
    if people.is_network:
        lower = 1 / design.alternatives if design.alternatives else people.lapse
        p = lower + (1 - lower - people.lapse) * expit(people.beta * gains[item] * distance)
        return pd.DataFrame(labels | {"observer": name, "p": p, "response": 1.0 * (p > 0.5)})

    count = people.count
    own = random.standard_t(3, count) / np.sqrt(3) if people.heavy_tails else random.normal(size=count)
    own = people.sd * (own[:, None] + design.wobble * random.normal(size=(count, design.conditions)))
    spread = np.sqrt(np.log1p(people.beta_cv**2))
    beta = people.beta * np.exp(spread * random.normal(size=count) - spread**2 / 2)
    lapse = np.full(count, people.lapse)
    if people.lapses_vary:
        lapse = random.exponential(people.lapse, count).clip(max=0.3)
    lower = np.full(count, 1 / design.alternatives) if design.alternatives else lapse
    logits = beta[person] * gains[item] * (distance - own[person, condition])
    p = lower[person] + (1 - lower - lapse)[person] * expit(logits)
    kind = random.random(count)[person]
    p = np.select([kind < people.strays / 2, kind < people.strays], [1 / (design.alternatives or 2), 1 - p], p)
    names = np.array([f"{name}{i:04}" for i in range(count)])
    return pd.DataFrame(labels | {"observer": names[person], "response": 1.0 * (random.random(len(p)) < p)})


def judge(design, seed):
    """One run's table, with `missed`: an interval that lacks the truth, or a true null that is rejected."""
    table = design.fitter().fit(simulate(design, np.random.default_rng(seed))).to_dataframe()
    neutral = next(iter(design.groups.values())).pse

    def truth(measure, group):
        return design.slope(group) if measure == "slope" else design.groups[group].pse - neutral

    def true_value(row):
        if row.test == "mean":
            return truth(row.measure, row.group)
        between = row.test in ("difference", "overall difference")
        return truth(row.measure, row.group) - truth(row.measure, row.versus) if between else 0

    table["truth"] = [true_value(row) for row in table.itertuples()]
    is_mean = table["test"] == "mean"
    outside = (table["truth"] < table["low"]) | (table["truth"] > table["high"])
    table["missed"] = outside.where(is_mean, table["p"] < 0.05).astype(float)
    given = table["low"].notna().where(is_mean, table["p"].notna())
    return table[given & (is_mean | (table["truth"].abs() < 1e-12))]


def one(**traits):
    return {"people": People(**traits)}


NETWORK = People(is_network=True)
KNOWN = {
    "The usual design, in two groups and two conditions": Design(
        {"a": People(), "b": People()}, conditions=2, items=10, item_sd=0.05, wobble=0.3
    ),
    "Two trials a level": Design(one(trials=2)),
    "5% lapses": Design(one(lapse=0.05)),
    "5% lapses, beta 40": Design(one(lapse=0.05, beta=40)),
    "Two against ten trials a level": Design({"a": People(trials=2), "b": People()}),
    "A PSE of 0.525, beta 20 against 80": Design(
        {"a": People(pse=0.525, sd=0.01), "b": People(pse=0.525, sd=0.01, beta=80)}
    ),
    "A network with people's own curve": Design(one() | {"network": NETWORK}, items=10, item_sd=0.05),
    "A network with people's PSE, ten times as sharp": Design(
        one(pse=0.525) | {"network": replace(NETWORK, pse=0.525, beta=200)}, items=10, item_sd=0.01
    ),
    "A network with one image a level": Design(
        one(pse=0.47, beta=40) | {"network": replace(NETWORK, pse=0.47, beta=40)}
    ),
    "270 people with 200 trials in each of two conditions, one of them lopsided": Design(
        one(count=270, pse=55, sd=25, beta=0.055, lapse=0.02, trials=10),
        levels=tuple(np.linspace(-300, 300, 20)),
        conditions=2,
        lopsided=0.9,
    ),
}
"""Designs on which fitting each person alone, and testing those fits, goes wrong."""


def drawn(number):
    """A design drawn at random. Its groups share one population, so every null is true."""
    random = np.random.default_rng([2027, number])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    population = People(
        pse=round(random.uniform(0.42, 0.6), 3),
        sd=pick(0.01, 0.03, 0.06),
        beta=pick(8, 14, 20, 35, 60, 120),
        beta_cv=pick(0, 0.2, 0.4),
        lapse=pick(0, 0.02, 0.06),
        lapses_vary=pick(False, True),
        heavy_tails=pick(False, False, True),
        strays=pick(0, 0, 0.08),
    )
    groups = {
        name: replace(population, count=pick(5, 8, 15, 25, 40), trials=pick(2, 4, 8, 20))
        for name in pick("a", "ab", "ab")
    }
    items = pick(1, 4, 8, 20)
    if items > 1 and pick(False, True):
        groups["network"] = replace(population, is_network=True)
    return Design(
        groups,
        levels=tuple(np.linspace(*pick((0.3, 0.7, 5), (0.2, 0.8, 7), (0.1, 0.9, 9)))),
        conditions=3 if len(groups) == 1 else pick(2, 2, 3),
        items=items,
        item_sd=pick(0.01, 0.03, 0.05) if items > 1 else 0,
        wobble=pick(0, 0.5),
        lopsided=pick(0.5, 0.5, 0.8),
        missing=pick(0, 0.2),
        alternatives=pick(None, None, None, 2),
    )


@dataclass(frozen=True)
class Plan:
    """A study with a true effect, for judging `power`."""

    test: str
    effect: float
    people: People
    items: int
    item_sd: float
    shared: bool = True
    repeats: int = 1
    alternatives: int | None = None

    def __str__(self):
        traits = {
            f"{self.items} {'shared' if self.shared else 'separate'} items": self.items > 1,
            f"{self.people.lapse:.0%} lapses": self.people.lapse,
            "forced choice": self.alternatives,
        }
        basics = [f"`{self.test}` of {self.effect}", f"{self.people.count} x {self.items * self.repeats}"]
        return ", ".join([*basics, f"beta {self.people.beta}", *(name for name, present in traits.items() if present)])

    def predicted(self):
        people = self.people
        sizes = {"people": people.count, "items": self.items, "shared": self.shared, "repeats": self.repeats}
        curve = {"pse": people.pse, "beta": people.beta, "lapse": people.lapse, "alternatives": self.alternatives}
        spreads = {"pse_sd": people.sd, "item_sd": self.item_sd, "beta_sd": people.beta * people.beta_cv}
        return Power(test=self.test, effect=self.effect, **sizes, **curve, **spreads).fit()["power"].item()

    def finds(self, seed):
        """Whether `groups` finds the effect in one simulated study."""
        random = np.random.default_rng(seed)
        people = replace(self.people, trials=self.items * self.repeats)
        design = Design(
            {}, conditions=1 if self.test == "mean" else 2, items=self.items, alternatives=self.alternatives
        )
        shifts = self.item_sd * random.normal(size=(self.items, 1 if self.shared else 2))
        shifts = shifts + self.effect * np.array([-0.5, 0.5])
        sides = [_group(design, name, people, shifts, np.ones(self.items), random) for name in "ab"]
        if self.test == "difference":
            trials = pd.concat(side[side["condition"] == i] for i, side in enumerate(sides))
        else:
            trials = sides[0]
        if not self.shared:
            trials = trials.assign(item=trials["item"] + self.items * trials["condition"])
        by = "condition" if self.test == "paired" else ()
        neutral = people.pse - 1.5 * self.effect
        fitter = Groups(x="level", by=by, neutral=neutral, alternatives=self.alternatives)
        table = fitter.fit(jastrow.responses(trials)).to_dataframe()
        return table["low"][(table["test"] == self.test) & (table["measure"] == "bias")].item() > 0


PLANS = [
    Plan("difference", 0.025, People(), 10, 0.05),
    Plan("difference", 0.05, People(), 10, 0.05, shared=False),
    Plan("difference", 0.06, People(count=6, beta=12, lapse=0.03), 4, 0.02),
    Plan("difference", 0.02, People(count=40, sd=0.01, beta=40), 1, 0, repeats=1),
    Plan("paired", 0.015, People(count=20, sd=0.05, beta_cv=0.3), 10, 0.03),
    Plan("paired", 0.045, People(count=10, lapse=0.02), 6, 0.02, shared=False, repeats=2),
    Plan("paired", 0.04, People(count=15, beta=25, lapse=0.02), 8, 0.02, alternatives=2),
    Plan("mean", 0.035, People(count=15), 5, 0.02),
]


def described(design):
    people = [each for each in design.groups.values() if not each.is_network]
    first = people[0]
    sizes = " and ".join(f"{each.count} x {each.trials}" for each in people)
    traits = {
        "a network": len(people) < len(design.groups),
        f"{design.items} items": design.items > 1,
        f"{first.lapse:.0%} lapses": first.lapse,
        "heavy tails": first.heavy_tails,
        "guessers": first.strays,
        "lopsided": design.lopsided != 0.5,
        "missing cells": design.missing,
        "forced choice": design.alternatives,
    }
    basics = [sizes, f"{len(design.levels)} levels", f"{design.conditions} conditions", f"beta {first.beta}"]
    return ", ".join(basics + [name for name, present in traits.items() if present])
