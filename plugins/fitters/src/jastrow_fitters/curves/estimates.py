"""The two estimators. Each gives the same arrays, one value for each curve, in the units of x."""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, expit

from jastrow import JastrowError
from jastrow_fitters.curves import logit
from jastrow_fitters.curves.counts import WITH_PSE, Counts
from jastrow_fitters.curves.grid import integrate
from jastrow_fitters.curves.mode import modes
from jastrow_fitters.curves.model import ETA, GUESS, NAMES, PSE, SIGMOIDS, WIDTH, Model

if TYPE_CHECKING:
    from jastrow_fitters.curves.fitters import Bayes

Estimates = dict[str, np.ndarray]
LOGISTIC_WIDTH = 2 * np.log(19)
MOST_LEVELS = 5000


def _glm(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    found = np.empty((len(counts.z), 2))
    with warnings.catch_warnings():
        # It takes any exact fit for separation, which has been ruled out.
        warnings.simplefilter("ignore")
        for i, (z, share, n, levels) in enumerate(zip(counts.z, counts.share, counts.n, counts.levels, strict=True)):
            design = np.column_stack([np.ones(levels), z[:levels]])
            found[i] = GLM(share[:levels], design, Binomial(), var_weights=n[:levels]).fit(tol=1e-12).params
    return -found[:, 0] / found[:, 1], found[:, 1]


def logistic(every: Counts, confidence: float) -> Estimates:
    rows = np.flatnonzero(np.isin(every.shape(), WITH_PSE))
    counts = every[rows]
    step, pse, beta = counts.separated, logit.crossing(counts), np.full(len(rows), np.nan)
    pse[~step], beta[~step] = _glm(counts[np.flatnonzero(~step)])
    lowest = logit.floor(counts, pse, beta, confidence)
    fitted = np.where(step[:, None], counts.share, expit(np.nan_to_num(beta)[:, None] * (counts.z - pse[:, None])))
    beta[step] = logit.least_beta(counts[np.flatnonzero(step)], lowest[step])
    low, high = logit.pse_interval(counts, pse, lowest)
    with np.errstate(divide="ignore"):
        width = LOGISTIC_WIDTH / abs(beta) * counts.span
    found = {name: counts.low + counts.span * z for name, z in {"pse": pse, "pse_low": low, "pse_high": high}.items()}
    found |= {"slope": beta / counts.span / 4, "beta": beta / counts.span, "width": width, "slope_is_bound": step}
    found |= {"lapse": np.zeros(len(rows)), "guess": np.zeros(len(rows)), "deviance": counts.deviance(fitted)}
    return _finish(every, rows, found, pse)


def quick_logistic(every: Counts) -> Estimates:
    """The PSE of `logistic`, and Firth's slope, which is finite for a step too. For resampling."""
    rows = np.flatnonzero(np.isin(every.shape(), WITH_PSE))
    counts = every[rows]
    pse = np.where(counts.separated, logit.crossing(counts), logit.newton(counts)[0])
    slope = logit.newton(counts, firth=True)[1] / counts.span / 4
    return _finish(
        every, rows, {"pse": counts.low + counts.span * pse, "slope": slope, "slope_is_bound": counts.separated}, pse
    )


def bayes(every: Counts, options: "Bayes") -> Estimates:
    rows = np.flatnonzero(np.isin(every.shape(options.midpoint()), WITH_PSE))
    found = posterior(every[rows], options, every.trend[rows] < 0) if len(rows) else defaultdict(lambda: np.zeros(0))
    pse = (found["pse"] - every.low[rows]) / every.span[rows]
    names = "pse pse_low pse_high slope beta width width_low width_high slope_is_bound lapse guess eta deviance"
    return _finish(every, rows, {name: found[name] for name in names.split()}, pse, options.midpoint())


def posterior(counts: Counts, options: "Bayes", falling: np.ndarray) -> Estimates:
    """Modes and credible intervals of curves with two levels or more, whatever their shape."""
    if counts.levels.max() > MOST_LEVELS:
        raise JastrowError(
            f"A curve has {counts.levels.max():,} levels, over the limit of {MOST_LEVELS:,}. Round them."
        )
    fixed = dict(options.fixed)
    if logarithmic := options.sigmoid == "weibull":
        if counts.low.min() <= 0 or fixed.get("pse", 1) <= 0:
            raise JastrowError(
                "A Weibull curve needs levels above 0. Leave the others out with `where`, or choose another sigmoid."
            )
        counts = replace(counts, x=np.log(np.where(counts.n > 0, counts.x, 1)))
        fixed |= {"pse": np.log(fixed["pse"])} if "pse" in fixed else {}
    if options.design != "yes-no":
        fixed["guess"] = 1 / options.alternatives if options.alternatives else 0
    held = np.tile([fixed.get(name, np.nan) for name in NAMES], (len(counts.z), 1))
    held[:, WIDTH], held[:, PSE] = held[:, WIDTH] / counts.span, (held[:, PSE] - counts.low) / counts.span
    held[counts.is_p, ETA] = 0
    gaps = np.where(counts.n[:, 1:] > 0, np.diff(counts.z), 1).min(1)
    model = Model(options.sigmoid, options.design == "equal-asymptotes", held, gaps, falling)

    integral = integrate(model, counts, options.confidence)
    values = model.values(list(modes(model, counts, integral).T[..., None]))
    ends = model.values([integral.ends[..., i] for i in range(5)])
    found = {name: value[:, 0].round(10) for name, value in zip(NAMES, values, strict=True)}
    found["deviance"] = counts.deviance(model.curve(values, counts.z))
    # Below twice the gap between levels, the prior alone keeps the width from shrinking to nothing.
    found["slope_is_bound"] = np.isnan(held[:, WIDTH]) & ((found["width"] < 2 * gaps) | counts.separated)
    for name, column in (("pse", PSE), ("width", WIDTH)):
        for suffix, z in (("", found[name]), ("_low", ends[column][:, 0]), ("_high", ends[column][:, 1])):
            value = z * counts.span + (counts.low if column == PSE else 0)
            found[name + suffix] = np.exp(value) if logarithmic and column == PSE else value
    steepness = np.diff(SIGMOIDS[options.sigmoid](np.array([-1e-6, 1e-6])))[0] / 2e-6
    unit_slope = np.where(falling, -1, 1) * steepness / found["width"] / (found["pse"] if logarithmic else 1)
    return found | {"beta": 4 * unit_slope, "slope": unit_slope * (1 - found["lapse"] - values[GUESS][:, 0])}


def _finish(counts: Counts, rows: np.ndarray, found: Estimates, pse: np.ndarray, midpoint: float = 0.5) -> Estimates:
    """Spread the fitted `rows` over all curves, and blank every number that a curve's status does not support."""

    def spread(values: np.ndarray) -> np.ndarray:
        full = np.full(len(counts.z), np.nan)
        full[rows] = values
        return full

    status = counts.status(spread(pse), midpoint)
    result = {name: np.where(np.isin(status, WITH_PSE), spread(values), np.nan) for name, values in found.items()}
    result["slope_is_bound"] = result["slope_is_bound"] == 1
    if "deviance" in result:
        # The chi-square approximation needs real counts, and several trials at each level.
        testable = ~counts.is_p & (counts.levels > 2) & (counts.n.sum(1) >= 5 * counts.levels)
        result["deviance_p"] = np.where(testable, chdtrc((counts.levels - 2).clip(1), result["deviance"]), np.nan)
    stays = np.where(status == "never-crosses", np.where(counts.mean > midpoint, "above", "below"), "")
    return result | {"n": counts.n.sum(1).astype(int), "status": status, "stays": stays.astype(object)}
