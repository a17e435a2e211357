"""The estimates of `bayes`: posterior modes and credible intervals, or for a network the likeliest curve."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import bdtrc

from jastrow import JastrowError
from jastrow_fitters.curves import logit
from jastrow_fitters.curves.counts import WITH_PSE, Counts, LogCounts
from jastrow_fitters.curves.estimates import LOGISTIC_WIDTH, Estimates, finish, network_interval, spread
from jastrow_fitters.curves.grid import integrate
from jastrow_fitters.curves.mode import climb, modes
from jastrow_fitters.curves.model import ETA, GUESS, LAPSE, NAMES, PSE, SIGMOIDS, WIDTH, Model

MOST_LEVELS = 5000
COLUMNS = "pse pse_low pse_high slope beta width width_low width_high slope_is_bound lapse guess eta deviance".split()
NETWORK_WEIGHT = 1e6
"""A probability counts as this many trials, which leaves the priors no say but for their limits."""
NETWORK_SHARPNESS = 50
"""A network's curve may be this many times as narrow as the gap between levels."""


@dataclass(frozen=True)
class Form:
    """The options of `bayes` that have these names."""

    design: str = "equal-asymptotes"
    alternatives: int | None = None
    sigmoid: str = "logistic"
    fixed: dict[str, float] = field(default_factory=dict)
    confidence: float = 0.95


def bayes(every: Counts, options: Form) -> Estimates:
    if options.sigmoid == "weibull" and (every.x.min() < 0 or options.fixed.get("pse", 1) <= 0):
        raise JastrowError("A Weibull curve needs levels of 0 or more. Shift the levels, or choose another sigmoid.")
    usable = (every.n > 0) & ((every.x > 0) | (options.sigmoid != "weibull"))
    can_fit = usable.sum(1) > 1
    tied = options.design == "equal-asymptotes"
    # Unequal asymptotes decide where the midpoint lies, so only a fit can tell whether such a curve crosses it.
    rows = np.flatnonzero(can_fit & (np.isin(every.shape(), WITH_PSE) | (not tied)))
    # Accuracy is taken to rise with the level unless it clearly falls.
    falling = (every.trend < 0) & (every.has_trend | (options.design != "forced-choice"))
    found = spread(posterior(every[rows], options, falling[rows]), rows, len(every.z))

    midpoint = np.nan_to_num((1 + found["guess"] - found["lapse"]) / 2, nan=0.5).round(12)
    status = every.status((found["pse"] - every.low) / every.span, midpoint)
    status[~can_fit & (every.levels > 1)] = "one-level"
    if options.alternatives:
        status[(status == "shallow") & _is_located(every, found, 1 / options.alternatives)] = "ok"
    return finish(every, found, status, midpoint)


def _is_located(counts: Counts, found: Estimates, chance: float) -> np.ndarray:
    """A staircase holds accuracy nearly constant, so it shows little trend even where it finds the threshold."""
    above_chance = bdtrc(counts.k.sum(1).round() - 1, counts.n.sum(1).astype(int), chance) < 0.025
    return np.asarray(above_chance & (found["pse_high"] - found["pse_low"] < counts.span))


def posterior(counts: Counts, options: Form, falling: np.ndarray) -> Estimates:
    """The estimates of curves with two levels or more, whatever their shape."""
    if counts.levels.max(initial=0) > MOST_LEVELS:
        raise JastrowError(
            f"A curve has {counts.levels.max():,} levels, over the limit of {MOST_LEVELS:,}. Round them."
        )
    found = {name: np.full(len(counts.z), np.nan) for name in COLUMNS}
    for rows in (np.flatnonzero(counts.is_p), np.flatnonzero(~counts.is_p)):
        if len(rows):
            for name, values in _estimates(counts[rows], options, falling[rows]).items():
                found[name][rows] = values
    return found


