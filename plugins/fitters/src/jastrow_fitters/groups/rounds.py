"""Fits a cell's population, its items' shifts and the forms of its lapses and slopes, each in turn."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from jastrow_fitters.groups import items, search
from jastrow_fitters.groups.cell import Cell
from jastrow_fitters.groups.items import Residuals, Shifts
from jastrow_fitters.groups.likelihood import Likelihood
from jastrow_fitters.groups.nodes import Nodes
from jastrow_fitters.groups.population import (
    LOG_SD,
    LOG_SLOPE,
    PSE,
    REPORTED,
    ROOT_LAPSE,
    SLOPE_VARIANCE,
    START,
    STRAYS,
    Population,
)

CLEAR_SKEW, CLEAR_TILT = 0.5, 2.5
"""The gains in log likelihood that bring in skewed slopes, and lapses that favour one answer."""
STEEPEST = 12
"""In logits between two levels. Along a steeper curve, the items' shifts would shrink to nothing as it steepened."""
MOST_ROUNDS = 8
SETTLED = 0.08
"""In logits: a change of the items' shifts that no longer matters."""


@dataclass
class Round:
    """The population's fit for given nodes and shifts."""

    cell: Cell
    population: Population
    point: np.ndarray
    height: float
    shifts: Shifts
    residuals: Residuals
    evidence: np.ndarray
    """(person,): the log likelihood of following the group."""
    resolution: float
    """The typical SD of a person's PSE, given their answers."""
    is_capped: bool
    """The slope was held at `STEEPEST`."""


def with_likelier_lapses(last: Round) -> Round:
    """Lapses fall equally on both answers, unless they clearly favour one."""
    cell, nodes, shifts = last.cell, last.population.nodes, last.shifts

    def with_share(below: float) -> Likelihood:
        return Likelihood(cell, replace(nodes, below=below), (cell.z - shifts.of_row)[None], shifts.doubt)

    def height(likelihood: Likelihood) -> float:
        population = replace(last.population, nodes=likelihood.nodes, table=likelihood.table())
        start = last.point.copy()
        start[ROOT_LAPSE] = max(start[ROOT_LAPSE], START[ROOT_LAPSE])
        return float(search.climb(population, start[None], False, 0.05).value[0])

    shares = [0, 0.5, 1]
    heights = [height(with_share(0)), last.height, height(with_share(1))]
    curvature, tilt, _ = np.polyfit(shares, heights, 2)
    if curvature < 0 and 0 < (top := -tilt / (2 * curvature)) < 1 and -curvature * (top - 0.5) ** 2 > CLEAR_TILT / 2:
        shares.append(top)
        heights.append(height(with_share(top)))
    if max(heights) < last.height + CLEAR_TILT:
        return last
    return settle(fit_round(with_share(shares[np.argmax(heights)]), last.population.stray, shifts, None))


def with_likelier_slopes(population: Population, point: np.ndarray) -> tuple[Population, np.ndarray]:
    """Slopes are normal, as in the usual mixed model, unless a skewed distribution fits them clearly better."""
    skewed = replace(population, skewed=True)
    normal_peak, skewed_peak = (search.climb(each, point[None], False, 0.01) for each in (population, skewed))
    if skewed_peak.value[0] > normal_peak.value[0] + CLEAR_SKEW:
        return skewed, skewed_peak.point
    return population, normal_peak.point


def settle(last: Round) -> Round:
    """Fits the population and the items' shifts in turn, each time on nodes that suit the last fit."""
    cell, stray = last.cell, last.population.stray
    for number in range(MOST_ROUNDS):
        before = last.point
        shifts = items.update(cell, last.shifts, last.residuals)
        slope = np.exp(before[LOG_SLOPE])
        moved = 4 * slope * np.sqrt(np.mean((shifts.of_row - last.shifts.of_row) ** 2))
        nodes = last.population.nodes
        if number and moved < SETTLED and _resolves(nodes, before):
            break
        nodes = nodes.closer(before[PSE], slope, spreads_of(before), last.resolution)
        last = fit_round(Likelihood(cell, nodes, (cell.z - shifts.of_row)[None], shifts.doubt), stray, shifts, before)
    return last


def gap_at(cell: Cell, place: float) -> float:
    levels = np.unique(cell.z)
    return float(np.interp(place, levels, np.gradient(levels)))


def spreads_of(point: np.ndarray) -> np.ndarray:
    """The SD of people's PSEs, and that of their slopes over the mean."""
    return np.array([np.exp(point[LOG_SD]), np.sqrt(point[SLOPE_VARIANCE])])


def _resolves(nodes: Nodes, point: np.ndarray) -> bool:
    """Whether the nodes are still dense where the population has ended up."""
    logits = 4 * np.exp(point[LOG_SLOPE]) * nodes.pse.step_at(point[PSE])
    return bool(logits < 0.7 and nodes.log_slope.step_at(point[LOG_SLOPE]) < 1.7 * nodes.log_slope.step)


def fit_round(likelihood: Likelihood, stray: np.ndarray, shifts: Shifts, start: np.ndarray | None) -> Round:
    cell, nodes = likelihood.cell, likelihood.nodes
    population = Population(nodes, likelihood.table(), stray, alone=len(cell.observers) == 1)
    start = population.survey() if start is None else start
    peak = search.climb(population, start[None], False, 0.01)
    steepest = np.log(STEEPEST / 4 / gap_at(cell, peak.point[0, PSE]))
    if is_capped := len(cell.items) > 1 and peak.point[0, LOG_SLOPE] > steepest:
        is_slope = np.arange(len(start)) == LOG_SLOPE
        peak = search.climb(population, np.where(is_slope, steepest, peak.point), is_slope, 0.01)
    point = peak.point[0]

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
    resolution = float(np.sqrt(np.median(variances)))
    return Round(cell, population, point, peak.value[0], shifts, residuals, evidence, resolution, is_capped)
