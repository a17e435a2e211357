"""The plain logistic curve for many curves at once. Levels and PSEs are on the scale of `Counts.z`."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, expit, log_expit, stdtrit, xlogy

from jastrow_fitters.curves.counts import Counts


def newton(counts: Counts, firth: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """PSE and beta by maximum likelihood, or with Firth's penalty, which keeps a step's beta finite."""
    z, a, b = counts.z - 0.5, np.zeros(len(counts.z)), np.zeros(len(counts.z))
    for _ in range(200):
        p = expit(a[:, None] + b[:, None] * z)
        weight, residual = counts.n * p * (1 - p) + 1e-300, counts.k - counts.n * p
        total = weight.sum(1)
        centre = (weight * z).sum(1) / total
        centred = z - centre[:, None]
        spread = (weight * centred**2).sum(1) + 1e-300
        if firth:
            leverage = weight / total[:, None] + weight * centred**2 / spread[:, None]
            residual = residual + leverage * (0.5 - p)
        with np.errstate(over="ignore"):
            db = np.clip((residual * centred).sum(1) / spread, -1e6, 1e6)
            da = np.clip(residual.sum(1) / total, -1e6, 1e6) - db * centre
        damping = (0.5 if firth else 1) / np.maximum(1, (abs(da) + abs(db) / 2) / (2 + abs(b) / 4))
        a, b = a + damping * da, b + damping * db
        if np.all((abs(da) + abs(db) < 1e-10) | (counts.separated & (not firth))):
            break
    return 0.5 - a / np.where(b == 0, np.nan, b), b


def crossing(counts: Counts) -> np.ndarray:
    """Where the line between neighbouring levels first meets one half: a step's PSE."""
    above = (counts.share - 0.5) * np.sign(counts.trend)[:, None]
    after = np.maximum(np.argmax((above >= 0) & (counts.n > 0), 1), 1).clip(max=counts.z.shape[1] - 1)[:, None]
    z0, z1, y0, y1 = (np.take_along_axis(a, after + i, 1)[:, 0] for a in (counts.z, above) for i in (-1, 0))
    return np.asarray(z0 - y0 * (z1 - z0) / np.where(y1 == y0, 1, y1 - y0))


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


def floor(counts: Counts, pse: np.ndarray, beta: np.ndarray, confidence: float) -> np.ndarray:
    """The log likelihood that bounds a profile interval. A step's beta is NaN.

    For probabilities the scatter of the images about the curve takes the place of binomial noise.
    """
    logits = np.nan_to_num(beta[:, None] * (counts.z - pse[:, None]))
    saturated = (xlogy(counts.k, counts.share) + xlogy(counts.n - counts.k, 1 - counts.share)).sum(1)
    peak, p = np.where(np.isnan(beta), saturated, _log_likelihood(counts, logits)), expit(logits)
    dof = counts.n.sum(1) - 2
    # Weighted by each level's variance, since Pearson's statistic explodes on a tail that is nearly 0 or 1.
    scatter = (counts.squares - 2 * p * counts.k + counts.n * p**2).sum(1) / np.maximum(
        (counts.n * p * (1 - p)).sum(1), 1e-12
    )
    # Several images a level are usually the same items at every level, so they count as fully correlated.
    each = counts.n.sum(1) / counts.levels
    inflation, dof = np.where(each >= 2, counts.levels, (dof + 2) / dof.clip(1)), np.where(each >= 2, each - 1, dof)
    quasi = scatter.clip(0) * inflation * stdtrit(dof.clip(1), (1 + confidence) / 2) ** 2
    return np.asarray(peak - np.where(counts.is_p & (dof > 0) & ~np.isnan(beta), quasi, chdtri(1, 1 - confidence)) / 2)


def pse_interval(counts: Counts, pse: np.ndarray, lowest: np.ndarray) -> list[np.ndarray]:
    """Profile-likelihood ends. They are infinite where a flat curve fits well enough."""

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
