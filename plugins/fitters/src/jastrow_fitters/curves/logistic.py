"""The estimates of `logistic`: the plain binomial GLM, and a check that lapses have not moved its PSE."""

import numpy as np
from scipy.special import chdtri, ndtri

from jastrow_fitters.curves import logit
from jastrow_fitters.curves.counts import SATURATED, WITH_PSE, Counts
from jastrow_fitters.curves.estimates import LOGISTIC_WIDTH, Estimates, bracket, finish, network_interval, spread

LAPSES = (0.003, 0.01, 0.02, 0.04, 0.08, 0.13, 0.2)
CLEAR_LAPSES = chdtri(1, 0.05)
"""The gain in deviance that a one-sided test at 5% asks of a lapse rate, which may be at either end."""
LEAST_SHIFT = 0.5
"""In standard errors: the move of the PSE that counts."""
LEAST_NETWORK_SHIFT = 0.01
"""The same in ranges of the levels, for a network without a standard error."""


def logistic(every: Counts, confidence: float) -> Estimates:
    rows = np.flatnonzero(np.isin(every.shape(), WITH_PSE))
    counts = every[rows]
    line = logit.newton(counts)
    pse, beta, fitted = logit.pse_of(line), line[1].copy(), logit.curve(counts, line)
    ends = network_interval(counts, pse, fitted, beta[:, None] * fitted * (1 - fitted), confidence)

    smooth = np.flatnonzero(~counts.is_p & ~counts.separated)
    lowest = logit.floor(counts[smooth], fitted[smooth, : counts[smooth].z.shape[1]], confidence)
    ends[:, smooth] = logit.pse_interval(counts[smooth], pse[smooth], lowest)
    steps = np.flatnonzero(~counts.is_p & counts.separated)
    pse[steps], beta[steps], ends[:, steps] = _steps(counts[steps], confidence)
    fitted[steps] = counts.share[steps]

    low, high = counts.low + counts.span * ends
    with np.errstate(divide="ignore"):
        width = LOGISTIC_WIDTH / abs(beta) * counts.span
    found = {"pse": counts.low + counts.span * pse, "pse_low": low, "pse_high": high}
    found |= {"slope": beta / counts.span / 4, "beta": beta / counts.span, "width": width}
    found |= {"slope_is_bound": counts.separated, "lapse": 0 * rows, "guess": 0 * rows}
    found = spread(found | {"deviance": counts.deviance(fitted)}, rows, len(every.z))

    status = every.status((found["pse"] - every.low) / every.span)
    error = (ends[1] - ends[0]) / 2 / ndtri((1 + confidence) / 2)
    plain = np.flatnonzero(np.isin(status[rows], ("ok", "falling")))
    status[rows[plain[_moved_by_lapses(counts[plain], line[:, plain], error[plain])]]] = "lapses"
    return finish(every, found, status)


def pses(every: Counts) -> np.ndarray:
    """The PSEs of `logistic` alone, without the cost of most of its intervals."""
    rows = np.flatnonzero(np.isin(every.shape(), WITH_PSE))
    counts, pse = every[rows], np.full(len(every.z), np.nan)
    pse[rows] = logit.pse_of(logit.newton(counts))
    steps = np.flatnonzero(~counts.is_p & counts.separated)
    pse[rows[steps]] = _steps(counts[steps], 0.95)[0]
    return np.where(np.isin(every.status(pse), WITH_PSE), every.low + every.span * pse, np.nan)


def _steps(counts: Counts, confidence: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The PSE, the least beta and the interval of steps, whose likelihood only rises as they steepen."""
    around = bracket(counts).clip(0, 1)
    mixed = (counts.n > 0) & (abs(counts.share - 0.5) < 0.5 - SATURATED)
    # An ever steeper curve passes through the mixed level, if there is one.
    limit = np.where(mixed.any(1), np.sum(counts.z * mixed, 1), around.mean(0))
    lowest = logit.floor(counts, counts.share, confidence)
    ends = np.array(logit.pse_interval(counts, limit, lowest))
    pse = (np.maximum(ends[0], around[0]) + np.minimum(ends[1], around[1])) / 2
    return pse, logit.least_beta(counts, lowest), ends


def _moved_by_lapses(counts: Counts, plain: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Whether a curve with lapses fits clearly better than the `plain` one, and puts the PSE elsewhere."""
    without = counts.deviance(logit.curve(counts, plain))
    least, moved = without.copy(), logit.pse_of(plain)
    # No asymptote lies far inside a network's own probabilities.
    room = np.array([np.where(counts.n > 0, share, 1).min(1) for share in (counts.share, 1 - counts.share)])
    room = np.where(counts.is_p, 2 * room, 1)
    for below, above in ((1, 1), (1, 0), (0, 1)):
        line = plain
        for lapse in LAPSES:
            ends = (below * lapse, above * lapse)
            line = logit.newton(counts, ends, line)
            deviance = counts.deviance(logit.curve(counts, line, ends))
            better = (deviance < least) & (ends[0] <= room[0]) & (ends[1] <= room[1])
            least[better], moved[better] = deviance[better], logit.pse_of(line, ends)[better]
    clear = np.where(counts.is_p, least < without / 2, without - least > CLEAR_LAPSES)
    least_shift = np.fmax(LEAST_SHIFT * error, LEAST_NETWORK_SHIFT * counts.is_p)
    return np.asarray(clear & (abs(moved - logit.pse_of(plain)) > least_shift))
