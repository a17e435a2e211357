"""A fitted population's mean PSE and slope, with their errors and what sways them."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from jastrow_fitters.groups import items, search
from jastrow_fitters.groups.cell import UNBOUNDED, Cell, Estimate, Influence
from jastrow_fitters.groups.population import (
    LOG_SLOPE,
    PSE,
    REPORTED,
    Local,
)
from jastrow_fitters.groups.rounds import Round, spreads_of

LOWER_SLOPE_ALLOWANCE = 1.12
"""Slopes are overestimated where people hardly vary or lapse, since those estimates can err only one way. Simulation
shows that the likelihood ratio's root is then too large by about this factor."""
SYSTEMATIC = 0.3
"""The share of an error's variance that may recur in every condition, as far as it comes from the curve's shape."""


def estimates(cell: Cell, last: Round, peak: Local, paths: list[search.Path], tails: np.ndarray) -> list[Estimate]:
    point, alone = peak.point[0], last.population.alone
    spreads = spreads_of(point) * (not alone)
    sway = items.sway(cell, last.shifts, last.residuals, spreads)
    covariance = search.inverse_information(peak, search.blocked(peak) & ~np.isin(np.arange(len(point)), REPORTED))[0]
    pulls = covariance @ peak.scores[0]
    slope = np.exp(point[LOG_SLOPE])
    by_pse = last.population.weights(point)[0]
    sds = [np.sqrt(by_pse @ (last.population.nodes.pse.values - point[PSE]) ** 2), spreads[1] * slope]
    found = []
    for i, (parameter, unit) in enumerate(zip(REPORTED, (1, slope), strict=True)):
        centred = pulls[parameter] - pulls[parameter].mean()
        people = Influence.of(cell.observers.ids, centred, sway.shares[i])
        # Where people scatter more than the model expects, its likelihood ratio overstates the evidence.
        scatter = np.sqrt(max(1, centred @ centred / covariance[parameter, parameter]))
        errors = _errors(paths[2 * i : 2 * i + 2], parameter == LOG_SLOPE, people.dof, scatter, tails)
        people, by_items, noise = (each.scaled(unit) for each in (people, sway.items[i], sway.noise[i]))
        value = slope if parameter == LOG_SLOPE else point[PSE]
        estimate = Estimate(value, errors, people, by_items, noise, sd_people=np.nan if alone else sds[i])
        given_the_others = 1 / max(-peak.hessian[0, parameter, parameter], 1e-12)
        from_shape = 1 if parameter == LOG_SLOPE else max(1 - given_the_others / covariance[PSE, PSE], 0)
        found.append(replace(estimate, systematic=SYSTEMATIC * from_shape))
    if len(cell.items) > 1:
        found[0].sd_items = np.sqrt(last.shifts.variance)
    return found


def _errors(paths: list[search.Path], is_slope: bool, dof: float, scatter: float, tails: np.ndarray) -> np.ndarray:
    """(side, tail): the distance to each end of the profile interval, over the quantile of t.

    The likelihood ratio is judged as in Student's test, which it equals where each person's value is known exactly.
    """
    finite = np.isfinite(dof)
    quantiles = -stdtrit(dof, tails) if finite else -ndtri(tails)
    usual = scatter * (np.sqrt((dof + 1) * np.log1p(quantiles**2 / dof)) if finite else quantiles)
    errors = []
    for path, allowance in zip(paths, (LOWER_SLOPE_ALLOWANCE if is_slope else 1, 1), strict=True):
        needed = allowance * usual
        values = np.array(path.values)
        roots = np.maximum.accumulate(path.roots)
        ends = np.interp(needed, roots, values)
        distances = abs(np.exp(ends) - np.exp(values[0])) if is_slope else abs(ends - values[0])
        beyond = needed > roots[-1]
        if path.is_open:
            errors.append(np.where(beyond, UNBOUNDED, distances / quantiles))
        else:
            # Further out than the path goes, the error stays as it was at the path's end.
            last = np.interp(roots[-1], needed, quantiles)
            errors.append(distances / np.where(beyond, last, quantiles))
    if is_slope:
        # If the curves may be flat, they may as well fall, by as much as they may rise.
        slope = np.exp(paths[0].values[0])
        errors[0] = np.where(errors[0] >= UNBOUNDED, errors[1] + 2 * slope / quantiles, errors[0])
    return np.array(errors)
