"""What both estimators share. Each gives the same arrays, one value for each curve, in the units of x."""

import numpy as np
from scipy.special import chdtrc, stdtrit

from jastrow_fitters.curves.counts import WITH_PSE, Counts

Estimates = dict[str, np.ndarray]
LOGISTIC_WIDTH = 2 * np.log(19)


def spread(found: Estimates, rows: np.ndarray, curves: int) -> Estimates:
    """From the fitted `rows` to all curves, with NaN for the others."""
    every = {name: np.full(curves, np.nan) for name in found}
    for name, values in found.items():
        every[name][rows] = values
    return every


def finish(counts: Counts, found: Estimates, status: np.ndarray, midpoint: np.ndarray | float = 0.5) -> Estimates:
    """Blank every number that a curve's status does not support."""
    result = {name: np.where(np.isin(status, WITH_PSE), values, np.nan) for name, values in found.items()}
    result["slope_is_bound"] = result["slope_is_bound"] == 1
    # The chi-square approximation needs real counts, and several trials at each level.
    testable = ~counts.is_p & (counts.levels > 2) & (counts.n.sum(1) >= 5 * counts.levels)
    result["deviance_p"] = np.where(testable, chdtrc((counts.levels - 2).clip(1), result["deviance"]), np.nan)
    stays = np.where(status == "never-crosses", np.where(counts.mean > midpoint, "above", "below"), "")
    return result | {"n": counts.n.sum(1).astype(int), "status": status, "stays": stays.astype(object)}


def bracket(counts: Counts, margin: np.ndarray | float = 0, midpoint: np.ndarray | float = 0.5) -> np.ndarray:
    """(2, curve): the last level before the midpoint and the first after it, each by more than `margin`."""
    above = (counts.share - np.asarray(midpoint)[..., None]) * np.sign(counts.trend)[:, None]
    before = np.where((counts.n > 0) & (above < -margin), counts.z, -np.inf).max(1)
    after = np.where((counts.n > 0) & (above > margin), counts.z, np.inf).min(1)
    return np.array([before, after])


def network_interval(
    counts: Counts,
    pse: np.ndarray,
    fitted: np.ndarray,
    gradient: np.ndarray,
    confidence: float,
    midpoint: np.ndarray | float = 0.5,
) -> np.ndarray:
    """(2, curve): the ends for a PSE fitted to probabilities, given the curve's value and gradient at each level.

    Only the scatter of the images at a level counts, never the curve's misfit. So one image a level gives no interval,
    except for a step, whose PSE may lie anywhere between two levels.
    """
    variance = (counts.squares / counts.n.clip(1) - counts.share**2).clip(0) / (counts.n - 1).clip(1)
    each = counts.n.sum(1) / counts.levels
    margin = np.sqrt(variance) * stdtrit((each - 1).clip(1), (1 + confidence) / 2)[:, None]

    # The PSE is, locally, a weighted sum of the levels' means.
    gain = counts.n * gradient / np.maximum(fitted * (1 - fitted), 1e-300)
    weight, distance = gain * gradient + 1e-300, counts.z - pse[:, None]
    centre = np.average(distance, 1, weight)[:, None]
    moment = np.sum(weight * (distance - centre) ** 2, 1, keepdims=True) + 1e-300
    leverage = gain * (1 / weight.sum(1, keepdims=True) - centre * (distance - centre) / moment)
    # A level's images are usually the same items at every level, so their errors add up in full.
    reach = np.sum(abs(leverage) * margin, 1)
    reach[reach < 1e-6] = np.nan
    return np.where(counts.separated, bracket(counts, margin, midpoint), [pse - reach, pse + reach])
