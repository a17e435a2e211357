"""A 3 x 3 convolution with under a quarter of the multiplications, by Winograd's minimal filtering.

A map is cut into overlapping tiles. Tiles and kernels are taken to their values on a grid of points, where convolving
is one matrix product for each point, and the products are taken back. torch has no such method for the CPU.

numba compiles this file, and notices changes to no other, so all compiled code is here.
"""

from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Range = tuple[int, int]
POINTS = (1, 0, 1 / 2, -3 / 4, -4 / 3, 2)
"""With infinity, the points along each axis, chosen for the least rounding error. The bias needs 1 to be first."""
SIDE, SPAN = 5, 7
"""The side of a tile, and of the patch that it is computed from."""
LANES = 16
"""The columns of a product that are computed at once. Numbers of channels must be multiples of it."""
MOST_ROWS, HALF_SPAN = 6, 4
"""The sums of six rows fill AVX2's registers, so a patch's seven rows go in two halves."""
FOR_READING_SOON = (0, 2, 1)
"""The options of LLVM's prefetch: to read, into the second cache, as data."""


def _powers(count: int) -> np.ndarray:
    """The matrix that evaluates a polynomial of so many coefficients at each point."""
    return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])


INTO = np.ascontiguousarray(np.linalg.inv(_powers(SPAN)).T, np.float32)
BACK = np.ascontiguousarray(_powers(SIDE).T, np.float32)


