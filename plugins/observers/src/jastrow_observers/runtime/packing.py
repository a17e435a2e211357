"""Keeps a convolution's weights in the layout that oneDNN computes with, which torch makes anew for every batch."""

from functools import cache

import torch
from torch import Tensor, nn


def is_plain(x: Tensor, weight: Tensor) -> bool:
    """Whether this is a batch that fits the weights, in float32 on the CPU, and needs no gradient."""
    is_float = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    fits = x.ndim == 4 and len(x) > 0 and x.shape[1] == weight.shape[1]
    return x.is_cpu and is_float and fits and not x.requires_grad


class Packed:
    """Takes the place of a frozen convolution's `forward`."""

    def __init__(self, conv: nn.Conv2d) -> None:
        self.weight, self.bias = conv.weight, conv.bias
        self.padding, self.stride, self.dilation = conv.padding, conv.stride, conv.dilation
        self._packed: Tensor | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if not is_plain(x, self.weight):
            return nn.functional.conv2d(x, self.weight, self.bias, self.stride, self.padding, self.dilation)
        geometry, operations = (self.padding, self.stride, self.dilation, 1), torch.ops.mkldnn
        if self._packed is None:
            self._packed = operations._reorder_convolution_weight(self.weight, *geometry, x.shape)
        result: Tensor = operations._convolution_pointwise(x, self._packed, self.bias, *geometry, "none", [], "")
        return result


@cache
def is_possible() -> bool:
    """torch has these operations for its own compiler, and promises nothing of them. So they are tried first."""
    conv = nn.utils.skip_init(nn.Conv2d, 16, 16, 3, (2, 1), (1, 2), bias=False).requires_grad_(False)
    conv.weight.copy_(torch.arange(conv.weight.numel()).view_as(conv.weight) % 5)
    x = (torch.arange(16 * 81.0).view(1, 16, 9, 9) % 7).contiguous(memory_format=torch.channels_last)
    try:
        return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and torch.equal(Packed(conv)(x), conv(x))
    except (AttributeError, RuntimeError, TypeError):
        return False


def _is_dense(conv: nn.Conv2d) -> bool:
    return conv.groups == 1 and conv.padding_mode == "zeros" and not isinstance(conv.padding, str)


def pack(module: nn.Module) -> None:
    """Change a module whose weights will stay as they are."""
    for part in module.modules():
        if type(part) is nn.Conv2d and _is_dense(part) and is_possible():
            part.forward = Packed(part)  # type: ignore[assignment]
