"""Which of a network's convolutions go by Winograd's method, and how their tiles are shared among threads.

The choice depends on the network and the image's size alone. An image's values then never depend on its batch, on the
size of the job, or on what the store holds already.
"""

from collections.abc import Mapping
from functools import cache, cached_property
from importlib.util import find_spec
from itertools import product
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor, nn

from jastrow_observers.runtime import packing
from jastrow_observers.runtime.threads import spread

CHANNELS = range(32, 513, 16)
"""With fewer, the transforms cost what they save. With more, a layer's transformed kernels take over 50 MB."""
LEAST_WORK = 2 * 10**9
"""The multiplications for one image in such layers, from which some forty images repay the loading of numba."""
LEAST_PLACES = 49
"""On a smaller map, most of a tile would be padding."""
MOST_TILES = 60
"""For a thread at a time: enough to repay fetching the kernels, and few enough to stay in its cache."""


@cache
def is_possible() -> bool:
    return packing.is_possible() and find_spec("numba") is not None


def _shares(count: int, parts: int) -> list[tuple[int, int]]:
    size = ceil(count / parts)
    return [(start, start + size) for start in range(0, count, size)]


class Tiled:
    """Takes the place of a frozen convolution's `forward`, for maps of at least so many places."""

    def __init__(self, conv: nn.Conv2d, least_places: float) -> None:
        self.weight, self.bias, self.least_places = conv.weight, conv.bias, least_places
        self._otherwise = conv.forward

    def __call__(self, x: Tensor) -> Tensor:
        if not packing.is_plain(x, self.weight) or prod(x.shape[2:]) < self.least_places:
            return self._otherwise(x)
        return self._convolved(x.permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)

    @cached_property
    def _transformed(self) -> tuple[np.ndarray, np.ndarray]:
        from jastrow_observers.runtime.winograd import transformed

        bias = torch.zeros(len(self.weight)) if self.bias is None else self.bias
        return transformed(self.weight.numpy()), bias.numpy()

    def _convolved(self, x: Tensor) -> Tensor:
        """From (image, y, x, channel) to the same."""
        from jastrow_observers.runtime.winograd import SIDE, Range, convolve

        (kernels, bias), threads = self._transformed, torch.get_num_threads()
        images, height, width, _ = x.shape
        result = x.new_empty(images, height, width, len(bias))
        maps, filled = x.numpy(), result.numpy()
        corners = np.ascontiguousarray(np.mgrid[:images, :height:SIDE, :width:SIDE].reshape(3, -1).T)

        def fill(share: tuple[Range, Range]) -> None:
            (first, end), panels = share
            convolve(maps, corners[first:end], kernels, bias, filled, panels)

        # Where the tiles do not go round the threads, the outputs are shared out too.
        pieces = ceil(len(corners) / MOST_TILES)
        spread(fill, product(_shares(len(corners), pieces), _shares(kernels.shape[1], ceil(threads / pieces))))
        return result


def _is_ordinary(part: nn.Module) -> bool:
    if type(part) is not nn.Conv2d:
        return False
    geometry = part.kernel_size, part.stride, part.padding, part.dilation, part.groups, part.padding_mode
    has_channels = part.in_channels in CHANNELS and part.out_channels in CHANNELS
    return has_channels and geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")


def tile(module: nn.Module, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Change a module whose weights will stay as they are. `shapes` are its layers' outputs for one trial image."""
    if not is_possible():
        return
    convs = {name: part for name, part in module.named_modules() if name in shapes and _is_ordinary(part)}
    places = {name: prod(shapes[name][-2:]) for name in convs}
    work = sum(conv.weight.numel() * places[name] for name, conv in convs.items())
    for name, conv in convs.items():
        conv.forward = Tiled(conv, max(LEAST_PLACES, places[name] * LEAST_WORK / work))
