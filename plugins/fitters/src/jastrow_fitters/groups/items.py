"""How far each item shifts people's PSE, and how much the choice of items sways the estimates."""

from dataclasses import dataclass

import numpy as np

from jastrow_fitters.groups.cell import Cell, Influence


@dataclass
class Shifts:
    """Each row's item shift, as the other people's answers give it.

    A person's own answers are left out, or the shifts would fit their noise and make their curve look steeper.
    """

    of_row: np.ndarray
    variance: float = 0
    """Between items."""
    doubt: float = 0
    """The variance of a shift's error."""


@dataclass
class Residuals:
    """What a fit leaves over, in its linear approximation. Vectors are (PSE, log slope)."""

    score: np.ndarray
    information: np.ndarray
    """(row,): both for a rise in the PSE."""
    distance: np.ndarray
    """(row,): the shifted level, less the person's PSE."""
    departure: np.ndarray
    """(person, 2): from the population's mean."""


def update(cell: Cell, shifts: Shifts, residuals: Residuals) -> Shifts:
    """One step of Fisher scoring. The variance between items is DerSimonian and Laird's (1986)."""
    information = residuals.information + 1e-12
    evidence = residuals.score + information * shifts.of_row
    evidence = evidence - information * evidence.sum() / information.sum()
    precision, total = cell.items.sum(information), cell.items.sum(evidence)
    excess = np.sum(total**2 / precision) - (len(cell.items) - 1)
    if len(cell.items) < 2 or excess <= 0:
        return Shifts(np.zeros(len(cell.z)))
    variance = min(excess / (precision.sum() - np.sum(precision**2) / precision.sum() + 1e-12), 1)

    def of_others(each: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.asarray(each[cell.items.of_row] - cell.pairs.sum(values)[cell.pairs.of_row])

    doubt = 1 / (of_others(precision, information) + 1 / variance)
    shift = of_others(total, evidence) * doubt
    return Shifts(shift, variance, float(np.average(doubt, weights=information)))


@dataclass
class Sway:
    """Each is a pair, for the PSE and for the log slope."""

    shares: list[np.ndarray]
    """(person,): their shares of the information."""
    items: list[Influence]
    noise: list[Influence]


def sway(cell: Cell, shifts: Shifts, residuals: Residuals, spreads: np.ndarray) -> Sway:
    """Treats the estimates as weighted means over people and items. `spreads` are the SDs between people."""
    person = cell.observers.of_row[cell.pairs.first]
    item = cell.items.of_row[cell.pairs.first]
    along = np.column_stack([np.ones(len(cell.z)), -residuals.distance])
    information = cell.pairs.sum(residuals.information[:, None, None] * along[:, :, None] * along[:, None])
    own = _sum_by(person, information)
    discount = np.linalg.inv(np.eye(2) + own * spreads**2)
    total = np.sum(discount @ own, 0)
    gain = (np.linalg.pinv(total) @ discount)[person]
    weights = gain @ information

    noise = _apply(gain, cell.pairs.sum(residuals.score[:, None] * along))
    by_item = np.column_stack([weights[:, 0, 0] * shifts.of_row[cell.pairs.first], np.zeros(len(item))])
    by_person = _apply(weights, residuals.departure[person])
    item_weights, person_weights = _sum_by(item, weights), _sum_by(person, weights)
    pulls = _sum_by(item, noise + by_item + by_person)
    pulls -= item_weights @ pulls.sum(0)
    pulls[:, 1] /= _left_for_slope(_sum_by(item, information), shifts.variance)
    # People sway an item's total only as far as they saw more or less of it than the others did.
    noise += by_person - _apply(item_weights[item] @ person_weights[person], residuals.departure[person])

    items = [Influence.of(cell.items.ids, pulls[:, i], item_weights[:, i, i]) for i in range(2)]
    dof = max(len(cell.pairs) - len(cell.items) - len(cell.observers) + 1, 1)
    several = len(cell.items) > 1
    return Sway(
        [person_weights[:, i, i] for i in range(2)],
        items,
        [Influence(cell.pairs.ids, noise[:, i], dof) if several else Influence() for i in range(2)],
    )


def _left_for_slope(information: np.ndarray, variance: float) -> float:
    """The share of the (item, 2, 2) information on the slope that is not spent on the items' shifts.

    It is small where each item was shown at levels of its own, so that the slope rests on comparing items.
    """
    on_pse, on_both, on_slope = information[:, 0, 0] + 1e-12, information[:, 0, 1], information[:, 1, 1]
    centre = on_both.sum() / on_pse.sum()
    spent = (on_both - centre * on_pse) ** 2 * variance / (1 + variance * on_pse)
    return float(max(1 - spent.sum() / (on_slope.sum() - centre * on_both.sum() + 1e-12), 0.01))


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))


def _sum_by(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((labels.max() + 1, *values.shape[1:]))
    np.add.at(sums, labels, values)
    return sums
