"""Trials tallied into one row of levels for each curve, and the status that those tallies earn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

import jastrow
from jastrow import JastrowError
from jastrow_fitters.analysis import require_choices

MOST_CELLS = 2 * 10**7
WITH_PSE = ("ok", "falling", "shallow", "step")
MEANINGS = {
    "ok": "rises through the midpoint",
    "falling": "falls through the midpoint",
    "shallow": "crosses, but with a trend too weak to tell from none, so its PSE says little",
    "step": "jumps between levels, so its slope is only a bound",
    "never-crosses": "stays on one side of the midpoint over the tested levels, so has no PSE",
    "flat": "does not change with the level, so has no PSE",
    "one-level": "was tested at one level, so has no PSE",
    "empty": "has no usable trials",
}


@dataclass
class Counts:
    """(curve, level) arrays. Levels ascend, and each row is padded at its end with n = 0."""

    x: np.ndarray
    k: np.ndarray
    n: np.ndarray
    squares: np.ndarray
    """The sum of squared answers, which differs from k only for probabilities."""
    is_p: np.ndarray
    """(curve,): the answers are a network's probabilities, one for each image."""

    def __getitem__(self, rows: np.ndarray) -> "Counts":
        width = max(1, self.levels[rows].max(initial=0))
        x, k, n, squares = (values[rows, :width] for values in (self.x, self.k, self.n, self.squares))
        return Counts(x, k, n, squares, self.is_p[rows])

    @cached_property
    def levels(self) -> np.ndarray:
        return np.asarray((self.n > 0).sum(1))

    @cached_property
    def low(self) -> np.ndarray:
        return self.x[:, 0]

    @cached_property
    def span(self) -> np.ndarray:
        last = np.take_along_axis(self.x, np.maximum(self.levels - 1, 0)[:, None], 1)[:, 0]
        return np.where(self.levels > 1, last - self.low, 1)

    @cached_property
    def z(self) -> np.ndarray:
        """Levels scaled to run from 0 to 1, so that shifting or scaling x cannot change a fit."""
        return np.where(self.n > 0, (self.x - self.low[:, None]) / self.span[:, None], 0)

    @cached_property
    def share(self) -> np.ndarray:
        return np.asarray(self.k / np.maximum(self.n, 1))

    @cached_property
    def mean(self) -> np.ndarray:
        return np.asarray(self.k.sum(1) / np.maximum(self.n.sum(1), 1))

    @cached_property
    def trend(self) -> np.ndarray:
        """The correlation between level and answer, over trials."""
        total = np.maximum(self.n.sum(1), 1)
        centred = self.z - ((self.n * self.z).sum(1) / total)[:, None]
        spreads = (self.n * centred**2).sum(1) * np.maximum(self.squares.sum(1) - total * self.mean**2, 0)
        return np.asarray(np.clip((self.k * centred).sum(1) / np.sqrt(np.maximum(spreads, 1e-300)), -1, 1))

    @cached_property
    def separated(self) -> np.ndarray:
        """All no on one side of some level and all yes on the other: no finite slope is the likeliest."""
        # Probabilities that are all near 0 or 1 say no more of where they cross than a step does.
        leaps = self.is_p & ((self.n == 0) | (abs(self.share - 0.5) > 0.48)).all(1)
        margin = np.where(leaps, 0.02, 1e-6)[:, None]
        yes, no = (self.n > 0) & (self.share > margin), (self.n > 0) & (self.share < 1 - margin)

        def before(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.asarray(np.where(first, self.z, -1).max(1) <= np.where(second, self.z, 2).min(1))

        return np.asarray(before(no, yes) | before(yes, no))

    def shape(self, midpoint: float = 0.5) -> np.ndarray:
        """Each curve's status as far as the data alone decide it."""
        lowest, highest = np.where(self.n > 0, self.share, 2).min(1), np.where(self.n > 0, self.share, -1).max(1)
        dof = np.maximum(self.n.sum(1) - 2, 1)
        t = abs(self.trend) * np.sqrt(dof / np.maximum(1 - self.trend**2, 1e-300))
        # Probabilities carry no sampling noise, so a steady trend in them needs no test.
        steady = self.is_p & ((self.n[:, 1:] == 0) | (np.diff(self.share) * self.trend[:, None] >= 0)).all(1)
        rules = {
            "empty": self.levels == 0,
            "one-level": self.levels == 1,
            "flat": (highest - lowest < 1e-9) & (abs(self.mean - midpoint) < 1e-9),
            "never-crosses": (lowest > midpoint) | (highest < midpoint),
            "flat ": abs(self.trend) < 1e-9,
            "step": self.separated,
            "shallow": (t < special.stdtrit(dof, 0.975)) & ~steady,
            "falling": self.trend < 0,
        }
        return np.select(list(rules.values()), [name.strip() for name in rules], "ok").astype(object)

    def status(self, pse: np.ndarray, midpoint: float = 0.5) -> np.ndarray:
        """Each curve's status, given its fitted PSE on the scale of `z`."""
        status = self.shape(midpoint)
        status[np.isin(status, WITH_PSE) & (status != "step") & ~(abs(pse - 0.5) <= 0.5 + 1e-6)] = "never-crosses"
        return status

    def deviance(self, fitted: np.ndarray) -> np.ndarray:
        """Twice the log likelihood ratio of the saturated model over `fitted` probabilities."""
        terms = special.rel_entr(self.k, self.n * fitted) + special.rel_entr(self.n - self.k, self.n * (1 - fitted))
        return np.asarray(np.maximum(2 * terms.sum(1), 0))


class Tally:
    """Trials sorted into curves: one for each observer and each combination of the `by` factors."""

    def __init__(self, trials: pd.DataFrame, x: str, by: Sequence[str], use_p: bool, pool: bool = False) -> None:
        require_choices(trials)
        if len({"observer", x, *by}) < len(by) + 2:
            raise JastrowError(
                "`by` may not repeat a factor, nor name `x` or observer: each observer has its own curves."
            )
        trials = trials.assign(**{x: jastrow.numbers(trials[x])})
        for factor in (factor for factor in by if pd.api.types.is_float_dtype(trials[factor])):
            trials[factor] = trials[factor].map({value: float(f"{value:.12g}") for value in trials[factor].unique()})
        if np.isinf(trials[x]).any():
            raise JastrowError(f"{x!r} holds an infinite level. Correct or filter out those trials.")
        answered = trials["response"].notna()
        has_p = trials["p"].notna() if use_p and "p" in trials else answered & False
        is_p = (has_p | ~answered).groupby(trials["observer"]).transform("all") & has_p.groupby(
            trials["observer"]
        ).transform("any")
        trials = trials.assign(_value=trials["response"].mask(is_p, trials.get("p")), _is_p=is_p)
        # Repeats of a network on one image carry no more information than one.
        identity = [name for name in trials if name not in ("response", "rt")]
        trials = pd.concat([trials[~is_p], trials[is_p].drop_duplicates(identity)])
        if pool:
            trials = trials.assign(observer=trials["group"])
        self.dims = ["observer", *by]
        self.coords = {
            dim: np.sort(trials[dim][trials[dim].notna() & (trials[dim] != "")].unique()) for dim in self.dims
        }
        self.sizes = tuple(len(values) for values in self.coords.values())
        self.curves = int(np.prod(self.sizes, dtype=float))
        if not 0 < self.curves <= 10**6:
            raise JastrowError(
                f"`by` gives {self.curves:,} curves, and the limit is 1 to 1,000,000. Choose other factors."
            )
        same = trials.groupby("observer")[["group", "human", "_is_p"]]
        if (same.nunique()["group"] > 1).any():
            raise JastrowError("An observer is in two groups. Give each group's observers names of their own.")
        self.observers = same.first().loc[self.coords["observer"]]
        codes = [pd.Index(self.coords[dim]).get_indexer(trials[dim]) for dim in self.dims]
        placed = (np.min(codes, 0) >= 0) & trials[x].notna().to_numpy()
        self.unplaced = int((~placed & trials["_value"].notna()).sum())
        usable = placed & trials["_value"].notna().to_numpy()
        curve = np.ravel_multi_index([code[usable] for code in codes], self.sizes)
        order = np.lexsort((trials["_value"][usable], trials[x][usable], curve))
        self.trials, self.curve = trials[usable].iloc[order], curve[order]
        self.x, self.value = self.trials[x].to_numpy(), self.trials["_value"].to_numpy()

    def pooled_over(self) -> list[str]:
        """The factors that vary within some curve at one level, other than those that name items."""
        named = {*self.dims, "stimulus", "image_hash", "file", "match", "item", "seed", "excluded", "_value"}
        factors = self.trials.columns.difference([*named, "response", "p", "rt", "correct", "reading", "mass", "shown"])
        same = (np.diff(self.curve) == 0) & (np.diff(self.x) == 0)
        return [name for name in factors if np.diff(pd.factorize(self.trials[name])[0])[same].any()]

    def counts(self, keep: np.ndarray | slice = slice(None)) -> Counts:
        """The tallies of all trials, or of some of `self.trials`."""
        curve, x, value = self.curve[keep], self.x[keep], self.value[keep]
        # 0.3 and 0.1 + 0.2 are one level.
        new = (np.diff(curve, prepend=-1) > 0) | (np.diff(x, prepend=0) > 1e-10 * np.ptp(self.x if len(x) else [0]))
        point = new.cumsum() - 1
        rows = curve[new]
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        if self.curves * (slots.max(initial=0) + 1) > MOST_CELLS:
            raise JastrowError(
                f"Curves times levels are over the limit of {MOST_CELLS:,}. Round the levels, or fit in parts."
            )
        arrays = np.zeros((4, self.curves, slots.max(initial=0) + 1))
        arrays[:, rows, slots] = [x[new], *(np.bincount(point, weights) for weights in (value, None, value**2))]
        is_p = self.observers["_is_p"].to_numpy(bool).repeat(self.curves // self.sizes[0])
        return Counts(arrays[0], arrays[1], arrays[2], arrays[3], is_p)
