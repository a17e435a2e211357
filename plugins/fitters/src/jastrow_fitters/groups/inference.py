"""Intervals and tests for contrasts of cells, when both people and items are samples.

Cells covary through the people and items that they share. Each cell's own uncertainty is that of its profile
likelihood, on the side towards which the contrast would have to move it (Zou and Donner, 2008).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from jastrow_fitters.groups.cell import UNBOUNDED, Estimate, covariance

DEVIATES = np.array([0.1, 0.5, 1, 1.5, 2.3, 2.7, 3.2, 4, 5, 6])
MOST_SHARED = 1.3
"""An error beyond this many times what people's scatter explains is the cell's own, and no pairing removes it."""
MOST_DOF = 1e6
USUAL_TAIL = 0.025
NEGLIGIBLE, NEGLIGIBLE_SLOPE = 1e-5, 5e-4
"""Errors this small, beside the range of the levels or beside a slope, are rounding and give no interval."""
BELOW, ABOVE = 0, 1


def tails(confidence: float) -> np.ndarray:
    """The one-sided probabilities at which cells state their errors: the interval's own first."""
    return np.array([(1 - confidence) / 2, *special.ndtr(-DEVIATES)])


@dataclass
class Variance:
    matrix: np.ndarray
    """(tail, contrast, contrast)"""
    dof: np.ndarray
    """(tail,)"""

    @property
    def total(self) -> np.ndarray:
        return _trace(self.matrix)


