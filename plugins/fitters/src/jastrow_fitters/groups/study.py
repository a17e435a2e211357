"""Sorts a study's trials into cells, one for each group and condition, and fits each."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

import jastrow
from jastrow_fitters.curves.tally import Tally
from jastrow_fitters.groups import network, people
from jastrow_fitters.groups.cell import Cell, CellFit, Estimate

CLEAR_TREND = 2.5
"""A normal deviate, beyond which a cell's own answers decide whether its curves rise or fall."""
CLEAR_STRAY = logit(0.999)
"""The log likelihood ratio, over all conditions, beyond which a person is named as guessing or reversed."""


@dataclass
class Result:
    """A group in one condition, in the units of x. Without a fit, its estimates are NaN."""

    pse: Estimate
    slope: Estimate
    observers: int = 0
    lapse: float = np.nan
    left_out: int = 0
    note: str = ""
    beyond: tuple[float, float] = (np.nan, np.nan)
    """For a network that never crosses: the range in which its PSE would lie."""


@dataclass
class Group:
    name: str
    human: bool
    members: np.ndarray
    """Positions among the study's observers."""
    gives_p: bool
    trend: float = 0
    results: list[Result] = field(default_factory=list)
    guessing: list[str] = field(default_factory=list)
    reversed: list[str] = field(default_factory=list)


class Study:
    def __init__(self, tally: Tally, item: np.ndarray, chance: float | None) -> None:
        """`item` numbers the item of each of the tally's trials."""
        self.names = tally.observers.index.to_numpy(object)
        self.conditions = tally.curves // len(self.names)
        self.low, self.span = tally.x.min(), np.ptp(tally.x) or 1
        observer, condition = np.divmod(tally.curve, self.conditions)
        z = ((tally.x - self.low) / self.span).round(10)
        trials = pd.DataFrame({"condition": condition, "observer": observer, "item": item, "z": z, "k": tally.value})
        rows = trials.groupby(["condition", "observer", "item", "z"], as_index=False)["k"].agg(k="sum", n="size")
        self.condition = rows.pop("condition").to_numpy()
        self.every = Cell(**{name: values.to_numpy() for name, values in rows.items()}, chance=chance)

        observers = tally.observers.reset_index(drop=True)
        groups = [
            Group(str(name), bool(own["human"].all()), own.index.to_numpy(), bool(own["_is_p"].all()))
            for name, own in observers.groupby("group")
        ]
        self.groups = sorted(groups, key=lambda group: not group.human)

    def fit(self, lapse: float | None, tails: np.ndarray) -> None:
        """Gives each group its `results`, one for each condition."""
        cells = [self._cells(group) for group in self.groups]
        for group, own in zip(self.groups, cells, strict=True):
            group.trend = _vote([_trend(cell, group.gives_p) for cell in own])
        usual = self._usual_trend()
        for group, own in jastrow.progress(list(zip(self.groups, cells, strict=True)), "groups"):
            fits = []
            for cell in own:
                result, fit = self._fit_cell(cell, group, usual, lapse, tails)
                group.results.append(result)
                fits += [fit] if fit else []
            self._name_strays(group, fits)

    def against_people(self) -> list[str]:
        """The networks whose curves clearly run the other way from people's or, without people, from the others'."""
        usual = self._usual_trend()
        clear = [group for group in self.groups if not group.human and abs(group.trend) > CLEAR_TREND]
        return [group.name for group in clear if group.trend * usual < 0]

    def _usual_trend(self) -> float:
        people = [group for group in self.groups if group.human]
        return _vote([group.trend for group in people or self.groups])

    def _cells(self, group: Group) -> list[Cell]:
        own = np.isin(self.every.observer, group.members)
        return [self.every[own & (self.condition == condition)] for condition in range(self.conditions)]

    def _fit_cell(
        self, cell: Cell, group: Group, usual: float, lapse: float | None, tails: np.ndarray
    ) -> tuple[Result, CellFit | None]:
        missing = Estimate(np.nan, np.zeros((2, len(tails))))
        if not len(cell.z) or not np.ptp(cell.z):
            note = "no curve: only one level was tested" if len(cell.z) else "no usable trials"
            return Result(missing, missing, len(cell.observers), note=note), None

        trend = _trend(cell, group.gives_p)
        clear = [each for each in (trend, group.trend, usual) if abs(each) > CLEAR_TREND]
        falls = clear[0] < 0 if clear else trend < 0 and cell.chance is None
        sign, origin = (-1, self.low + self.span) if falls else (1, self.low)
        cell = replace(cell, z=1 - cell.z) if falls else cell
        fit = (network if group.gives_p else people).fit(cell, lapse, tails)
        pse, slope = fit.pse.scaled(sign * self.span, origin), fit.slope.scaled(sign / self.span)
        result = Result(pse, slope, len(cell.observers), fit.lapse, fit.left_out)

        outside = not cell.z.min() <= fit.pse.value <= cell.z.max()
        shares = _shares(cell)
        if group.gives_p and (outside or not shares.min() <= _midpoint(cell) <= shares.max()):
            rises = (cell.z.max(), np.inf) if shares.mean() < _midpoint(cell) else (-np.inf, cell.z.min())
            first, last = sorted(origin + sign * self.span * end for end in rises)
            note = "no PSE: the curve never crosses within the tested levels"
            return Result(missing, missing, len(cell.observers), note=note, beyond=(first, last)), None
        if outside:
            result.note = "the PSE lies beyond the tested levels, so it rests on the curve's shape"
        if group.gives_p and len(crossings := _crossings(cell)) > 1:
            # No one of them is the PSE, so its interval spans them all.
            ends = np.sort(origin + sign * self.span * crossings[[0, -1]])
            reach = np.maximum([pse.value - ends[0], ends[1] - pse.value], 0)
            pse.errors = np.maximum(pse.errors, reach[:, None] / -ndtri(tails))
            result.note = "the probabilities cross more than once, and the PSE's interval spans all the crossings"
        if group.human and len(cell.observers) == 1:
            result.note = "no test: one person cannot show how people vary"
        return result, fit

    def _name_strays(self, group: Group, fits: list[CellFit]) -> None:
        if len(group.members) == 1:
            return
        for observer in group.members:
            guessing = sum(fit.guessing.get(observer, 0) for fit in fits)
            # Keys may have been reversed in one condition alone.
            reversed_keys = sum(max(fit.reversed.get(observer, 0), 0) for fit in fits)
            if reversed_keys > max(guessing, CLEAR_STRAY):
                group.reversed.append(self.names[observer])
            elif guessing > CLEAR_STRAY:
                group.guessing.append(self.names[observer])


