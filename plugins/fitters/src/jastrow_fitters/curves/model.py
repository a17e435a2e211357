"""The beta-binomial psychometric model of Schütt, Harmeling, Macke and Wichmann (2016), Vision Research 122.

Levels run from 0 to 1. Each parameter is a function of a coordinate from 0 to 1, on which the posterior is
integrated and maximised: asymptotes and eta go as its square, since their mass lies near zero.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, expit, ndtr, ndtri

NAMES = ("eta", "lapse", "guess", "width", "pse")
ETA, LAPSE, GUESS, WIDTH, PSE = range(5)
_GUMBEL = np.log(-np.log(0.05)) - np.log(-np.log(0.95))


def _gumbel(d: np.ndarray) -> np.ndarray:
    return np.asarray(-np.expm1(-np.log(2) * np.exp(np.minimum(_GUMBEL * d, 50))))


SIGMOIDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "logistic": lambda d: expit(2 * np.log(19) * d),
    "normal": lambda d: ndtr(2 * ndtri(0.95) * d),
    "gumbel": _gumbel,
    "reversed-gumbel": lambda d: 1 - _gumbel(-d),
    "weibull": _gumbel,
}
"""Of the distance from the PSE in widths: one half at 0, and one width from 0.05 to 0.95."""


def _bump(rise: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """The log of a plateau with cosine flanks. Each argument runs from 0 at its foot to 1 at the plateau."""
    with np.errstate(divide="ignore"):
        return np.asarray(2 * np.log(np.sin(np.pi / 2 * np.minimum(rise, fall).clip(0, 1))))


@dataclass
class Model:
    """One model for each curve. Arrays have the curves along their first axis."""

    sigmoid: str
    tied: bool
    """The lower asymptote equals the upper one's distance from 1."""
    fixed: np.ndarray
    """(curve, parameter): a fixed value, or NaN."""
    gap: np.ndarray
    """The smallest distance between two levels, which is the narrowest width that the data could show."""
    falling: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Model":
        return Model(self.sigmoid, self.tied, self.fixed[rows], self.gap[rows], self.falling[rows])

    def values(self, u: list[np.ndarray]) -> list[np.ndarray]:
        """The parameters at these coordinates, which broadcast against each other and have curves first."""
        shape = (-1, *[1] * (u[0].ndim - 1))
        narrowest = self.gap.reshape(shape) + 0.1
        width = narrowest * (3.1 / narrowest) ** u[WIDTH].clip(0, 1) - 0.1
        free = [u[ETA] ** 2, u[LAPSE] ** 2 / 2, u[GUESS] ** 2 / 2, width, 2 * u[PSE] - 0.5]
        values = [
            np.where(np.isnan(f), v, f) for v, f in zip(free, (c.reshape(shape) for c in self.fixed.T), strict=True)
        ]
        values[GUESS] = values[LAPSE] if self.tied else values[GUESS]
        return values

    def coordinates(self, pse: np.ndarray, width: np.ndarray, lapse: float) -> np.ndarray:
        """(curve, parameter): the inverse of `values`, with no overdispersion."""
        narrowest = self.gap + 0.1
        by_width = np.log((width + 0.1) / narrowest) / np.log(3.1 / narrowest)
        asymptote = np.full(len(pse), np.sqrt(2 * lapse))
        return np.column_stack([0 * pse, asymptote, asymptote, by_width, (pse + 0.5) / 2])

    def log_prior(self, values: list[np.ndarray]) -> np.ndarray:
        shape = (-1, *[1] * (values[0].ndim - 1))
        width, pse = values[WIDTH], values[PSE]
        with np.errstate(divide="ignore"):
            # Beta(1, 10), up to one half for the asymptotes.
            terms = [9 * np.log1p(-np.where(v < most, v, 1)) for v, most in zip(values, (1, 0.5, 0.5), strict=False)]
        # One rate that serves both asymptotes has the prior of each, as in psignifit.
        terms[LAPSE] = terms[LAPSE] * (2 if self.tied else 1)
        terms += [_bump(width / self.gap.reshape(shape) - 1, (3 - width) / 2), _bump(2 * pse + 1, 3 - 2 * pse)]
        return np.asarray(
            sum(np.where(np.isnan(f.reshape(shape)), t, 0) for f, t in zip(self.fixed.T, terms, strict=True))
        )

    def curve(self, values: list[np.ndarray], z: np.ndarray | float) -> np.ndarray:
        rising = SIGMOIDS[self.sigmoid]((z - values[PSE]) / values[WIDTH])
        shaped = np.where(self.falling.reshape(-1, *[1] * (rising.ndim - 1)), 1 - rising, rising)
        return np.asarray((values[GUESS] + (1 - values[GUESS] - values[LAPSE]) * shaped).clip(1e-15, 1 - 1e-15))

    def log_posterior(self, u: np.ndarray, z: np.ndarray, k: np.ndarray, n: np.ndarray) -> np.ndarray:
        """Up to a constant, at coordinates (curve, point, parameter), for data (curve, level)."""
        values = self.values([u[..., i, None] for i in range(5)])
        p, k, n = self.curve(values, z[:, None]), k[:, None], n[:, None]
        terms = k * np.log(p) + (n - k) * np.log1p(-p)
        if (spread := values[ETA] > 1e-3).any():
            size = 1 / values[ETA].clip(1e-3, 0.999) ** 2 - 1
            a, b = size * p, size * (1 - p)
            terms = np.where(spread, betaln(a + k, b + n - k) - betaln(a, b), terms)
        return np.asarray(terms.sum(-1) + self.log_prior(values)[..., 0])
