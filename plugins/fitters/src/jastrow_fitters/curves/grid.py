"""Integrates the posterior on a grid. Curves with the same levels share one table of log likelihoods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from jastrow_fitters.curves.counts import Counts
from jastrow_fitters.curves.model import ETA, PSE, WIDTH, Model

CELLS = (5, 7, 7, 28, 64)
"""Along each free parameter."""
LOW_ASYMPTOTES, HIGH_ASYMPTOTES, HIGH_ETA, NARROW = range(STARTS := 4)
NARROW_WIDTH = 0.2
"""In ranges of the levels. A peak this narrow can fall between the cells."""
ELEMENTS = 2**21
"""Curves times grid cells at a time: small enough to stay in the processor's cache."""


@dataclass
class Integral:
    ends: np.ndarray
    """(curve, 2, parameter): the coordinates of each marginal's credible interval."""
    starts: np.ndarray
    """(curve, start, parameter): the best cell with low asymptotes, high ones, a high eta, and a narrow width."""
    heights: np.ndarray
    """(curve, start): their log posterior densities."""


def integrate(model: Model, counts: Counts, confidence: float) -> Integral:
    total = len(counts.z)
    result = Integral(np.zeros((total, 2, 5)), np.zeros((total, STARTS, 5)), np.zeros((total, STARTS)))
    boxes, pending = np.tile([[0.0] * 5, [1.0] * 5], (total, 1, 1)), np.arange(total)
    for _ in range(8):
        traits = [counts.z, counts.levels, model.falling, np.nan_to_num(model.fixed, nan=-9), boxes.reshape(total, -1)]
        _, family = np.unique(np.column_stack(traits)[pending].round(9), axis=0, return_inverse=True)
        order = np.argsort(family, kind="stable")
        blurred = []
        for rows in np.split(pending[order], np.flatnonzero(np.diff(family[order])) + 1):
            grid = Grid(model[rows[:1]], boxes[rows[0]])
            marginals, result.starts[rows], result.heights[rows] = grid.posterior(counts[rows])
            result.ends[rows] = grid.ends(marginals, (1 - confidence) / 2)
            closer = grid.zoom(marginals)
            blurred.append(rows[(closer != boxes[rows]).any((1, 2))])
            boxes[rows] = closer
        if not len(pending := np.concatenate(blurred)):
            break
    return result


