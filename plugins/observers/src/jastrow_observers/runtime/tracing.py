"""Follows each value's place in the image through a forward pass, operation by operation.

Every tensor that comes from the images has a twin of the same shape, which holds places. A place is one integer: the
image, then how far down, then how far across. Values that are merged take the first of their places. A class token,
padding, a summary of the whole image and the result of an operation that is not listed here are `NOWHERE`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

IMAGES = 2
"""The batch of a traced pass: enough to show along which axis the images lie."""
SIDE = 2**15
"""The steps into which an image's height and width are divided."""
NOWHERE = 2**31 - 1

RESHAPES = set("view _unsafe_view reshape _reshape_alias squeeze unsqueeze".split())
MOVES = set(
    "permute transpose t expand slice select split split_with_sizes unsafe_split unbind roll flip repeat unfold "
    "index index_select gather pixel_shuffle pixel_unshuffle channel_shuffle".split()
)
JOINS = {"cat", "stack"}
PADS = {"constant_pad_nd", "reflection_pad2d", "replication_pad2d"}
IN_PLACE = set(
    "_to_copy clone detach alias copy lift_fresh native_layer_norm native_group_norm native_batch_norm "
    "_native_batch_norm_legit _native_batch_norm_legit_no_training _fused_rms_norm _softmax _safe_softmax _log_softmax "
    "hardswish hardsigmoid hardtanh leaky_relu gelu silu mish elu celu softplus threshold _prelu_kernel masked_fill "
    "log_sigmoid_forward floor_divide _native_multi_head_attention _transformer_encoder_layer_fwd".split()
)
"""Operations that leave each value where it is, beside those that torch marks as pointwise."""
REDUCTIONS = set("mean sum amax amin max min var std var_mean std_mean linalg_vector_norm logsumexp".split())
PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}
ON_MAPS = ("convolution", "pool2d", "pool2d_with_indices", "nearest2d", "nearest_exact2d", "bilinear2d", "bicubic2d")
"""How the names end of operations that take their last two axes for rows and columns."""


def even_grid(rows: int, columns: int) -> Tensor:
    """The places of a map that covers the image, as (image, 1, y, x)."""
    image = torch.arange(IMAGES).view(-1, 1, 1, 1)
    down = (torch.arange(rows) * SIDE // rows).view(-1, 1)
    across = torch.arange(columns) * SIDE // columns
    return ((image * SIDE + down) * SIDE + across).int()


def compact(places: Tensor) -> Tensor:
    """Without the repeats that `expand` made."""
    return places[tuple(slice(None) if stride else slice(1) for stride in places.stride())]


def _nowhere(shape: Sequence[int] = ()) -> Tensor:
    return torch.tensor(NOWHERE, dtype=torch.int32).expand(tuple(shape))


def _merged(places: Tensor, axes: Sequence[int]) -> Tensor:
    """The axes are kept, with a length of 1."""
    first = compact(places).amin(tuple(axes), keepdim=True)
    known = first[first != NOWHERE] % SIDE**2
    is_whole_image = not len(known) or known.min() == known.max()
    return _nowhere(first.shape) if is_whole_image else first


def _product(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product lies where the left's rows do, as attention lies at its queries; else at the right's columns."""
    rows = _merged(left, [-1])
    return rows if (rows != NOWHERE).any() else _merged(right, [-2])


def _mapped(places: Tensor, shape: torch.Size) -> Tensor:
    """After a convolution, a pooling or a resizing."""
    cells = compact(places).amin(1, keepdim=True)
    if places.shape[2:] == shape[2:] and (cells != NOWHERE).any():
        return cells
    if len(shape) != 4 or shape[2:] == (1, 1):
        return _nowhere()
    if shape[0] == IMAGES:
        return even_grid(*shape[2:])
    # Windows that were folded into the batch.
    rows, columns = (torch.arange(new) * old // new for old, new in zip(cells.shape[2:], shape[2:], strict=True))
    return cells[:, :, rows][:, :, :, columns]


class Tracer(TorchDispatchMode):
    """While it is active, `places` tells where the values lie of any tensor that was made from `images`."""

    def __init__(self, images: Tensor) -> None:
        super().__init__()
        self._twins = WeakIdKeyDictionary()
        self._twins[images] = even_grid(*images.shape[2:]).expand(images.shape)

    def places(self, values: Tensor) -> Tensor:
        twin: Tensor | None = self._twins.get(values)
        return twin if twin is not None and twin.shape == values.shape else _nowhere(values.shape)

    def __torch_dispatch__(self, operation: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = [each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg])]
        traced = [self.places(each) for each in operands if isinstance(each, Tensor) and each in self._twins]
        result = operation(*args, **kwargs)
        outputs = result if isinstance(result, list | tuple) else [result]
        if traced and outputs and isinstance(outputs[0], Tensor) and outputs[0].numel():
            twins = self._follow(operation, args, kwargs, traced, outputs[0].shape)
            for output, twin in zip(outputs, twins if isinstance(twins, list | tuple) else [twins], strict=False):
                self._twins[output] = twin.expand(output.shape)
        return result

    def _follow(self, operation: Any, args: Any, kwargs: Any, traced: list[Tensor], shape: torch.Size) -> Any:
        """The places of an operation's first output, or of each."""
        name = operation.overloadpacket.__name__.removesuffix("_")
        if name in IN_PLACE or torch.Tag.pointwise in operation.tags:
            return _overlaid(traced, shape)
        if name in JOINS:
            return operation([self.places(part) for part in args[0]], *args[1:], **kwargs)
        if name in PRODUCTS:
            return _product(self.places(args[-2]), self.places(args[-1]))
        if not isinstance(args[0], Tensor):
            return _nowhere()
        places = self.places(args[0])
        if name in RESHAPES:
            return traced[0].reshape(shape) if traced[0].numel() == shape.numel() else _nowhere()
        if name in MOVES and not operation._schema.is_mutable:
            return operation(places, *args[1:], **kwargs)
        if name in PADS:
            return torch.constant_pad_nd(places, args[1], NOWHERE)
        if name in REDUCTIONS and len(args) > 1 and shape:
            return _reduced(places, args[2] if name == "linalg_vector_norm" and len(args) > 2 else args[1], shape)
        if name == "im2col":
            return _patches(operation, places, args[1:])
        if name.startswith("_scaled_dot_product"):
            return _merged(places, [-1])
        if name.removesuffix("_aa").endswith(ON_MAPS):
            return _mapped(places, shape)
        return _nowhere()


def _overlaid(operands: list[Tensor], shape: torch.Size) -> Tensor:
    """Each value lies where the largest operand's does, or failing that the next one's."""
    first, *others = sorted(operands, key=Tensor.numel, reverse=True)
    places = compact(first)
    for other in others:
        if (places == NOWHERE).any() and other.shape == shape:
            places = torch.where(places == NOWHERE, compact(other), places)
    return places


def _reduced(places: Tensor, axes: Any, shape: torch.Size) -> Tensor:
    axes = [axes] if isinstance(axes, int) else axes
    if not (isinstance(axes, list | tuple) and axes):
        return _nowhere()
    merged = _merged(places, axes)
    return merged if merged.ndim == len(shape) else merged.squeeze(tuple(axes))


def _patches(unfold: Callable[..., Tensor], places: Tensor, settings: Sequence[Any]) -> Tensor:
    """torch unfolds only floats, and pads with zeros."""
    return (unfold(places.double() - NOWHERE, *settings) + NOWHERE).int()