def transformed(weight: np.ndarray) -> np.ndarray:
    """From torch's (output, input, y, x) to (point, panel, input, lane). A panel is LANES outputs."""
    outputs, inputs = weight.shape[:2]
    panels = weight.reshape(outputs // LANES, LANES, inputs, -1)
    at_points = np.kron(_powers(3), _powers(3))
    kernels = np.empty((SPAN * SPAN, len(panels), inputs, LANES), np.float32)
    for number, panel in enumerate(panels):
        kernels[:, number] = np.tensordot(at_points, panel.T, 1)
    return kernels


class _Product:
    """Writes the instructions of `_multiply`. A block is some rows and LANES columns of `out`."""

    vector = ir.VectorType(ir.FloatType(), LANES)
    index = ir.IntType(64)

    def __init__(self, code: Any, matrices: list[Any], rows: int, look_ahead: bool) -> None:
        self.code, self.rows, self.look_ahead = code, rows, look_ahead
        self.out, self.left, self.right = matrices
        self.height, self.width = cgutils.unpack_tuple(code, self.out.shape)
        self.depth = code.extract_value(self.left.shape, 1)

    def write(self) -> None:
        code, index = self.code, self.index
        with cgutils.for_range_slice(code, index(0), self.height, index(self.rows)) as (top, _):
            # In place of the rows past the end, the top one is computed again.
            ys = [code.add(top, index(offset)) for offset in range(self.rows)]
            ys = [code.select(code.icmp_signed("<", y, self.height), y, top) for y in ys]
            with cgutils.for_range_slice(code, index(0), self.width, index(LANES)) as (x, _):
                self._block(ys, x)

    def _block(self, ys: list[Any], x: Any) -> None:
        code = self.code
        sums = [cgutils.alloca_once_value(code, self.vector(None)) for _ in ys]
        with cgutils.for_range(code, self.depth) as step:
            if self.look_ahead:
                self._fetch_ahead(ys[0], step.index)
            shared = code.load(self._lanes(self.right, step.index, x), align=4)
            for y, total in zip(ys, sums, strict=True):
                factor = self._in_each_lane(code.load(self._address(self.left, y, step.index)))
                code.store(self._call(f"llvm.fma.v{LANES}f32", self.vector, factor, shared, code.load(total)), total)
        for y, total in zip(ys, sums, strict=True):
            code.store(code.load(total), self._lanes(self.out, y, x), align=4)

    def _fetch_ahead(self, top: Any, step: Any) -> None:
        """The blocks go through what follows `right` in turn, each at an even pace."""
        code, index = self.code, self.index
        start = code.sdiv(code.mul(code.mul(top, self.depth), index(LANES)), self.height)
        pace = code.add(code.sdiv(index(LANES * self.rows), self.height), index(1))
        ahead = self._address(self.right, self.depth, code.add(start, code.mul(step, pace)))
        self._call("llvm.prefetch.p0", ir.VoidType(), ahead, *map(ir.IntType(32), FOR_READING_SOON))

    def _address(self, matrix: Any, y: Any, x: Any) -> Any:
        offset = self.code.mul(y, self.code.extract_value(matrix.strides, 0))
        return self.code.gep(cgutils.pointer_add(self.code, matrix.data, offset), [x])

    def _lanes(self, matrix: Any, y: Any, x: Any) -> Any:
        return self.code.bitcast(self._address(matrix, y, x), self.vector.as_pointer())

    def _in_each_lane(self, number: Any) -> Any:
        first = self.code.insert_element(self.vector(None), number, self.index(0))
        return self.code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.code.call(cgutils.get_or_insert_function(self.code.module, kind, name), arguments)


@intrinsic(prefer_literal=True)
def _multiply(_typing: Any, out: Any, left: Any, right: Any, rows: Any, look_ahead: Any) -> Any:
    """out = left @ right, for float32 matrices whose rows are contiguous. It computes so many `rows` at once.

    With `look_ahead`, it meanwhile fetches as much again of what follows `right` in memory.

    Each sum runs in order, so an image's values are the same to the bit in any batch and on any number of threads.
    OpenBLAS sums a row in an order that depends on its place, and takes twice as long over the small transforms.
    It is written as instructions because numba cannot be told to keep the sums in vector registers.
    """

    def generate(context: Any, code: Any, _signature: Any, values: Any) -> None:
        kinds = zip((out, left, right), values, strict=False)
        matrices = [context.make_array(kind)(context, code, value) for kind, value in kinds]
        _Product(code, matrices, rows.literal_value, look_ahead.literal_value).write()

    return numba.void(out, left, right, rows, look_ahead), generate


@register_jitable
def _into(maps: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(tile, point, channel)."""
    images, height, width, channels = maps.shape
    lines = maps.reshape(images, height, width * channels)
    tiles = np.empty((len(corners), SPAN, SPAN, channels), np.float32)
    padded = np.empty((SPAN, SPAN * channels), np.float32)
    half = np.empty((SPAN, SPAN, channels), np.float32)
    half_lines = half.reshape(SPAN, SPAN * channels)
    for tile in range(len(corners)):
        image, top, left = corners[tile, 0], corners[tile, 1] - 1, corners[tile, 2] - 1
        patch = lines[image, max(top, 0) : top + SPAN, max(left, 0) * channels : (left + SPAN) * channels]
        if patch.shape != padded.shape:
            padded[:] = 0
            _copy(patch, padded[max(-top, 0) :, max(-left, 0) * channels :])
            patch = padded
        _multiply(half_lines, INTO, patch, HALF_SPAN, False)
        for y in range(SPAN):
            _multiply(tiles[tile, y], INTO, half[y], HALF_SPAN, False)
    return tiles.reshape(len(corners), SPAN * SPAN, channels)


@register_jitable
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Into the target's top left. An assignment to a slice takes numba seconds to compile."""
    for y in range(source.shape[0]):
        for x in range(source.shape[1]):
            target[y, x] = source[y, x]


@register_jitable
def _products(tiles: np.ndarray, kernels: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """(tile, point, output)."""
    products = np.empty((len(tiles), SPAN * SPAN, len(bias)), np.float32)
    for point in range(SPAN * SPAN):
        for panel in range(kernels.shape[1]):
            outputs = products[:, point, panel * LANES : (panel + 1) * LANES]
            _multiply(outputs, tiles[:, point], kernels[point, panel], MOST_ROWS, True)
    # What is added at the point (1, 1) reaches every place of a tile alike.
    for tile in range(len(tiles)):
        for output in range(len(bias)):
            products[tile, 0, output] += bias[output]
    return products


@register_jitable
def _back(products: np.ndarray, corners: np.ndarray, result: np.ndarray) -> None:
    count, _, outputs = products.shape
    lines = products.reshape(count, SPAN, SPAN * outputs)
    half = np.empty((SIDE, SPAN, outputs), np.float32)
    half_lines = half.reshape(SIDE, SPAN * outputs)
    for tile in range(count):
        image, top, left = corners[tile, 0], corners[tile, 1], corners[tile, 2]
        places = result[image, top : top + SIDE, left : left + SIDE]
        _multiply(half_lines, BACK, lines[tile], SIDE, False)
        for y in range(len(places)):
            _multiply(places[y], BACK, half[y], SIDE, False)


@numba.njit(nogil=True)
def convolve(
    maps: np.ndarray, corners: np.ndarray, kernels: np.ndarray, bias: np.ndarray, result: np.ndarray, panels: Range
) -> None:
    """Fill the tiles of `result` that begin at the `corners`, each (image, y, x), in the outputs of some `panels`.

    `maps` and `result` are (image, y, x, channel), and every array is contiguous.
    """
    first, end = panels
    outputs = slice(first * LANES, end * LANES)
    products = _products(_into(maps, corners), kernels[:, first:end], bias[outputs])
    _back(products, corners, result[:, :, :, outputs])


# Where no folder can be written, each process compiles it for itself.
with suppress(RuntimeError):
    convolve.enable_caching()