class Contrasts:
    """One measure's estimates in the cells of one or two groups."""

    def __init__(self, groups: list[list[Estimate]], tails: np.ndarray, unit: float, is_slope: bool) -> None:
        """`unit` is the range of the levels, or for slopes its inverse."""
        cells = [cell for group in groups for cell in group]
        self.tails, self.unit, self.is_slope = tails, unit, is_slope
        self.values = np.array([cell.value for cell in cells])
        self.group = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self.people = covariance([cell.people for cell in cells])
        self.items = covariance([cell.items for cell in cells])
        self.noise = covariance([cell.noise for cell in cells])
        self.people_dof = np.array([cell.people.dof for cell in cells]).clip(max=MOST_DOF)
        self.items_dof = np.array([cell.items.dof for cell in cells]).clip(max=MOST_DOF)
        self.systematic = np.array([cell.systematic for cell in cells])
        self.observers = [cell.people.ids for cell in cells]
        self.item_ids = [cell.items.ids for cell in cells]

        errors = np.array([cell.errors for cell in cells])
        self.bend = np.ones_like(errors)
        if is_slope:
            errors, self.bend = self._straighten(errors)
        scatter = np.sqrt(np.diag(self.people))[:, None, None]
        shared = np.minimum(errors, MOST_SHARED * scatter)
        self.stretch = shared / np.maximum(scatter, 1e-300)
        self.errors, self.own = errors, errors**2 - shared**2

    def _straighten(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slopes' errors add up on a scale that is logarithmic for steep curves, and linear for nearly flat ones.

        Returns the errors on that scale, in local units, and the factors that lead back from it.
        """
        knee, values = self.unit / 4, self.values[:, None, None]
        local = np.hypot(values, knee)
        dof = np.minimum(self.people_dof, np.where(np.diag(self.people) > 0, MOST_DOF, self.items_dof))
        quantiles = special.stdtrit(dof[:, None, None], self.tails) * np.array([[1], [-1]])
        centre = np.arcsinh(values / knee)
        straight = (np.arcsinh((values + quantiles * errors) / knee) - centre) / quantiles * local
        items, noise = (np.diag(each)[:, None, None] for each in (self.items, self.noise))
        total = np.sqrt(straight**2 + np.maximum(items - noise, 0))
        total = np.maximum(total, 1e-6 * local)
        ends = knee * np.sinh((centre + quantiles * total / local).clip(-40, 40))
        return straight, (ends - values) / (quantiles * total)

    def _variance(self, weights: np.ndarray, moves: np.ndarray) -> Variance:
        """Of (cell, contrast) `weights`, where each cell would have to move in the direction of `moves`."""
        used = np.flatnonzero(weights.any(1))
        side = np.where(moves[used] > 0, ABOVE, BELOW)
        bent = self.bend[used, side].T[..., None] * weights[used]
        stretched = self.stretch[used, side].T[..., None] * bent
        own = self.own[used, side].T[..., None] * np.eye(len(used))

        def spread(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
            return np.asarray(vectors.swapaxes(1, 2) @ matrix @ vectors)

        block = np.ix_(used, used)
        people, doubts = np.zeros((len(self.tails), weights.shape[1], weights.shape[1])), np.zeros(len(self.tails))
        for group in np.unique(self.group[used]):
            member = self.group[used] == group
            part = spread(stretched * member[:, None], self.people[block]) + spread(bent * member[:, None], own)
            if weights.shape[1] == 1:
                in_unison = np.sum((bent[..., 0] * self.errors[used, side].T)[:, member], 1)[:, None, None] ** 2
                part += self.systematic[used[member]].mean() * np.maximum(in_unison - part, 0)
            people += part
            doubts += _trace(part) ** 2 / _dof(used[member], weights, self.people, self.people_dof, self.observers)
        items = spread(bent, self.items[block])
        noise = spread(bent, self.noise[block])

        # Trial noise is in both variances, so items add only what they have beyond it.
        beyond = items - noise
        matrix = people + beyond * (_trace(beyond) > 0)[:, None, None]
        people_dof = _trace(people) ** 2 / np.maximum(doubts, 1e-300)
        items_dof = _dof(used, weights, self.items, self.items_dof, self.item_ids)
        dof = crossed_dof(_trace(people), _trace(items), _trace(noise), people_dof.clip(1), items_dof)
        return Variance(matrix, dof.clip(min(items_dof, self.people_dof[used].min())))

    def _p(self, weights: np.ndarray, effect: np.ndarray) -> dict[str, float]:
        """The two-sided test that the contrasts, which lie `effect` from their null values, have those."""
        variance = self._variance(weights, -weights @ effect)
        total = np.maximum(variance.total, 1e-150)
        # Box's approximation, which holds however few the people and however correlated the conditions.
        effective = np.maximum(total**2 / np.maximum(np.sum(variance.matrix**2, (1, 2)), 1e-300), 1)
        ratios = effect @ effect / total
        implied = special.fdtrc(effective, variance.dof * effective, ratios).clip(1e-300)
        # The errors depend on the tail, so p is the tail whose own errors give that p.
        order = np.argsort(-self.tails)
        assumed, found = -special.ndtri(self.tails[order]), -special.ndtri(implied[order] / 2)
        short = np.flatnonzero(found < assumed)
        is_between_tails = len(short) > 0 and short[0] > 0
        if not is_between_tails:
            place = 0 if len(short) else len(order) - 1
            deviate = found[place]
        else:
            place = short[0]
            either = [place, place - 1]
            deviate = np.interp(0, (found - assumed)[either], assumed[either])
        at = order[place]
        p = 2 * special.ndtr(-deviate)
        df_effect, df = effective[at], variance.dof[at] * effective[at]
        # Between two tails neither one's ratio is that of p, and the further one's may even be zero.
        ratio = special.fdtri(df_effect, df, 1 - p) if is_between_tails else ratios[at]
        return {"p": p, "F": ratio, "df_effect": df_effect, "df": df}

    def infer(self, weights: np.ndarray, margin: float | None = None) -> dict[str, float]:
        """A (cell, contrast) combination's estimate, interval and test. Several contrasts are tested jointly."""
        used = weights.any(1)
        if np.isnan(self.values[used]).any():
            return {}
        effect = self.values[used] @ weights[used]
        result = {"estimate": effect.item()} if len(effect) == 1 else {}
        sides = [self._variance(weights, side * weights[:, 0]) for side in (-1, 1)]
        rounding = NEGLIGIBLE * self.unit + self.is_slope * NEGLIGIBLE_SLOPE * abs(self.values[used]).max()
        if self._are_one(weights) or max(side.total[0] for side in sides) < rounding**2:
            return result
        test = self._p(weights, effect)
        if len(effect) > 1:
            return test
        errors = np.sqrt([side.total[0] for side in sides])
        errors[errors > 1e-4 * UNBOUNDED * self.unit] = np.inf
        below, above = errors * -special.stdtrit([side.dof[0] for side in sides], self.tails[0])
        result |= {"se": errors.mean(), "low": effect.item() - below, "high": effect.item() + above}
        result |= {"p": test["p"], "df": min(side.dof[0] for side in sides)}
        if margin:
            result["p_equivalent"] = max(self._one_sided(side * weights, side * effect + margin) for side in (-1, 1))
        return result

    def _one_sided(self, weights: np.ndarray, excess: np.ndarray) -> float:
        half = self._p(weights, excess)["p"] / 2
        return half if excess.item() > 0 else 1 - half

    def _are_one(self, weights: np.ndarray) -> bool:
        """The contrast only compares copies of the same trials, which stand in several conditions."""
        used = np.flatnonzero(weights.any(1))
        _, copy_of = np.unique(self.values[used] + 1j * self.group[used], return_inverse=True)
        return bool(np.allclose(np.eye(copy_of.max() + 1)[copy_of].T @ weights[used], 0))


def crossed_dof(
    people: np.ndarray, items: np.ndarray, noise: np.ndarray | float, people_dof: np.ndarray | float, items_dof: float
) -> np.ndarray:
    """The degrees of freedom of the variance over both people and items.

    Satterthwaite's rule trusts a variance from few items too far. So theirs counts by its share and not by the square
    of that, and by the share that it may well have.
    """
    widening = (special.stdtrit(items_dof, USUAL_TAIL) / special.ndtri(USUAL_TAIL)) ** 2
    beyond = np.maximum(widening * items - noise, 0)
    share = beyond / np.maximum(people + beyond, 1e-300)
    return np.asarray(1 / (share / items_dof + (1 - share) / people_dof + 1 / MOST_DOF))


def _trace(matrices: np.ndarray) -> np.ndarray:
    return np.asarray(np.trace(matrices, axis1=-2, axis2=-1))


def _dof(cells: np.ndarray, weights: np.ndarray, matrix: np.ndarray, dofs: np.ndarray, ids: list[np.ndarray]) -> float:
    """Welch's degrees of freedom, less as far as the cells share their units."""
    parts = np.diag(matrix)[cells] * np.sum(weights[cells] ** 2, 1)
    if not parts.any():
        return MOST_DOF
    parts = parts / parts.sum()
    welch = 1 / np.sum(parts**2 / dofs[cells])
    distinct = len(np.unique(np.concatenate([ids[cell] for cell in cells])))
    pooled = distinct / max(len(ids[cell]) for cell in cells) * dofs[cells][parts > 0].max()
    return float(min(welch, pooled))
