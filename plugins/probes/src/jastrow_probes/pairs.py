"""Spearman correlations between RDMs, with a jackknife that leaves out images and so all their pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from jastrow import kit


def ranked(rdm: np.ndarray) -> np.ndarray:
    """Ranks over the pairs, as standard scores. What is undefined stays NaN."""
    ranks = rankdata(squareform(rdm, checks=False), nan_policy="omit")
    centred = ranks - kit.mean_of(ranks)
    return np.asarray(squareform(kit.ratio(centred, np.sqrt(kit.mean_of(centred**2)))))


def gaps(values: np.ndarray | pd.Series) -> np.ndarray:
    """The RDM of one value for each image: differences of numbers, or whether words differ."""
    column = np.asarray(values)[:, None]
    if np.issubdtype(column.dtype, np.number):
        # Rounded, so that equal steps tie.
        differences = np.abs(column - column.T)
        return np.asarray((differences / (np.nanmax(differences) or 1)).round(9))
    return np.asarray(column != column.T, float)


def score(compared: Iterable[tuple[np.ndarray, np.ndarray]], units: np.ndarray) -> kit.Score:
    """The mean correlation of some pairs of ranked RDMs, such as a layer's and each person's."""
    wholes, touching = zip(*(_sums(ours, theirs, units) for ours, theirs in compared), strict=True)
    return kit.Score.of_sums("correlation", _joined(touching).by_unit(units), whole=_joined(wholes))


def _sums(ours: np.ndarray, theirs: np.ndarray, units: np.ndarray) -> tuple[kit.Sums, kit.Sums]:
    """Over all pairs, and for each image over those that leave with its unit."""
    seen = ~np.isnan(ours + theirs) & ~np.eye(len(units), dtype=bool)
    a, b = np.where(seen, ours, 0), np.where(seen, theirs, 0)
    # A pair within one unit is met from both its images.
    weights = np.where(units[:, None] == units, 0.5, 1)
    wholes, touching = [], []
    for term in (seen, a, b, a * a, b * b, a * b):
        wholes.append(np.array([[term.sum() / 2]]))
        touching.append(np.einsum("ij,ij->i", term, weights)[None])
    return kit.Sums(*wholes), kit.Sums(*touching)


def _joined(people: Sequence[kit.Sums]) -> kit.Sums:
    return kit.Sums(*map(np.vstack, zip(*map(astuple, people), strict=True)))
