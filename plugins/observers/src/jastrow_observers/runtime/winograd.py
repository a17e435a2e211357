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


@intrinsic(prefer_literal=True)
def _multiply(_typing: Any, out: Any, left: Any, right: Any, rows: Any, look_ahead: Any) -> Any:
    """out = left @ right, for float32 matrices whose rows are contiguous. It computes so many `rows` at once.

    With `look_ahead`, it meanwhile fetches as much again of what follows `right` in memory.

    Each sum runs in order, so an image's values are the same to the bit in any batch and on any number of threads.
    BLAS sums a row in an order that depends on its place, and takes four times as long over the small transforms.
    It is written as instructions because numba cannot be told to keep the sums in vector registers.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        kinds = zip(signature.args[:3], arguments, strict=False)
        out, left, right = (context.make_array(kind)(context, code, value) for kind, value in kinds)
        index, vector = context.get_value_type(numba.intp), ir.VectorType(ir.FloatType(), LANES)
        fused = ir.FunctionType(vector, [vector] * 3)
        multiply_add = cgutils.get_or_insert_function(code.module, fused, f"llvm.fma.v{LANES}f32")
        sums = [cgutils.alloca_once(code, vector) for _ in range(rows.literal_value)]
        (height, width), depth = cgutils.unpack_tuple(code, out.shape), code.extract_value(left.shape, 1)

        def address(matrix: Any, y: Any, x: Any) -> Any:
            row = cgutils.pointer_add(code, matrix.data, code.mul(y, code.extract_value(matrix.strides, 0)))
            return code.gep(row, [x])

        def lanes(matrix: Any, y: Any, x: Any) -> Any:
            return code.bitcast(address(matrix, y, x), vector.as_pointer())

        def in_each_lane(number: Any) -> Any:
            first = code.insert_element(vector(None), number, index(0))
            return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        def fetch_ahead(top: Any, step: Any) -> None:
            """The blocks of rows go through it in turn, each at an even pace."""
            pace = code.add(code.sdiv(index(LANES * len(sums)), height), index(1))
            start = code.sdiv(code.mul(code.mul(top, depth), index(LANES)), height)
            ahead = address(right, depth, code.add(start, code.mul(step, pace)))
            options = [ir.IntType(32)(value) for value in FOR_READING_SOON]
            kind = ir.FunctionType(ir.VoidType(), [each.type for each in (ahead, *options)])
            code.call(cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0"), [ahead, *options])

        def block(ys: list[Any], x: Any) -> None:
            for total in sums:
                code.store(vector(None), total)
            with cgutils.for_range(code, depth) as step:
                if look_ahead.literal_value:
                    fetch_ahead(ys[0], step.index)
                shared = code.load(lanes(right, step.index, x), align=4)
                for y, total in zip(ys, sums, strict=True):
                    factor = in_each_lane(code.load(address(left, y, step.index)))
                    code.store(code.call(multiply_add, [factor, shared, code.load(total)]), total)
            for y, total in zip(ys, sums, strict=True):
                code.store(code.load(total), lanes(out, y, x), align=4)

        with cgutils.for_range_slice(code, index(0), height, index(len(sums))) as (top, _):
            # In place of the rows past the end, the top one is computed again.
            ys = [code.add(top, index(offset)) for offset in range(len(sums))]
            ys = [code.select(code.icmp_signed("<", y, height), y, top) for y in ys]
            with cgutils.for_range_slice(code, index(0), width, index(LANES)) as (x, _):
                block(ys, x)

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
        _multiply(half_lines, INTO, patch, 4, False)
        for y in range(SPAN):
            _multiply(tiles[tile, y], INTO, half[y], 4, False)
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
            _multiply(outputs, tiles[:, point], kernels[point, panel], 6, True)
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
