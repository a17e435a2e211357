"""The marginal likelihood of a population of people, with its derivatives, at several points at once."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from jastrow_fitters.groups.likelihood import Table
from jastrow_fitters.groups.nodes import Nodes

PSE, LOG_SD, LOG_SLOPE, SLOPE_VARIANCE, ROOT_LAPSE, LAPSE_VARIANCE, STRAYS = range(7)
"""The parameters: a location and a spread for each axis of the nodes, and the share of people who guess or have the
keys reversed. The slopes' variance is relative to their squared mean."""
CENTRES = np.array([0.5, np.log(0.08), np.log(2), 0, 0, 0, 0])
WIDTHS = np.array([1, 2, 2, 0.5, 0.3, 0.03, 0.2])
"""Weak normal penalties, which settle what the data leave open. One that drew the slopes' variance, the lapses or the
strays away from 0 would bias every slope upwards."""
START = np.array([0.5, np.log(0.08), np.log(2), 0.06, 0.1, 0.003, 0.02])
REPORTED = [PSE, LOG_SLOPE]
"""Their penalties level off at one half, so that they can never close an interval."""
LEAST_WEIGHT = 1e-9

_STENCIL = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)])
_DIFFERENCES = np.array(
    [
        [1, 0, 0, 0, 0, 0, 0],
        [0, 0.5, -0.5, 0, 0, 0, 0],
        [0, 0, 0, 0.5, -0.5, 0, 0],
        [-2, 1, 1, 0, 0, 0, 0],
        [1, -0.5, -0.5, -0.5, -0.5, 0.5, 0.5],
        [-2, 0, 0, 1, 1, 0, 0],
    ]
)
_ORDERS = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
"""The derivative that each row of differences gives, by an axis's location and by its spread."""
_DELTA = 2e-5


def _place(*parameters: int) -> int:
    """Where the derivative by these parameters lies among the products of the three axes' derivatives."""
    orders = np.bincount(parameters, minlength=6).reshape(3, 2)
    return int(np.ravel_multi_index([_ORDERS.index((a, b)) for a, b in orders], (6, 6, 6)))


_FIRST = np.array([_place(i) for i in range(6)])
_SECOND = np.array([_place(i, j) for i, j in product(range(6), repeat=2)]).reshape(6, 6)


@dataclass
class Local:
    """The penalised log likelihood around some points, which lie along the first axis."""

    point: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    scores: np.ndarray
    """(point, parameter, person): each person's part of the gradient."""

    def __getitem__(self, rows: np.ndarray) -> "Local":
        return Local(**{name: values[rows] for name, values in vars(self).items()})

    def __setitem__(self, rows: np.ndarray, other: "Local") -> None:
        for name, values in vars(self).items():
            values[rows] = getattr(other, name)


