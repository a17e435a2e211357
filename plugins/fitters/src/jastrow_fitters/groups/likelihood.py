"""Each person's likelihood at every node. It is tabulated once, and a population then only reweights it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, logsumexp

from jastrow_fitters.groups.cell import Asymptotes, Cell
from jastrow_fitters.groups.nodes import Nodes

MOST_EXACT_LEVELS = 64
LOGIT_PER_PROBIT = 15 * np.pi / (16 * np.sqrt(3))
"""The ratio by which a normal blur flattens a logistic curve (Zeger, Liang and Albert, 1988)."""
GUESSING_RATES = np.linspace(0.3, 0.7, 9)
"""Somebody who favours one key by more than this is not guessing, but has a PSE beyond the levels."""
LEAST_LOG_LIKELIHOOD = -30
"""Relative to a person's best node. Denormal numbers would slow every product."""


@dataclass
class Table:
    values: np.ndarray
    """(pse, slope, lapse, version, person), relative to `peaks`. Versions differ in the items' shifts."""
    peaks: np.ndarray
    """(version, person): the highest log likelihood."""


class Likelihood:
    """Curves at every node, on a lattice of levels between which the trials' own are interpolated."""

    def __init__(self, cell: Cell, nodes: Nodes, levels: np.ndarray, blur: float = 0) -> None:
        """`levels` is (version, row), less the items' shifts. `blur` is the variance of those shifts' errors."""
        self.cell, self.nodes, self.blur = cell, nodes, blur
        lattice = np.unique(levels)
        if not 1 < len(lattice) <= MOST_EXACT_LEVELS:
            first, last = np.searchsorted(nodes.pse.values, lattice[[0, -1]])
            lattice = nodes.pse.values[max(first - 2, 0) : last + 2]
        place = np.interp(levels, lattice, np.arange(len(lattice)))
        self.lattice = lattice
        self.below = np.minimum(place.astype(int), len(lattice) - 2)
        self.beyond = place - self.below

    @cached_property
    def _shape(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Both asymptotes' distances, the height and beta, to broadcast over (pse, slope, lapse, level)."""
        ends = self._asymptotes
        beta = np.exp(self.nodes.log_slope.values)[:, None, None] / ends.slope_per_beta
        beta = beta / np.sqrt(1 + self.blur * (beta / LOGIT_PER_PROBIT) ** 2)
        upper, lower, height, beta = (each.astype(np.float32) for each in (ends.upper, ends.lower, ends.height, beta))
        return upper, lower, height, beta

    @cached_property
    def _asymptotes(self) -> Asymptotes:
        return self.cell.asymptotes(self.nodes.root_lapse.values[:, None] ** 2, self.nodes.below)

    @cached_property
    def _sigmoid(self) -> tuple[np.ndarray, np.ndarray]:
        """How much of its height each curve has risen, and how much is left."""
        distance = (self.nodes.pse.values[:, None] - self.lattice).astype(np.float32)
        at_pse = logit(self._asymptotes.risen).astype(np.float32)
        odds = np.exp((self._shape[3] * distance[:, None, None] - at_pse).clip(-20, 20))
        risen = 1 / (1 + odds)
        return risen, odds * risen

    @cached_property
    def _answers(self) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of yes and of no."""
        upper, lower, height, _ = self._shape
        risen, left = self._sigmoid
        return lower + height * risen, upper + height * left

    def _on_lattice(self, counts: np.ndarray) -> np.ndarray:
        """(level, version and person) sums of the rows' counts."""
        versions, people = len(self.below), len(self.cell.observers)
        columns = versions * people
        places = self.below * columns + np.arange(versions)[:, None] * people + self.cell.observers.of_row
        size = len(self.lattice) * columns
        sums = np.bincount(places.ravel(), (counts * (1 - self.beyond)).ravel(), size)
        sums += np.bincount(places.ravel() + columns, (counts * self.beyond).ravel(), size)
        return sums.reshape(-1, columns).astype(np.float32)

    def table(self, swapped: bool = False) -> Table:
        """With `swapped`, as if each answer had been the other."""
        counts = [self._on_lattice(self.cell.k), self._on_lattice(self.cell.n - self.cell.k)]
        logs = np.log(np.concatenate(self._answers, -1)).reshape(-1, 2 * len(self.lattice))
        values = logs @ np.vstack(counts[::-1] if swapped else counts)
        peaks = values.max(0)
        values -= peaks
        np.exp(np.maximum(values, LEAST_LOG_LIKELIHOOD, out=values), out=values)
        versions = len(self.below)
        return Table(values.reshape(*self.nodes.shape, versions, -1), peaks.reshape(versions, -1).astype(float))

    def scores(self, posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score and information for a rise in its PSE, averaged over a (node, person) posterior."""
        _, _, height, beta = self._shape
        risen, left = self._sigmoid
        yes, no = self._answers
        gradient = height * beta * risen * left
        for_yes, for_no = gradient / yes, gradient / no
        person, below, beyond = self.cell.observers.of_row, self.below[0], self.beyond[0]

        def expected(values: np.ndarray) -> np.ndarray:
            means = posterior.T @ values.reshape(len(posterior), -1)
            return np.asarray((1 - beyond) * means[person, below] + beyond * means[person, below + 1])

        score = (self.cell.n - self.cell.k) * expected(for_no) - self.cell.k * expected(for_yes)
        return score, self.cell.n * expected(for_yes * for_no)


def straying(likelihood: Likelihood) -> np.ndarray:
    """(2, person): the log likelihood of answering without regard to the level, and of having the keys reversed."""
    cell, nodes = likelihood.cell, likelihood.nodes
    yes, no = cell.observers.sum(cell.k), cell.observers.sum(cell.n - cell.k)
    rates = GUESSING_RATES if cell.chance is None else np.array([cell.chance])
    guessing = logsumexp(np.outer(yes, np.log(rates)) + np.outer(no, np.log1p(-rates)), 1, b=1 / len(rates))
    # Only a curve that crosses within the levels can be seen to run the other way.
    crosses = abs(nodes.pse.values - 0.5) < 0.4
    any_curve = np.einsum(
        "i,j,k->ijk",
        crosses / crosses.sum(),
        nodes.log_slope.normal(np.log(2.5), 1),
        nodes.root_lapse.normal(0.1, 0.15**2),
    )
    swapped = likelihood.table(swapped=True)
    reversed_keys = np.log(np.tensordot(any_curve.astype(np.float32), swapped.values, 3)[0]) + swapped.peaks[0]
    return np.array([guessing, reversed_keys])
