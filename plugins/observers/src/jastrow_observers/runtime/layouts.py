"""How a layer's output is arranged, read from the places of its values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from jastrow_observers.runtime.tracing import IMAGES, NOWHERE, SIDE, compact


@dataclass(frozen=True)
class Layout:
    """By default that of a vector, which has one cell."""

    grid: tuple[int, int] = (1, 1)
    """Rows and columns."""
    image_axis: int = 0
    channel_axis: int = 1
    cells: slice | Tensor | None = None
    """Which of an image's tokens make up the grid, row by row."""

    @property
    def is_map(self) -> bool:
        return self.grid != (1, 1)

    def as_map(self, values: Tensor, images: int) -> Tensor:
        """(image, channel, y, x). Class tokens and padding are left out."""
        if self.cells is None:
            return values.reshape(images, -1, 1, 1)
        ordered = values.movedim((self.image_axis, self.channel_axis), (0, -1))
        tokens = ordered.reshape(images, -1, ordered.shape[-1])
        return tokens[:, self.cells].unflatten(1, self.grid).permute(0, 3, 1, 2)


def layout_of(places: Tensor) -> Layout | None:
    """None unless each image has one vector, or one for each cell of a whole grid."""
    if not places.ndim or not places.numel():
        return None
    is_batch = len(places) == IMAGES
    if is_batch and places.ndim <= 2:
        return Layout()
    for channel_axis in range(1, places.ndim):
        if layout := _with_channels(places, channel_axis):
            return layout
    is_vector = sum(length > 1 for length in places.shape[1:]) <= 1
    return Layout() if is_batch and is_vector else None


def _with_channels(places: Tensor, channel_axis: int) -> Layout | None:
    others = [axis for axis in range(places.ndim) if axis != channel_axis]
    distinct = compact(places)
    if any(distinct.shape[axis] != places.shape[axis] for axis in others):
        return None
    tokens = distinct.amin(channel_axis, keepdim=True)
    for image_axis in others:
        if tokens.shape[image_axis] % IMAGES:
            continue
        first, second = tokens.movedim(image_axis, 0).reshape(IMAGES, -1)
        if torch.equal(second, torch.where(first == NOWHERE, first, first + SIDE**2)) and (found := _grid(first)):
            return Layout(found[0], image_axis, channel_axis, found[1])
    return None


def _grid(tokens: Tensor) -> tuple[tuple[int, int], slice | Tensor] | None:
    """The grid that one image's tokens fill, each cell once, and the tokens in its order."""
    count = int((tokens != NOWHERE).sum())
    places, order = (each[:count] for each in tokens.sort())
    rows, columns = len((places // SIDE).unique()), len((places % SIDE).unique())
    if count < 2 or rows * columns != count or len(places.unique()) != count:
        return None
    start = int(order[0])
    is_in_order = torch.equal(order, torch.arange(start, start + count))
    return (rows, columns), slice(start, start + count) if is_in_order else order
