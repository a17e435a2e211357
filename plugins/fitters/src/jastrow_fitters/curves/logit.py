"""The plain logistic curve for many curves at once. Levels and PSEs are on the scale of `Counts.z`."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, expit, log_expit, logit, xlogy

from jastrow_fitters.curves.counts import Counts

Ends = tuple[float, float]
"""The asymptotes' distances from 0 and from 1."""
LEAST_P = 1e-10
"""Probabilities are kept this far from 0 and 1, so that a network's fit is finite however sharp it is."""


def newton(counts: Counts, ends: Ends = (0, 0), start: np.ndarray | None = None) -> np.ndarray:
    """(2, curve): the logit at the middle of the levels, and beta, by Fisher scoring. Steps of counts have none."""
    share = np.where(counts.is_p[:, None], counts.share.clip(LEAST_P, 1 - LEAST_P), counts.share)
    line = np.zeros((2, len(share))) if start is None else start.copy()
    rows = np.flatnonzero(counts.is_p | ~counts.separated)
    (lower, upper), height, lapse = ends, 1 - sum(ends), any(ends)
    # With lapses there is no maximum where the answers between them are a step.
    for _ in range(25 if lapse else 200):
        (a, b), z, n = line[:, rows], counts.z[rows] - 0.5, counts.n[rows]
        logits = a[:, None] + b[:, None] * z
        risen, left = expit(logits), expit(-logits)
        yes, no = lower + height * risen, upper + height * left
        gain = height * risen * left / np.maximum(yes * no, 1e-300) if lapse else 1
        weight = n * yes * no * gain**2 + 1e-300
        residual = n * gain * (share[rows] * no - (1 - share[rows]) * yes)
        total = weight.sum(1)
        centre = (weight * z).sum(1) / total
        centred = z - centre[:, None]
        spread = (weight * centred**2).sum(1) + 1e-300
        with np.errstate(over="ignore"):
            db = np.clip((residual * centred).sum(1) / spread, -1e6, 1e6)
            da = np.clip(residual.sum(1) / total, -1e6, 1e6) - db * centre
        size = (abs(da) + abs(db) / 2) / (2 + abs(b) / 4)
        line[:, rows] += np.array([da, db]) / np.maximum(1, size * (4 if lapse else 1))
        if not len(rows := rows[size > 1e-9]):
            break
    return line


def pse_of(line: np.ndarray, ends: Ends = (0, 0)) -> np.ndarray:
    """Where the curve is one half."""
    at_pse = logit((0.5 - ends[0]) / (1 - sum(ends)))
    return np.asarray(0.5 + (at_pse - line[0]) / np.where(line[1] == 0, np.nan, line[1]))


def curve(counts: Counts, line: np.ndarray, ends: Ends = (0, 0)) -> np.ndarray:
    return np.asarray(ends[0] + (1 - sum(ends)) * expit(line[0, :, None] + line[1, :, None] * (counts.z - 0.5)))


def _log_likelihood(counts: Counts, logits: np.ndarray) -> np.ndarray:
    return np.asarray((counts.k * log_expit(logits) + (counts.n - counts.k) * log_expit(-logits)).sum(1))


def _best(counts: Counts, direction: np.ndarray) -> np.ndarray:
    """The highest log likelihood of c * direction over c."""
    c, rows = np.zeros(len(direction)), np.arange(len(direction))
    for _ in range(60):
        along, n = direction[rows], counts.n[rows]
        p = expit(c[rows, None] * along)
        gradient = ((counts.k[rows] - n * p) * along).sum(1)
        step = gradient / ((n * p * (1 - p) * along**2).sum(1) + 1e-12)
        c[rows] += step.clip(-2 - abs(c[rows]), 2 + abs(c[rows]))
        if not len(rows := rows[gradient * step > 1e-7]):
            break
    return _log_likelihood(counts, c[:, None] * direction)


def _bisect(holds: Callable[[np.ndarray], np.ndarray], inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The point between `inside` and `outside` at which `holds` stops being true."""
    for _ in range(28):
        middle = (inside + outside) / 2
        within = holds(middle)
        inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
    return inside


def floor(counts: Counts, fitted: np.ndarray, confidence: float) -> np.ndarray:
    """The log likelihood that bounds a profile interval around the `fitted` probabilities."""
    peak = (xlogy(counts.k, fitted) + xlogy(counts.n - counts.k, 1 - fitted.clip(max=1 - 1e-16))).sum(1)
    return np.asarray(peak - chdtri(1, 1 - confidence) / 2)


def pse_interval(counts: Counts, pse: np.ndarray, lowest: np.ndarray) -> list[np.ndarray]:
    """Profile-likelihood ends around a `pse` that fits. They are infinite where a flat curve fits well enough."""

    def fits(angle: np.ndarray) -> np.ndarray:
        # The PSE as an angle, so that infinity is a bracket like any other.
        return np.asarray(_best(counts, np.cos(angle)[:, None] * (counts.z - 0.5) - np.sin(angle)[:, None]) >= lowest)

    ends = [np.full(len(pse), side * np.pi / 2) for side in (-1, 1)]
    return [np.where(fits(end), end * np.inf, 0.5 + np.tan(_bisect(fits, np.arctan(pse - 0.5), end))) for end in ends]


def least_beta(counts: Counts, lowest: np.ndarray) -> np.ndarray:
    """The shallowest beta that a step's data allow."""
    sign, ones = np.sign(counts.trend), np.ones(len(lowest))

    def fits(log_beta: np.ndarray) -> np.ndarray:
        ramp, reach = (sign * np.exp(log_beta))[:, None] * counts.z, np.exp(log_beta) + 30
        best = _bisect(lambda c: (counts.k - counts.n * expit(ramp + c[:, None])).sum(1) > 0, -reach, reach)
        return np.asarray(_log_likelihood(counts, ramp + best[:, None]) >= lowest)

    least = _bisect(fits, 12 * ones, -8 * ones)
    return np.asarray(sign * np.where(least < -7.9, 0, np.exp(least)))