def _estimates(linear: Counts, options: Form, falling: np.ndarray) -> Estimates:
    """Of curves that all hold counts, or all probabilities."""
    logarithmic = options.sigmoid == "weibull"
    counts = LogCounts(linear.x, linear.k, linear.n, linear.squares, linear.is_p) if logarithmic else linear
    model = _model(counts, options, falling)
    fit = _likeliest if counts.is_p[0] else _most_probable
    values, ends = fit(model, counts, options.confidence)

    found = {name: value[:, 0].round(10) for name, value in zip(NAMES, values, strict=True)}
    found["deviance"] = counts.deviance(model.curve(values, counts.z))
    # Below twice the gap between levels, the prior alone keeps the width from shrinking to nothing.
    found["slope_is_bound"] = np.isnan(model.fixed[:, WIDTH]) & ((found["width"] < 2 * model.gap) | counts.separated)
    for name, column in (("pse", PSE), ("width", WIDTH)):
        for suffix, z in (("", found[name]), ("_low", ends[column][:, 0]), ("_high", ends[column][:, 1])):
            value = z * counts.span + (counts.low if column == PSE else 0)
            found[name + suffix] = np.exp(value) if logarithmic and column == PSE else value
    steepness = np.diff(SIGMOIDS[options.sigmoid](np.array([-1e-6, 1e-6])))[0] / 2e-6
    unit_slope = np.where(falling, -1, 1) * steepness / found["width"] / (found["pse"] if logarithmic else 1)
    return found | {"beta": 4 * unit_slope, "slope": unit_slope * (1 - found["lapse"] - found["guess"])}


def _model(counts: Counts, options: Form, falling: np.ndarray) -> Model:
    fixed = dict(options.fixed)
    if options.sigmoid == "weibull" and "pse" in fixed:
        fixed["pse"] = np.log(fixed["pse"])
    if options.design != "yes-no":
        fixed["guess"] = 1 / options.alternatives if options.alternatives else 0
    held = np.tile([fixed.get(name, np.nan) for name in NAMES], (len(counts.z), 1))
    held[:, WIDTH], held[:, PSE] = held[:, WIDTH] / counts.span, (held[:, PSE] - counts.low) / counts.span
    held[counts.is_p, ETA] = 0
    gaps = np.where(counts.n[:, 1:] > 0, np.diff(counts.z), 1).min(1)
    gaps[counts.is_p] /= NETWORK_SHARPNESS
    return Model(options.sigmoid, options.design == "equal-asymptotes", held, gaps, falling)


def _most_probable(model: Model, counts: Counts, confidence: float) -> tuple[list[np.ndarray], dict[int, np.ndarray]]:
    """Each parameter's (curve, 1) mode, and the (curve, 2) intervals of the PSE and the width."""
    integral = integrate(model, counts, confidence)
    values = model.values(list(modes(model, counts, integral).T[..., None]))
    ends = model.values([integral.ends[..., i] for i in range(len(NAMES))])
    return values, {PSE: ends[PSE], WIDTH: ends[WIDTH]}


def _likeliest(model: Model, counts: Counts, confidence: float) -> tuple[list[np.ndarray], dict[int, np.ndarray]]:
    """The same for probabilities, which are no counts. The climb starts from their logistic curve."""
    lower = np.nan_to_num(model.fixed[:, GUESS, None])
    risen = ((counts.share - lower) / (1 - lower)).clip(0, 1)
    # Blanks lie too far off for that.
    line = logit.newton(replace(counts, k=risen * counts.n, n=counts.n * (counts.z >= 0)))
    pse = np.nan_to_num(logit.pse_of(line), nan=0.5).clip(-0.3, 1.3)
    width = (LOGISTIC_WIDTH / abs(line[1]).clip(1e-3)).clip(2 * model.gap, 2.5)
    weighty = replace(counts, k=counts.k * NETWORK_WEIGHT, n=counts.n * NETWORK_WEIGHT)
    free = np.isnan(model.fixed[0])
    found, heights = zip(
        *(climb(model, weighty, model.coordinates(pse, width, lapse), free) for lapse in (0, 0.03)), strict=True
    )
    values = model.values(list(np.where((heights[1] > heights[0])[:, None], found[1], found[0]).T[..., None]))

    step = 1e-4 * values[WIDTH]
    gradient = (model.curve(values, counts.z + step) - model.curve(values, counts.z - step)) / (2 * step)
    midpoint = (1 + values[GUESS] - values[LAPSE])[:, 0] / 2
    ends = network_interval(counts, values[PSE][:, 0], model.curve(values, counts.z), gradient, confidence, midpoint)
    return values, {PSE: ends.T, WIDTH: np.full(ends.T.shape, np.nan)}
