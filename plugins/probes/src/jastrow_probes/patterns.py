"""Clusters of maps, where they are stable."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq

STABLE = 0.8
"""The prediction strength that Tibshirani and Walther (2005) ask for."""
HALVINGS, STARTS = 10, 3
FEWEST_MEMBERS = 4
"""Of a cluster, in one half of the maps."""
MOST_MAPS = 600
"""In the test of stability."""
COMPONENTS = 30


def patterns(maps: np.ndarray, ids: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """Each map's cluster by shape alone, from 1 for the commonest, and their stability.

    They are the most clusters that are stable. If no two are, all maps get 1, and the stability is the best found,
    or NaN for too few maps to tell.
    """
    order, random = np.argsort(ids), np.random.default_rng(0)
    shapes, most = _shapes(maps[order]), min(most, len(maps) // (2 * FEWEST_MEMBERS))
    strengths = {count: _strength(shapes, count, random) for count in range(2, most + 1)}
    stable = [count for count, strength in strengths.items() if strength >= STABLE]
    if not stable:
        return np.ones(len(maps), int), max(strengths.values(), default=np.nan)
    clusters = vq(shapes, _centres(shapes, stable[-1], random))[0]
    ranks = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))
    return np.asarray(1 + ranks[clusters][np.argsort(order)]), strengths[stable[-1]]


def _shapes(maps: np.ndarray) -> np.ndarray:
    """Each map at unit length, on the leading principal components."""
    flat = maps.reshape(len(maps), -1).astype(float)
    flat = (flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-30)).round(4)
    flat -= flat.mean(0)
    axes = np.linalg.svd(flat[:: -(-len(flat) // MOST_MAPS)], full_matrices=False)[2]
    return np.asarray(flat @ axes[:COMPONENTS].T).round(6)


def _centres(shapes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        tries = [kmeans2(shapes, count, 10, minit="++", seed=random)[0] for _ in range(STARTS)]
    return np.asarray(min(tries, key=lambda centres: np.sum(vq(shapes, centres)[1] ** 2)))


def _strength(shapes: np.ndarray, count: int, random: np.random.Generator) -> float:
    """In the worst cluster of one half, the share of pairs that the other half's clusters keep together too."""
    found = []
    for _ in range(HALVINGS):
        halves = np.array_split(random.permutation(shapes)[:MOST_MAPS], 2)
        if any(len(half) < count * FEWEST_MEMBERS or len(np.unique(half, axis=0)) < count for half in halves):
            return 0.0
        own, foreign = (vq(halves[0], _centres(half, count, random))[0] for half in halves)
        both = np.bincount(own * count + foreign, minlength=count**2).reshape(count, count)
        sizes = both.sum(1)
        together = (both * (both - 1)).sum(1) / np.maximum(sizes * (sizes - 1), 1)
        found.append(together.min() if sizes.min() >= FEWEST_MEMBERS else 0)
    return float(np.mean(found))