@dataclass
class Population:
    nodes: Nodes
    table: Table
    stray: np.ndarray
    """(person,): the log likelihood of guessing or of reversed keys."""
    alone: bool
    """There is one observer, so nothing varies between people."""
    skewed: bool = False
    """Slopes follow a gamma distribution, and otherwise a normal one."""

    def _weights(self, axis: int, location: np.ndarray, spread: np.ndarray) -> np.ndarray:
        slopes = self.nodes.log_slope.gamma if self.skewed else self.nodes.log_slope.symmetric
        family = (self.nodes.pse.heavy_tailed, slopes, self.nodes.root_lapse.normal)[axis]
        variance = np.exp(2 * spread) if axis == 0 else spread
        return family(location, 0 * variance if self.alone else variance)

    def weights(self, point: np.ndarray) -> list[np.ndarray]:
        """The population's weights on the nodes of each axis."""
        return [self._weights(axis, point[..., 2 * axis], point[..., 2 * axis + 1]) for axis in range(3)]

    def _derivatives(self, points: np.ndarray, axis: int) -> np.ndarray:
        """(point, order, node): an axis's weights and their derivatives."""
        around = points[:, None, 2 * axis : 2 * axis + 2] + _DELTA * _STENCIL
        differences = _DIFFERENCES @ self._weights(axis, around[..., 0], around[..., 1])
        derivatives = differences / _DELTA ** np.sum(_ORDERS, 1)[:, None]
        derivatives[abs(derivatives) < LEAST_WEIGHT**2] = 0
        derivatives[:, 0] += LEAST_WEIGHT
        return np.asarray(derivatives)

    def _integrals(self, points: np.ndarray) -> np.ndarray:
        """(point, version, derivative, person): the table, summed under the weights and under their derivatives."""
        pses, slopes, lapses, versions, people = self.table.values.shape
        by_pse, by_slope, by_lapse = (self._derivatives(points, axis) for axis in range(3))
        sums = by_pse.reshape(-1, pses).astype(np.float32) @ self.table.values.reshape(pses, -1)
        sums = by_slope[:, None] @ sums.reshape(len(points), 6, slopes, -1)
        sums = by_lapse[:, None] @ sums.reshape(len(points), 36, lapses, -1)
        return np.asarray(sums.reshape(len(points), 216, versions, people).swapaxes(1, 2))

    def _versions(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each (point, version): each person's log likelihood and scores, and the Hessian of their sum."""
        integrals = self._integrals(points)
        share = points[:, STRAYS, None, None]
        follows = np.log(integrals[:, :, 0]) + self.table.peaks + np.log1p(-share)
        each = np.logaddexp(follows, self.stray + np.log(share))
        following = np.exp(follows - each)
        scale = (following / integrals[:, :, 0])[:, :, None]

        scores = np.zeros((*each.shape[:2], len(CENTRES), each.shape[2]))
        scores[:, :, :STRAYS] = integrals[:, :, _FIRST] * scale
        scores[:, :, STRAYS] = (1 - following) / share - following / (1 - share)
        hessian = -scores @ scores.swapaxes(-1, -2)
        hessian[..., :STRAYS, :STRAYS] += (integrals @ scale.swapaxes(-1, -2))[:, :, _SECOND, 0]
        hessian[..., STRAYS, :STRAYS] -= scores[:, :, :STRAYS].sum(-1) / (1 - share)
        hessian[..., :STRAYS, STRAYS] = hessian[..., STRAYS, :STRAYS]
        return each, scores, hessian

    def at(self, points: np.ndarray) -> Local:
        """`points` is (point, parameter). The likelihood is the sum of those of the table's versions."""
        each, scores, hessians = self._versions(points)
        values, gradients = each.sum(-1), scores.sum(-1)
        value = np.logaddexp.reduce(values, 1)
        blend = np.exp(values - value[:, None])
        gradient = np.einsum("pv,pvi->pi", blend, gradients)
        apart = gradients - gradient[:, None]
        hessian = np.einsum("pv,pvij->pij", blend, hessians + apart[..., None] * apart[:, :, None])
        penalty, pull, stiffness = _penalties(points)
        hessian -= stiffness[:, None] * np.eye(len(CENTRES))
        return Local(points, value - penalty, gradient - pull, hessian, np.einsum("pv,pvin->pin", blend, scores))

    def survey(self) -> np.ndarray:
        """The best of many starting points. From a fixed one, the climb can end on a false peak."""
        places = np.array(list(product(np.linspace(-0.2, 1.2, 15), np.log([0.03, 0.1, 0.3]))))
        slopes = np.log([0.1, 0.3, 0.7, 1.5, 3, 6, 15, 40])
        by_pse = self._weights(0, *places.T) + LEAST_WEIGHT
        by_slope = self._weights(1, slopes, START[SLOPE_VARIANCE])
        by_lapse = self.weights(START)[2]
        sums = np.tensordot(by_pse.astype(np.float32), self.table.values[:, :, :, 0], 1)
        follows = np.log(by_slope @ (by_lapse @ sums)) + self.table.peaks[0]
        values = np.logaddexp(follows, self.stray + np.log(START[STRAYS])).sum(-1)
        # Among equally good starts, the middling one is taken.
        values -= 0.05 * ((places[:, :1] - CENTRES[PSE]) ** 2 + (slopes - CENTRES[LOG_SLOPE]) ** 2)
        place, slope = np.unravel_index(values.argmax(), values.shape)
        start = START.copy()
        start[[PSE, LOG_SD, LOG_SLOPE]] = *places[place], slopes[slope]
        return start

    def posterior(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's (pse, slope, lapse, person) posterior if they follow the group, and the log evidence of it."""
        prior = np.einsum("i,j,k->ijk", *self.weights(point)) + LEAST_WEIGHT**2
        posterior = self.table.values[:, :, :, 0] * prior[..., None].astype(np.float32)
        evidence = posterior.sum((0, 1, 2))
        posterior /= evidence
        posterior[posterior < LEAST_WEIGHT] = 0
        return posterior, np.log(evidence) + self.table.peaks[0]


def _penalties(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's penalty, with its (point, parameter) first and second derivatives."""
    distance = (points - CENTRES) / WIDTHS
    damping = np.ones_like(distance)
    damping[:, REPORTED] = 1 / (1 + distance[:, REPORTED] ** 2)
    penalty = np.sum(damping * distance**2, 1) / 2
    return penalty, damping**2 * distance / WIDTHS, damping**2 * (4 * damping - 3) / WIDTHS**2
