"""One row of levels for each curve, and the status that its tallies earn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

SATURATED = 1e-6
"""A share this near to 0 or 1 counts as all no or all yes."""
WITH_PSE = ("ok", "falling", "shallow", "lapses", "step")
MEANINGS = {
    "ok": "rises through the midpoint",
    "falling": "falls through the midpoint",
    "shallow": "crosses, but with a trend too weak to tell from none, so its PSE says little",
    "lapses": "levels off short of 0 or 1, which has moved this PSE, so take it from `bayes` or `groups` instead",
    "step": "jumps between levels, so its slope is only a bound",
    "never-crosses": "stays on one side of the midpoint over the tested levels, in the data or the fit, so has no PSE",
    "flat": "neither rises nor falls over the levels as a whole, so has no PSE",
    "one-level": "has too few usable levels for a PSE",
    "empty": "has no usable trials",
}


@dataclass
class Counts:
    """(curve, level) arrays. Levels ascend, and each row is padded at its end with n = 0."""

    x: np.ndarray
    k: np.ndarray
    n: np.ndarray
    squares: np.ndarray
    """The sum of squared answers, which differs from k only for probabilities."""
    is_p: np.ndarray
    """(curve,): the answers are a network's probabilities, one for each image."""

    def __getitem__(self, rows: np.ndarray) -> "Counts":
        width = max(1, self.levels[rows].max(initial=0))
        x, k, n, squares = (values[rows, :width] for values in (self.x, self.k, self.n, self.squares))
        return type(self)(x, k, n, squares, self.is_p[rows])

    @cached_property
    def levels(self) -> np.ndarray:
        return np.asarray((self.n > 0).sum(1))

    @cached_property
    def low(self) -> np.ndarray:
        return self.x[:, 0]

    @cached_property
    def span(self) -> np.ndarray:
        last = np.take_along_axis(self.x, np.maximum(self.levels - 1, 0)[:, None], 1)[:, 0]
        return np.where(self.levels > 1, last - self.low, 1)

    @cached_property
    def z(self) -> np.ndarray:
        """Levels scaled to run from 0 to 1, so that shifting or scaling x cannot change a fit."""
        return np.where(self.n > 0, (self.x - self.low[:, None]) / self.span[:, None], 0)

    @cached_property
    def share(self) -> np.ndarray:
        return np.asarray(self.k / np.maximum(self.n, 1))

    @cached_property
    def mean(self) -> np.ndarray:
        return np.asarray(self.k.sum(1) / np.maximum(self.n.sum(1), 1))

    @cached_property
    def trend(self) -> np.ndarray:
        """The correlation between level and answer, over trials."""
        total = np.maximum(self.n.sum(1), 1)
        centred = self.z - ((self.n * self.z).sum(1) / total)[:, None]
        spreads = (self.n * centred**2).sum(1) * np.maximum(self.squares.sum(1) - total * self.mean**2, 0)
        return np.asarray(np.clip((self.k * centred).sum(1) / np.sqrt(np.maximum(spreads, 1e-300)), -1, 1))

    @cached_property
    def separated(self) -> np.ndarray:
        """All no on one side of some level and all yes on the other: no finite slope is the likeliest."""
        yes, no = (self.n > 0) & (self.share > SATURATED), (self.n > 0) & (self.share < 1 - SATURATED)

        def before(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.asarray(np.where(first, self.z, -1).max(1) <= np.where(second, self.z, 2).min(1))

        return np.asarray(before(no, yes) | before(yes, no))

    @cached_property
    def has_trend(self) -> np.ndarray:
        """By a t test. Probabilities carry no sampling noise, so a steady trend in them needs none."""
        dof = np.maximum(self.n.sum(1) - 2, 1)
        t = abs(self.trend) * np.sqrt(dof / np.maximum(1 - self.trend**2, 1e-300))
        steady = self.is_p & ((self.n[:, 1:] == 0) | (np.diff(self.share) * self.trend[:, None] >= 0)).all(1)
        return np.asarray((t >= special.stdtrit(dof, 0.975)) | steady)

    def shape(self, midpoint: np.ndarray | float = 0.5) -> np.ndarray:
        """Each curve's status as far as the data alone decide it."""
        lowest, highest = np.where(self.n > 0, self.share, 2).min(1), np.where(self.n > 0, self.share, -1).max(1)
        rules = [
            ("empty", self.levels == 0),
            ("one-level", self.levels == 1),
            ("flat", (highest - lowest < 1e-9) & (abs(self.mean - midpoint) < 1e-9)),
            ("never-crosses", (lowest > midpoint) | (highest < midpoint)),
            ("flat", abs(self.trend) < 1e-9),
            ("step", self.separated),
            ("shallow", ~self.has_trend),
            ("falling", self.trend < 0),
        ]
        names, conditions = zip(*rules, strict=True)
        return np.select(conditions, names, "ok").astype(object)

    def status(self, pse: np.ndarray, midpoint: np.ndarray | float = 0.5) -> np.ndarray:
        """Each curve's status, given its fitted PSE on the scale of `z`."""
        status = self.shape(midpoint)
        status[np.isin(status, WITH_PSE) & (status != "step") & ~(abs(pse - 0.5) <= 0.5 + 1e-6)] = "never-crosses"
        return status

    def deviance(self, fitted: np.ndarray) -> np.ndarray:
        """Twice the log likelihood ratio of the saturated model over `fitted` probabilities."""
        terms = special.rel_entr(self.k, self.n * fitted) + special.rel_entr(self.n - self.k, self.n * (1 - fitted))
        return np.asarray(np.maximum(2 * terms.sum(1), 0))


class LogCounts(Counts):
    """On the scale of log x. A blank, at level 0, lies so far below the others that it meets the lower asymptote."""

    BLANK = -100

    @cached_property
    def _logs(self) -> np.ndarray:
        return np.log(np.where((self.n > 0) & (self.x > 0), self.x, np.nan))

    @cached_property
    def low(self) -> np.ndarray:
        return np.asarray(np.nanmin(self._logs, 1))

    @cached_property
    def span(self) -> np.ndarray:
        return np.asarray(np.nanmax(self._logs, 1) - self.low)

    @cached_property
    def z(self) -> np.ndarray:
        scaled = np.nan_to_num((self._logs - self.low[:, None]) / self.span[:, None], nan=self.BLANK)
        return np.where(self.n > 0, scaled, 0)
