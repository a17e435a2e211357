"""Climbs from the grid's best cells to the exact posterior mode, for all curves at once."""

from itertools import combinations

import numpy as np

from jastrow_fitters.curves.counts import Counts
from jastrow_fitters.curves.grid import HIGH_ETA, LOW_ASYMPTOTES, NARROW, STARTS, Integral
from jastrow_fitters.curves.model import ETA, GUESS, LAPSE, Model

STEPS = np.array([1, 0.5, 0.15, 0.03, 0.003])


def modes(model: Model, counts: Counts, integral: Integral) -> np.ndarray:
    """(curve, parameter) coordinates. The posterior can have several peaks, so each promising start is climbed."""
    shortfall = integral.heights.max(1, keepdims=True) - integral.heights
    promising = shortfall < 1.5
    promising[:, NARROW] = shortfall[:, NARROW] < 15
    promising[:, LOW_ASYMPTOTES] = True
    best, heights = integral.starts[:, 0].copy(), np.full(len(promising), -np.inf)

    def try_from(starts: np.ndarray, chosen: np.ndarray, with_eta: bool) -> None:
        for eta_is_free in (False, True):
            rows = np.flatnonzero(chosen & (np.isnan(model.fixed[:, ETA]) == eta_is_free))
            for some in filter(len, np.array_split(rows, len(rows) * counts.z.shape[1] // 20_000 + 1)):
                start, free = starts[some], np.isnan(model.fixed[some[0]])
                # The likelihood is flat in eta at 0 and its prior falls, so eta = 0 is always a peak.
                if not with_eta:
                    start[:, ETA], free[ETA] = 0, False
                found, reached = climb(model[some], counts[some], start, free)
                higher = reached >= heights[some]
                best[some[higher]], heights[some[higher]] = found[higher], reached[higher]

    for kind in range(STARTS):
        try_from(integral.starts[:, kind], promising[:, kind], with_eta=kind == HIGH_ETA)
    # A peak with a few lapses can have a twin with none, too near for the grid to tell them apart.
    without_lapses = best * ~np.isin(np.arange(best.shape[1]), [LAPSE, GUESS])
    try_from(without_lapses, (abs(best[:, LAPSE]) > 0.01) & (abs(best[:, LAPSE]) < 0.2), with_eta=False)
    return best


def climb(model: Model, counts: Counts, u: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method on finite differences, with a line search."""
    axes, h = np.eye(5)[free], 2e-5
    size, pairs = len(axes), list(combinations(range(len(axes)), 2))
    stencil = h * np.array([*axes, *-axes, *(axes[i] + axes[j] for i, j in pairs)])
    height, rows = model.log_posterior(u[:, None], counts.z, counts.k, counts.n)[:, 0], np.arange(len(u) if size else 0)
    for _ in range(100):
        if not len(rows):
            break
        some, data = model[rows], (counts.z[rows], counts.k[rows], counts.n[rows])
        rise = (some.log_posterior(u[rows, None] + stencil, *data) - height[rows, None]).clip(-1e6)
        up, down = rise[:, :size], rise[:, size : 2 * size]
        hessian = (up + down)[:, :, None] * np.eye(size)
        for both, (i, j) in zip(rise[:, 2 * size :].T, pairs, strict=True):
            hessian[:, i, j] = hessian[:, j, i] = both - up[:, i] - up[:, j]
        curvature, directions = np.linalg.eigh(hessian / h**2)
        along = np.einsum("cij,ci->cj", directions, (up - down) / (2 * h)) / np.maximum(abs(curvature), 1e-2)
        # At a saddle, such as a lapse of 0 that ought to be more, the gradient alone would not move.
        along += np.where(curvature > 1, 0.02 * np.where(along < 0, -1, 1), 0)
        step = np.einsum("cij,cj->ci", directions, along)
        step /= np.maximum(1, abs(step).max(1, keepdims=True) / 0.15)
        tries = u[rows, None] + STEPS[:, None] * (step @ axes)[:, None]
        heights = some.log_posterior(tries, *data)
        gain = heights.max(1) - height[rows]
        better = gain > 0
        u[rows[better]] = tries[better, heights.argmax(1)[better]]
        height[rows[better]] += gain[better]
        rows = rows[gain > 1e-9]
    return u, height
