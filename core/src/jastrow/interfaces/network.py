"""What a probe may ask of a neural network. Arrays are numpy, so no probe needs torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np


class Gradients(NamedTuple):
    """What one backward pass gives."""

    activations: np.ndarray
    """(image, channel, y, x)."""
    gradients: np.ndarray
    """Of each image's target score, in the same shape."""
    targets: np.ndarray
    """The output that was explained for each image."""
    answers: np.ndarray
    """The probability of the positive answer, from the same pass."""


@runtime_checkable
class Network(Protocol):
    """What a probe may ask of a network. `images` are stimuli's own pixels: uint8, (image, y, x, 3)."""

    @property
    def layers(self) -> Sequence[str]:
        """The main stages, from shallow to deep. Other layer names may be accepted too."""

    @property
    def focus(self) -> str:
        """The deepest layer whose positions bear on the answer: the place for a saliency map."""

    def prepare(self, images: np.ndarray) -> np.ndarray:
        """The images as the network sees them, after any resizing, padding or cropping. Still uint8."""

    def answers(self, images: np.ndarray) -> np.ndarray:
        """The probability of the positive answer, for each image.

        A network with several answers names them in an attribute `categories`, and gives (image, category).
        """

    def activations(
        self, images: np.ndarray, layers: Sequence[str], grid: tuple[int, int] | None = None
    ) -> dict[str, np.ndarray]:
        """(image, channel, y, x) for each layer, averaged down to at most `grid` (rows, columns)."""

    def gradients(self, images: np.ndarray, layer: str, targets: Sequence[int] | None) -> Gradients:
        """Targets are 0 for the negative answer, 1 for the positive, or None for each image's own. With
        `categories`, they are positions among those."""


@runtime_checkable
class Trainable(Network, Protocol):
    """A network that can be trained again on other labels."""

    @property
    def labels(self) -> np.ndarray:
        """The target of each image that the network was trained on."""

    def refit(self, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Train afresh on each row of `labels` (set, image). Returns their `answers`, as (image, set)."""


@runtime_checkable
class Resettable(Network, Protocol):
    """A network that can give its untrained twin, for a baseline."""

    def untrained(self, seed: int) -> Network | None:
        """The same layers and framing with random weights; None if it has no weights."""
