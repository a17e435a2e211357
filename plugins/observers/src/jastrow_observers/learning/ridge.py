"""Ridge regression for many targets at once, each with the penalty that leave-one-out error prefers."""

import numpy as np

PENALTIES = np.logspace(-7, 1, 9)
"""Relative to the features' total variance."""


class Ridge:
    """Features (image, feature), decomposed once."""

    def __init__(self, features: np.ndarray) -> None:
        self.mean = features.mean(0, float)
        z = features - self.mean
        spread = np.sqrt(np.einsum("if,if->f", z, z) / len(z))
        # The floor keeps a feature that hardly varies in training from being blown up.
        self.scale = spread + 0.1 * spread.mean() + 1e-30
        z /= self.scale
        wide = z.shape[1] >= len(z)
        power, vectors = np.linalg.eigh(z @ z.T if wide else z.T @ z)
        kept = power > 1e-12 * power[-1]
        self.z, self.power = z, power[kept]
        self.basis = vectors[:, kept] if wide else z @ (vectors[:, kept] / np.sqrt(self.power))

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """Weights (feature + 1, target) for raw features, the intercept last. `targets` is (image, target)."""
        centred = targets - targets.mean(0)
        projected, penalties = self.basis.T @ centred, PENALTIES * self.power.sum()
        shrinks = self.power / (self.power + penalties[:, None])
        leverages = self.basis**2 @ shrinks.T + 1 / len(targets)
        errors = [
            (((centred - self.basis @ (shrink[:, None] * projected)) / (1 - leverage[:, None])) ** 2).sum(0)
            for shrink, leverage in zip(shrinks, leverages.T, strict=True)
        ]
        chosen = penalties[np.argmin(errors, 0)]
        weights = self.z.T @ (self.basis @ (projected / (self.power[:, None] + chosen))) / self.scale[:, None]
        return np.vstack([weights, targets.mean(0) - self.mean @ weights])


def read(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(features @ weights[:-1] + weights[-1])
