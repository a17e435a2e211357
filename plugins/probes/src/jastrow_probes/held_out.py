"""Ridge regression under nested cross-validation, in closed form from one decomposition."""

from collections.abc import Sequence

import numpy as np

PENALTIES = np.logspace(-5, 1, 9)
"""Relative to the features' total variance."""
BLOCK = 4096


def standardised_products(features: np.ndarray) -> np.ndarray:
    """(image, image), a block of features at a time. No answer enters, so every image may take part."""
    spread = features.std(0, dtype=float)
    # The floor keeps a feature that hardly varies from being blown up.
    scale = spread + 0.1 * spread.mean() + 1e-30
    products = np.zeros((len(features), len(features)))
    for start in range(0, features.shape[1], BLOCK):
        block = features[:, start : start + BLOCK].astype(float)
        block = (block - block.mean(0)) / scale[start : start + BLOCK]
        products += block @ block.T
    return products


def centred_products(features: np.ndarray) -> np.ndarray:
    centred = features - features.mean(0)
    return np.asarray(centred @ centred.T)


def fold_fits(products: np.ndarray, targets: np.ndarray, members: Sequence[np.ndarray]) -> np.ndarray:
    """(fold, image): each target's distance from the mean, by the weights and penalty found without its members."""
    power, vectors = np.linalg.eigh(products)
    vectors -= vectors.mean(0)
    best, least = np.zeros((len(members), len(targets))), np.full(len(members), np.inf)
    for penalty in PENALTIES * power.sum():
        inverse = (vectors / (power.clip(0) + penalty)) @ vectors.T
        duals = inverse @ targets
        for fold, held in enumerate(members):
            # The Schur complement takes the fold out of the inverse.
            through = np.linalg.solve(inverse[np.ix_(held, held)], inverse[held])
            own_duals = duals - duals[held] @ through
            diagonal = inverse.diagonal() - (inverse[held] * through).sum(0)
            error = np.sum((np.delete(own_duals, held) / np.delete(diagonal, held)) ** 2)
            if error < least[fold]:
                least[fold], best[fold] = error, own_duals
    return np.asarray(best @ products)


def held_with(folds: np.ndarray, pictures: np.ndarray) -> list[np.ndarray]:
    """For each fold, its images and all copies of them. `pictures` is equal for copies."""
    return [np.flatnonzero(np.isin(pictures, pictures[folds == fold])) for fold in range(folds.max() + 1)]


def predictions(
    products: np.ndarray, targets: np.ndarray, folds: np.ndarray, members: Sequence[np.ndarray]
) -> np.ndarray:
    """Each target's distance from the mean, by the fit that never saw its fold.

    All fits get one mean and one spread. A fit's own are low where its fold is high or agrees with the rest, and
    would put chance well below 0.
    """
    if np.trace(products) <= 1e-12:
        return np.zeros(len(targets))
    fits = fold_fits(products, targets, members)
    spreads = fits.std(1)
    scales = np.where(spreads > 1e-9, spreads.mean() / spreads.clip(1e-9), 0)
    return np.asarray(fits[folds, np.arange(len(folds))] * scales[folds])
