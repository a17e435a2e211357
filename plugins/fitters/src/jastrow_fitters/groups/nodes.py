"""The fixed nodes of PSE, slope and lapse rate, and the weights that a population puts on them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

PSE_RANGE = (-5.0, 6.0)
LOG_SLOPE_RANGE = (np.log(0.005), np.log(3000))
ROOT_LAPSE_STEP, LAPSES = 0.07, 8
MOST_PSES = 140
BLUR = 0.6
"""No distribution is narrower than this many steps between nodes, which keeps its weights a smooth function."""
OUTLYING = 0.01
OUTLYING_WIDTH = 3.0
"""That share of people have PSEs that spread this many times as widely."""


@dataclass
class Axis:
    """Nodes that are `step` apart within `scale` of the centre, and ever further apart beyond."""

    values: np.ndarray
    centre: float
    scale: float
    step: float

    @classmethod
    def around(cls, centre: float, scale: float, step: float, ends: tuple[float, float], most: int = 40) -> "Axis":
        first, last = np.arcsinh((np.array(ends) - centre) / scale)
        places = np.linspace(first, last, min(int((last - first) * scale / step) + 2, most))
        return cls(centre + scale * np.sinh(places), centre, scale, scale * (places[1] - places[0]))

    def __len__(self) -> int:
        return len(self.values)

    def step_at(self, place: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.step * np.hypot(1, (place - self.centre) / self.scale))

    def _blurred(self, mean: np.ndarray | float, variance: np.ndarray | float) -> np.ndarray:
        return np.asarray(variance + (BLUR * self.step_at(mean)) ** 2)[..., None]

    def _weights(self, log_density: np.ndarray) -> np.ndarray:
        weights = np.exp(log_density - log_density.max(-1, keepdims=True)) * self.step_at(self.values)
        return np.asarray(weights / weights.sum(-1, keepdims=True))

    def normal(self, mean: np.ndarray | float, variance: np.ndarray | float) -> np.ndarray:
        """(..., node) weights."""
        distance = self.values - np.asarray(mean)[..., None]
        return self._weights(-(distance**2) / (2 * self._blurred(mean, variance)))

    def heavy_tailed(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        wide = self.normal(mean, variance * OUTLYING_WIDTH**2)
        return (1 - OUTLYING) * self.normal(mean, variance) + OUTLYING * wide

    def gamma(self, log_mean: np.ndarray, relative_variance: np.ndarray) -> np.ndarray:
        """For nodes that are logarithms. A gamma's fitted mean is the people's mean, however they really spread."""
        distance = self.values - log_mean[..., None]
        return self._weights((distance - np.expm1(distance)) / self._blurred(log_mean, relative_variance))

    def symmetric(self, log_mean: np.ndarray, relative_variance: np.ndarray) -> np.ndarray:
        """For nodes that are logarithms of normal values. Those that would be negative go to the lowest node."""
        sd = np.sqrt(self._blurred(log_mean, relative_variance))
        distance = self.values - log_mean[..., None]
        weights = self._weights(distance - (np.expm1(distance) / sd) ** 2 / 2)
        flat = ndtr(-1 / sd)
        return np.asarray((1 - flat) * weights + flat * (np.arange(len(self)) == 0))


@dataclass
class Nodes:
    pse: Axis
    log_slope: Axis
    root_lapse: Axis
    below: float = 0.5
    """The share of lapses that give the positive answer, and so raise the lower asymptote."""

    @classmethod
    def coarse(cls, lapse: float | None) -> "Nodes":
        """For a first look. `lapse` holds everybody's lapse rate at that value."""
        roots = ROOT_LAPSE_STEP * np.arange(LAPSES) if lapse is None else np.sqrt([lapse])
        return cls(
            Axis.around(0.5, 0.4, 0.06, PSE_RANGE, MOST_PSES),
            Axis.around(1, 2, 0.6, LOG_SLOPE_RANGE),
            Axis(roots, 0, np.inf, ROOT_LAPSE_STEP),
        )

    def closer(self, pse: float, slope: float, spreads: np.ndarray, resolution: float) -> "Nodes":
        """Nodes that are dense where this population lies. `resolution` is the SD of one person's fitted PSE."""
        sd, cv = spreads
        rise = min(1 / (4 * slope), 0.5)
        scale = max(1.5 * sd, rise)
        step = min(0.16 * scale, 0.5 * rise, max(1.3 * resolution, 0.1 * rise))
        slope_scale = max(1.5 * cv, 0.13)
        return Nodes(
            Axis.around(pse, scale, step, PSE_RANGE, MOST_PSES),
            Axis.around(np.log(slope), slope_scale, 0.33 * slope_scale, LOG_SLOPE_RANGE),
            self.root_lapse,
            self.below,
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.pse), len(self.log_slope), len(self.root_lapse)
