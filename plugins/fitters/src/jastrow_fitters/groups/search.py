"""Finds a population's likeliest parameters, and follows the profile likelihood out from them."""

from dataclasses import dataclass, field

import numpy as np

from jastrow_fitters.groups.population import LOG_SD, LOG_SLOPE, PSE, REPORTED, Local, Population

LOWEST = np.array([-1.5, -9, np.log(0.01), 0, -0.05, 0, 0.001])
HIGHEST = np.array([2.5, 0.7, np.log(1000), 1.5, 0.5, 0.1, 0.6])
"""The parameters' bounds. An interval that reaches one is unbounded."""
STRIDES = np.array([np.nan, 1, 0.7, 0.25, 0.1, 0.015, 0.15])
"""How far a parameter may move in one step. The PSE's depends on the population."""
LAST_ROOT = 4.0
ROOT_STEP = 1.0
"""A profile is followed in such steps of the root of the likelihood ratio statistic, up to the last."""
LEAST_CURVATURE = 0.02


def _strides(points: np.ndarray) -> np.ndarray:
    strides = np.tile(STRIDES, (len(points), 1))
    strides[:, PSE] = (np.exp(points[:, LOG_SD]) + 0.25 * np.exp(-points[:, LOG_SLOPE])).clip(0.003, 0.5)
    return strides


def inverse_information(local: Local, held: np.ndarray) -> np.ndarray:
    """(point, parameter, parameter), among those not held. It is positive even where the surface is not concave."""
    strides = _strides(local.point) * ~held
    outer = strides[:, :, None] * strides[:, None]
    curvatures, directions = np.linalg.eigh(-local.hessian * outer)
    inverses = 1 / np.maximum(abs(curvatures), LEAST_CURVATURE)
    return np.asarray((directions * inverses[:, None]) @ directions.swapaxes(1, 2) * outer)


def blocked(local: Local) -> np.ndarray:
    """(point, parameter): it presses against its bound."""
    return np.asarray(np.where(local.gradient < 0, local.point <= LOWEST, local.point >= HIGHEST))


def climb(population: Population, points: np.ndarray, held: np.ndarray | bool, tolerance: float) -> Local:
    """Newton's method within a trust region, until less than `tolerance` is left to gain in log likelihood."""
    best = population.at(points.clip(LOWEST, HIGHEST))
    radius = np.ones(len(points))
    for _ in range(60):
        step = np.einsum("pij,pj->pi", inverse_information(best, held | blocked(best)), best.gradient)
        gain = np.sum(step * best.gradient, 1) / 2
        rows = np.flatnonzero((gain > tolerance) & (radius > 1e-3))
        if not len(rows):
            break
        length = abs(step / _strides(best.point)).max(1)[rows]
        taken = np.minimum(length, radius[rows])
        tried = population.at((best.point[rows] + step[rows] * (taken / length)[:, None]).clip(LOWEST, HIGHEST))
        better = tried.value > best.value[rows]
        best[rows[better]] = tried[better]
        radius[rows] = np.where(better, np.minimum(2 * radius[rows], 1.5), taken / 3)
    return best


@dataclass
class Path:
    """One side of one parameter's profile."""

    values: list[float]
    roots: list[float] = field(default_factory=lambda: [0.0])
    """The root of the likelihood ratio statistic at each value."""

    @property
    def is_open(self) -> bool:
        """The likelihood levelled off, so larger roots are never reached."""
        return self.roots[-1] < LAST_ROOT


def profiles(population: Population, peak: Local) -> tuple[Local, list[Path]]:
    """The PSE's paths down and up, then the log slope's. If one passes a higher peak, they start again from there."""
    for _ in range(3):
        highest, paths = _march(population, peak)
        if highest.value[0] < peak.value[0] + 0.1:
            return peak, paths
        peak = climb(population, highest.point, False, 1e-4)
    return peak, _march(population, peak)[1]


def _march(population: Population, peak: Local) -> tuple[Local, list[Path]]:
    """The highest point seen, and the paths. Each step starts from the last, so it stays on a curved ridge."""
    parameters, sides = np.repeat(REPORTED, 2), np.tile([-1, 1], 2)
    ends = np.where(sides < 0, LOWEST[parameters], HIGHEST[parameters])
    held = np.eye(len(STRIDES), dtype=bool)[parameters]
    here, highest = peak[np.zeros(4, int)], peak
    paths = [Path([value]) for value in here.point[held]]
    roots, radius = np.zeros(4), np.ones(4)
    for _ in range(60):
        # Once the PSE is at its bound, that bound and not the data would close the slope's interval.
        is_stuck = (parameters == LOG_SLOPE) & blocked(here)[:, PSE]
        rows = np.flatnonzero((roots < LAST_ROOT) & (abs(here.point[held] - ends) > 1e-9) & ~is_stuck)
        if not len(rows):
            break
        steps = _next_steps(here[rows], held[rows], sides[rows], roots[rows])
        length = abs(steps / _strides(here.point[rows])).max(1)
        taken = np.minimum(length, radius[rows])
        found = climb(population, here.point[rows] + steps * (taken / length)[:, None], held[rows], 0.02)
        reached = np.sqrt(2 * np.maximum(peak.value - found.value, 0))
        # A cliff is approached again in shorter steps, since a line across it would cut the interval short.
        good = (reached - roots[rows] < 1.7 * ROOT_STEP) | (taken < 0.02)
        radius[rows] = np.where(good, np.minimum(1.6 * radius[rows], 4), taken / 2.5)
        here[rows[good]] = found[good]
        roots[rows[good]] = reached[good]
        for row in rows[good]:
            paths[row].values.append(here.point[row, parameters[row]])
            paths[row].roots.append(roots[row])
        if found.value.max() > highest.value[0]:
            highest = found[np.array([found.value.argmax()])]
    return highest, paths


def _next_steps(here: Local, held: np.ndarray, sides: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Steps along the ridge that would each add `ROOT_STEP`, were the surface quadratic."""
    follow = inverse_information(here, held | blocked(here))
    direction = (held + np.einsum("pij,pj->pi", follow, here.hessian[held])) * sides[:, None]
    descent = -np.sum(direction * here.gradient, 1)
    curvature = np.maximum(-np.einsum("pi,pij,pj->p", direction, here.hessian, direction), 1e-6)
    drop = ((roots + 1.05 * ROOT_STEP) ** 2 - roots**2) / 2
    distance = (np.sqrt(descent**2 + 2 * curvature * drop) - descent) / curvature
    return np.asarray(direction * distance[:, None])