class Grid:
    def __init__(self, model: Model, box: np.ndarray) -> None:
        self.model, self.box = model, box
        self.sizes = tuple(cells if np.isnan(fixed) else 1 for cells, fixed in zip(CELLS, model.fixed[0], strict=True))
        self.centres = [
            low + (high - low) * (np.arange(s) + 0.5) / s for low, high, s in zip(*box, self.sizes, strict=True)
        ]
        self.values = model.values([u[None] for u in np.ix_(*self.centres)])
        self.cells = int(np.prod(self.sizes))
        # How much of each parameter a cell spans, up to a constant.
        self.outer = np.einsum("i,j,k->ijk", *self.centres[:WIDTH]).ravel().astype(np.float32)
        self.inner = (self.values[WIDTH].ravel() + 0.1).repeat(self.sizes[PSE]).astype(np.float32)

    def _rows(self, z: float, tallies: np.ndarray) -> np.ndarray:
        """(tally, cell): the log likelihood of each (k, n) at one level."""
        p, eta = self.model.curve(self.values, z), self.values[ETA]
        k, n = tallies.T
        rows = np.empty((len(tallies), *self.sizes), np.float32)
        if not eta.any() or n.max() <= 1:
            yes, no = np.log(p[0]), np.log1p(-p[0])
            for row, (hits, trials) in zip(rows, tallies, strict=True):
                row[:] = (both := hits * yes + (trials - hits) * no) - both.max()
        elif n.max() <= 50:
            # For whole counts the beta-binomial is a short product, far cheaper than gamma functions.
            theta = (eta**2 / (1 - eta**2)).astype(np.float32)[0]
            rows[:] = 0
            for base, count, sign in ((p[0], k, 1), (1 - p[0], n - k, 1), (np.ones(1), n, -1)):
                base, running = base.astype(np.float32), np.float32(0)
                for j in range(int(count.max())):
                    running = running + np.log(base + j * theta)
                    for i in np.flatnonzero(count == j + 1):
                        rows[i] += running if sign > 0 else -running
        else:
            size = (1 / eta.clip(1e-4) ** 2 - 1)[0]
            a, b = size * p[0], size * (1 - p[0])
            norm = gammaln(size) - gammaln(a) - gammaln(b)
            for row, (hits, trials) in zip(rows, tallies, strict=True):
                row[:] = (
                    both := gammaln(a + hits) + gammaln(b + trials - hits) - gammaln(size + trials) + norm
                ) - both.max()
        return rows.reshape(len(tallies), -1)

    def _tables(self, counts: Counts) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pairs of a (curve, row) selector and a (row, cell) table, whose products add up to the log posterior."""
        prior = np.broadcast_to(self.model.log_prior(self.values)[0], self.sizes).reshape(1, -1)
        picks, tables = [np.ones((len(counts.z), 1), bool)], [prior.clip(-1e4).astype(np.float32)]
        for level, z in enumerate(counts.z[0]):
            tallies, which = np.unique(
                np.column_stack([counts.k[:, level], counts.n[:, level]]), axis=0, return_inverse=True
            )
            picks.append(which[:, None] == np.arange(len(tallies)))
            tables.append(self._rows(z, tallies))
            if sum(map(len, tables)) * self.cells > 8 * ELEMENTS or level == counts.z.shape[1] - 1:
                yield np.hstack(picks).astype(np.float32), np.vstack(tables)
                picks, tables = [], []

    def _log_posteriors(self, counts: Counts) -> Iterator[np.ndarray]:
        step = max(1, ELEMENTS // self.cells)
        rows = sum(len(np.unique(k + 1j * n)) for k, n in zip(counts.k.T, counts.n.T, strict=True))
        shared = list(self._tables(counts)) if rows * self.cells <= 32 * ELEMENTS else None
        for start in range(0, len(counts.z), step):
            some = np.arange(start, min(start + step, len(counts.z)))
            parts = ((pick[some], table) for pick, table in shared) if shared else self._tables(counts[some])
            total = np.matmul(*next(parts))
            for pick, table in parts:
                total += pick @ table
            yield total.reshape(len(some), len(self.outer), len(self.inner))

    def posterior(self, counts: Counts) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """Each parameter's marginal (curve, cell), and the starting points of `Integral` with their heights."""
        parts = []
        narrow = max(int(np.sum(self.values[WIDTH] < NARROW_WIDTH)) * self.sizes[PSE], 1)
        for density in self._log_posteriors(counts):
            # The best (width, PSE) cell of each slice, among all widths and among the narrow ones.
            best = np.stack([density.argmax(2), density[..., :narrow].argmax(2)], 2)
            peaks = np.take_along_axis(density, best, 2)
            density -= peaks.max((1, 2))[:, None, None]
            # Denormal numbers would slow the sums tenfold.
            np.exp(np.maximum(density, -60, out=density), out=density)
            parts.append((density @ self.inner * self.outer, self.outer @ density * self.inner, best, peaks))
        outer, inner, best, peaks = map(np.concatenate, zip(*parts, strict=True))
        outer, inner = outer.reshape(-1, *self.sizes[:WIDTH]), inner.reshape(-1, *self.sizes[WIDTH:])
        marginals = [outer.sum((2, 3)), outer.sum((1, 3)), outer.sum((1, 2)), inner.sum(2), inner.sum(1)]
        eta, lapse, guess = np.indices(self.sizes[:WIDTH]).reshape(3, -1)
        low = np.maximum(lapse, guess) <= 1
        kinds = np.array([(eta == 0) & low, (eta == 0) & ~low, eta > 1, (eta == 0) & (narrow > 1)])
        among = (np.arange(STARTS) == NARROW).astype(int)
        choices = np.where(kinds, peaks[..., among].swapaxes(1, 2), -np.inf)
        slices = choices.argmax(2)
        inner_cells = np.take_along_axis(best[..., among], slices[:, None], 1)[:, 0]
        cells = np.unravel_index(slices * len(self.inner) + inner_cells, self.sizes)
        return marginals, np.stack([u[i] for u, i in zip(self.centres, cells, strict=True)], -1), choices.max(2)

    def ends(self, marginals: list[np.ndarray], tail: float) -> np.ndarray:
        shares = np.stack([_quantiles(marginal, tail) / marginal.shape[1] for marginal in marginals], -1)
        return np.asarray(self.box[0] + shares * (self.box[1] - self.box[0]))

    def zoom(self, marginals: list[np.ndarray]) -> np.ndarray:
        """(curve, 2, parameter): a smaller box wherever the posterior fills too few cells to be resolved."""
        boxes = np.tile(self.box, (len(marginals[0]), 1, 1))
        for axis, (marginal, size) in enumerate(zip(marginals, self.sizes, strict=True)):
            coarse = np.diff(_quantiles(marginal, 0.025))[:, 0] < (2.2 if axis < WIDTH else 5)
            # Boxes snap to a lattice, so that curves can still share a table.
            unit = 1 if axis < WIDTH else 4
            first, last = _quantiles(marginal, 2e-4).T + np.array([[-0.5], [0.5]])
            ends = (np.column_stack([np.floor(first / unit), np.ceil(last / unit)]) * unit / size).clip(0, 1)
            chosen = coarse & (np.diff(ends)[:, 0] < 0.75)
            boxes[chosen, :, axis] = self.box[0, axis] + ends[chosen] * (self.box[1, axis] - self.box[0, axis])
        return boxes


def _quantiles(marginal: np.ndarray, tail: float) -> np.ndarray:
    """(curve, 2): both tails' ends, in cells."""
    ends = []
    for masses in (marginal, marginal[:, ::-1]):
        total = np.cumsum(masses, 1, dtype=float)
        total = np.column_stack([np.zeros(len(total)), total / total[:, -1:]])
        cell = (total < tail).sum(1, keepdims=True) - 1
        # Interpolate the fourth root of the mass, which lies between a linear tail at a prior's edge and a Gaussian
        # one.
        before, after = (np.take_along_axis(total, cell + i, 1) ** 0.25 for i in (0, 1))
        ends.append(cell + (tail**0.25 - before) / (after - before))
    return np.hstack([ends[0], marginal.shape[1] - ends[1]])
