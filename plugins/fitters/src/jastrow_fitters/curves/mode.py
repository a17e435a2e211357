"""Climbs from the grid's best cells to the exact posterior mode, for all curves at once."""

from itertools import combinations

import numpy as np

from jastrow_fitters.curves.counts import Counts
from jastrow_fitters.curves.grid import Integral
from jastrow_fitters.curves.model import ETA, Model

STEPS = np.array([1, 0.5, 0.15, 0.03, 0.003])


def modes(model: Model, counts: Counts, integral: Integral) -> np.ndarray:
    """(curve, parameter) coordinates. The posterior can have several peaks, so each promising start is climbed."""
    found, heights = integral.starts.copy(), np.full(integral.heights.shape, -np.inf)
    promising = integral.heights > integral.heights.max(1, keepdims=True) - 1.5
    promising[:, 0] = True
    for start in range(3):
        for eta_is_free in (False, True):
            rows = np.flatnonzero(promising[:, start] & (np.isnan(model.fixed[:, ETA]) == eta_is_free))
            for some in np.array_split(rows, len(rows) * counts.z.shape[1] // 20_000 + 1):
                if len(some):
                    free = np.isnan(model.fixed[some[0]])
                    # The likelihood is flat in eta at 0 and its prior falls, so eta = 0 is always a peak.
                    if start < 2:
                        found[some, start, ETA], free[ETA] = 0, False
                    found[some, start], heights[some, start] = climb(
                        model[some], counts[some], found[some, start], free
                    )
    return np.asarray(found[np.arange(len(found)), heights.argmax(1)])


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
