"""Fits one cell of counted answers: people who vary in PSE, slope and lapse rate, on items that vary in PSE."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, logsumexp, ndtri, stdtrit

from jastrow_fitters.groups import items, search
from jastrow_fitters.groups.cell import UNBOUNDED, Cell, CellFit, Estimate, Influence
from jastrow_fitters.groups.items import Residuals, Shifts
from jastrow_fitters.groups.likelihood import Likelihood, straying
from jastrow_fitters.groups.nodes import Nodes
from jastrow_fitters.groups.population import (
    LOG_SD,
    LOG_SLOPE,
    PSE,
    REPORTED,
    SLOPE_VARIANCE,
    STRAYS,
    Local,
    Population,
)

STRETCHES = np.array([0.35, 0.65, 1, 1.45, 2.1])
"""The factors on the items' shifts over which the likelihood is summed."""
LOWER_SLOPE_ALLOWANCE = 1.12
"""Slopes are overestimated where people hardly vary or lapse, since those estimates can err only one way. Simulation
shows that the likelihood ratio's root is then too large by about this factor."""
SYSTEMATIC = 0.3
"""The share of an error's variance that may recur in every condition, as far as it comes from the curve's shape."""
CLEAR_SKEW = 0.5
"""In log likelihood."""
MOST_ROUNDS = 8
SETTLED = 0.08
"""In logits: a change of the items' shifts that no longer matters."""


@dataclass
class Round:
    """The population's fit for given nodes and shifts."""

    population: Population
    point: np.ndarray
    shifts: Shifts
    residuals: Residuals
    evidence: np.ndarray
    """(person,): the log likelihood of following the group."""
    resolution: float
    """The typical SD of a person's PSE, given their answers."""


def fit(cell: Cell, lapse: float | None, tails: np.ndarray) -> CellFit:
    """`lapse` holds everybody's lapse rate. At 0, nobody may guess or have the keys reversed either."""
    coarse = Likelihood(cell, Nodes.coarse(lapse), cell.z[None])
    strays = straying(coarse)
    can_stray = lapse != 0 and len(cell.observers) > 1
    stray = logsumexp(strays, 0, b=0.5) if can_stray else np.full(len(cell.observers), -np.inf)
    last = _settle(coarse, stray)

    population, start = _with_likelier_slopes(last.population, last.point)
    if last.shifts.variance:
        # Shifts that were simply held could pin a slope that the levels leave open, so their scale is left free.
        levels = cell.z - STRETCHES[:, None] * last.shifts.of_row
        population = replace(population, table=Likelihood(cell, population.nodes, levels, last.shifts.doubt).table())
    peak = search.climb(population, start, False, 1e-4)
    peak, paths = search.profiles(population, peak)

    pse, slope = _estimates(cell, last, peak, paths, tails)
    lapses = population.weights(peak.point[0])[2] @ population.nodes.root_lapse.values**2
    guessing, reversed_keys = (dict(zip(cell.observers.ids, each - last.evidence, strict=True)) for each in strays)
    left_out = int(np.sum(stray + logit(last.point[STRAYS]) > last.evidence))
    return CellFit(pse, slope, float(lapses), guessing, reversed_keys, left_out)


def _with_likelier_slopes(population: Population, point: np.ndarray) -> tuple[Population, np.ndarray]:
    """Slopes are normal, as in the usual mixed model, unless a skewed distribution fits them clearly better."""
    skewed = replace(population, skewed=True)
    normal_peak, skewed_peak = (search.climb(each, point[None], False, 0.01) for each in (population, skewed))
    if skewed_peak.value[0] > normal_peak.value[0] + CLEAR_SKEW:
        return skewed, skewed_peak.point
    return population, normal_peak.point


def _settle(coarse: Likelihood, stray: np.ndarray) -> Round:
    """Fits the population and the items' shifts in turn, each time on nodes that suit the last fit."""
    cell = coarse.cell
    last = _round(coarse, stray, Shifts(np.zeros(len(cell.z))), None)
    for number in range(MOST_ROUNDS):
        before = last.point
        shifts = items.update(cell, last.shifts, last.residuals)
        slope = np.exp(before[LOG_SLOPE])
        moved = 4 * slope * np.sqrt(np.mean((shifts.of_row - last.shifts.of_row) ** 2))
        nodes = last.population.nodes
        if number and moved < SETTLED and _resolves(nodes, before):
            break
        nodes = nodes.closer(before[PSE], slope, _spreads(before), last.resolution)
        last = _round(Likelihood(cell, nodes, (cell.z - shifts.of_row)[None], shifts.doubt), stray, shifts, before)
    return last


def _spreads(point: np.ndarray) -> np.ndarray:
    """The SD of people's PSEs, and that of their slopes over the mean."""
    return np.array([np.exp(point[LOG_SD]), np.sqrt(point[SLOPE_VARIANCE])])


def _resolves(nodes: Nodes, point: np.ndarray) -> bool:
    """Whether the nodes are still dense where the population has ended up."""
    logits = 4 * np.exp(point[LOG_SLOPE]) * nodes.pse.step_at(point[PSE])
    return bool(logits < 0.7 and nodes.log_slope.step_at(point[LOG_SLOPE]) < 1.7 * nodes.log_slope.step)


def _round(likelihood: Likelihood, stray: np.ndarray, shifts: Shifts, start: np.ndarray | None) -> Round:
    cell, nodes = likelihood.cell, likelihood.nodes
    population = Population(nodes, likelihood.table(), stray, alone=len(cell.observers) == 1)
    start = population.survey() if start is None else start
    point = search.climb(population, start[None], False, 0.01).point[0]

    posterior, evidence = population.posterior(point)
    following = expit(evidence - stray - logit(point[STRAYS]))[cell.observers.of_row]
    score, information = likelihood.scores(posterior.reshape(-1, len(evidence)))
    by_pse_and_slope = posterior.sum(2)
    by_pse, by_slope = by_pse_and_slope.sum(1), by_pse_and_slope.sum(0)
    pses = nodes.pse.values @ by_pse
    variances = np.sum((nodes.pse.values[:, None] - pses) ** 2 * by_pse, 0)
    departure = np.column_stack([pses, nodes.log_slope.values @ by_slope]) - point[REPORTED]
    distance = cell.z - shifts.of_row - pses[cell.observers.of_row]
    residuals = Residuals(following * score, following * information, distance, departure)
    return Round(population, point, shifts, residuals, evidence, float(np.sqrt(np.median(variances))))


def _estimates(cell: Cell, last: Round, peak: Local, paths: list[search.Path], tails: np.ndarray) -> list[Estimate]:
    point, alone = peak.point[0], last.population.alone
    spreads = _spreads(point) * (not alone)
    sway = items.sway(cell, last.shifts, last.residuals, spreads)
    covariance = search.inverse_information(peak, search.blocked(peak) & ~np.isin(np.arange(len(point)), REPORTED))[0]
    pulls = covariance @ peak.scores[0]
    slope = np.exp(point[LOG_SLOPE])
    by_pse = last.population.weights(point)[0]
    sds = [np.sqrt(by_pse @ (last.population.nodes.pse.values - point[PSE]) ** 2), spreads[1] * slope]
    estimates = []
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
        estimates.append(replace(estimate, systematic=SYSTEMATIC * from_shape))
    if len(cell.items) > 1:
        estimates[0].sd_items = np.sqrt(last.shifts.variance)
    return estimates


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