def _midpoint(cell: Cell) -> float:
    return (1 + (cell.chance or 0)) / 2


def _shares(cell: Cell) -> np.ndarray:
    _, level = np.unique(cell.z, return_inverse=True)
    return np.asarray(np.bincount(level, cell.k) / np.bincount(level, cell.n))


def _crossings(cell: Cell) -> np.ndarray:
    """Where the mean answers, joined by lines, meet the midpoint."""
    levels, above = np.unique(cell.z), _shares(cell) - _midpoint(cell)
    before = np.flatnonzero((above[:-1] < 0) != (above[1:] < 0))
    return np.asarray(levels[before] - above[before] * np.diff(levels)[before] / np.diff(above)[before])


def _vote(deviates: list[float] | np.ndarray) -> float:
    """Stouffer's combination of normal deviates, none of which may outweigh several others."""
    return float(np.clip(deviates, -4, 4).sum() / np.sqrt(max(len(deviates), 1)))


def _trend(cell: Cell, is_p: bool) -> float:
    """How clearly the observers' answers rise with the level, as a normal deviate."""
    if not len(cell.z):
        return 0
    observers = cell.observers
    trials = observers.sum(cell.n)
    centred = cell.z - (observers.sum(cell.n * cell.z) / trials)[observers.of_row]
    mean = observers.sum(cell.k) / trials
    covariance, spread = observers.sum(cell.k * centred), observers.sum(cell.n * centred**2)
    if not is_p:
        return _vote(covariance / np.sqrt(np.maximum(spread * mean * (1 - mean), 1e-12)))
    # Probabilities have no binomial noise, only their scatter about the line.
    explained = covariance**2 / np.maximum(spread, 1e-12)
    left = observers.sum(cell.k**2 / cell.n) - trials * mean**2 - explained
    dof = np.maximum(observers.sum(np.ones(len(cell.z))) - 2, 1)
    return _vote(np.sign(covariance) * np.sqrt(explained * dof / np.maximum(left, 1e-14)))
