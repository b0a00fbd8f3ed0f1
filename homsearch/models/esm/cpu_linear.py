"""A linear layer on a CPU, fused with the steps around it. A row's result does not depend on other rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import Floats, Numbers, Words
from homsearch.models.esm.precision import Precision
from homsearch.runtime import simd
from homsearch.runtime.arrays import aligned
from homsearch.runtime.kernels import Const, inline, kernel
from homsearch.runtime.simd import LANES, absolute, item, load, maximum, splat, store
from homsearch.runtime.simd_tiles import COLUMNS, tile_product

BLOCK = 32  # Channels mixed together before rounding; divides every ESM-2 width.
ROWS = 6  # Of a tile, which then takes twelve registers.
BAND = 32 * ROWS  # Rows that meet all the weights before the next are read, so that they stay in the cache.
# Plain AVX2 sums in 16 bits, so a row's product is split into several sums. Each takes every STRIDE-th word
# of a SPAN, and so an equal share of each block. As vectors, its weights and its inputs are scaled to stay
# under these lengths, so by Cauchy-Schwarz it cannot overflow.
SPAN, STRIDE = (160, BLOCK // 4) if simd.PLAIN_AVX2 else (1 << 20, 1)
WEIGHT_LENGTH, INPUT_LENGTH = 150, 210
NORM_EPSILON = 1e-5
_NO_VALUES = np.empty(0, np.float32)
_NO_ROWS = np.empty((0, 0), np.float32)


class Norm(NamedTuple):
    weight: Floats
    bias: Floats


class Matrix(NamedTuple):
    """A linear layer, laid out for `_multiply`. A word is 32 bits: four weights in int8, or one in fp32."""

    weights: np.ndarray  # (outputs / COLUMNS, words in the order of the sums, the bytes or floats of COLUMNS)
    sums: Numbers  # The first word of each, and its number of words.
    starts: np.ndarray  # (outputs / COLUMNS, sums, COLUMNS): these undo the 128 in the inputs' bytes.
    scales: Floats
    bias: Floats


def normalise(x: Floats) -> Floats:
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(1, keepdims=True) + NORM_EPSILON)


@inline
def _moments(x: Floats, row: int) -> tuple[float, float]:
    """A row's mean, and the factor that gives it unit variance."""
    width = x.shape[1]
    total = squares = splat(0.0, BLOCK)
    for at in range(row * width, (row + 1) * width, BLOCK):
        total = total + load(x, at, BLOCK)
    mean = simd.lane_sum(total) / width
    for at in range(row * width, (row + 1) * width, BLOCK):
        centred = load(x, at, BLOCK) - mean
        squares = squares + centred * centred
    return mean, 1 / math.sqrt(simd.lane_sum(squares) / width + NORM_EPSILON)


@kernel
def _round_rows(
    x: Const[Floats],
    gains: Const[Floats],
    shifts: Const[Floats],
    largest: int,
    longest: int,
    out: NDArray[np.uint8],
    scales: Floats,
) -> None:
    """Round each row to bytes around 128 on its own scale, after a layer norm unless `gains` is empty.

    A rotation first spreads outlying channels. Inputs and weights get the same one, so it cancels.
    """
    count, width = x.shape
    mixed = simd.aligned_empty(width + BLOCK)
    for row in range(count):
        mean, factor = _moments(x, row) if len(gains) else (0.0, 1.0)
        top = splat(1e-12, BLOCK)
        square = 0.0  # Of the longest vector that a 16-bit sum takes.
        for first in range(0, width, 4 * SPAN):
            squares = splat(0.0, BLOCK)
            for at in range(first, min(first + 4 * SPAN, width), BLOCK):
                block = load(x, row * width + at, BLOCK)
                if len(gains):
                    block = (block - mean) * factor * load(gains, at, BLOCK) + load(shifts, at, BLOCK)
                block = simd.hadamard(block)
                store(mixed, at, block)
                top = maximum(top, absolute(block))
                squares = squares + block * block
            if simd.PLAIN_AVX2:
                store(mixed, width, squares)
                for lane in range(width, width + BLOCK, 2):
                    square = max(square, item(mixed, lane) + item(mixed, lane + 1))
        step = max(simd.lane_max(top) / largest, math.sqrt(square) / longest)
        scales[row] = step / math.sqrt(BLOCK)
        for at in range(0, width, BLOCK):
            store(out, row * width + at, load(mixed, at, BLOCK) * (1 / step) + 128.0)


def _rounded(x: Floats, norm: Norm | None, largest: int, longest: int) -> tuple[Words, Floats]:
    """Each row's words and its scale. The words have room for whole tiles."""
    out = aligned((len(x) + ROWS, x.shape[1]), np.uint8)
    scales = np.empty(len(x), np.float32)
    _round_rows(x, *(norm or (_NO_VALUES, _NO_VALUES)), largest, longest, out, scales)
    return out.view(np.int32), scales


@kernel
def _fill_starts(weights: Words, sums: Numbers, starts: Words) -> None:
    for half in range(0, COLUMNS, LANES):
        at = to = half
        for _ in range(len(weights)):
            for number in range(len(sums)):
                start = simd.zeros(starts, LANES)
                for _ in range(sums[number, 1]):
                    start = simd.small_start(start, load(weights, at, LANES))
                    at += COLUMNS
                store(starts, to, start)
                to += COLUMNS


def _panels(words: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each group of COLUMNS rows as one stream: their words side by side, in that order."""
    panels = aligned((len(words) // COLUMNS, len(order), COLUMNS), words.dtype)
    panels[:] = words.reshape(len(panels), COLUMNS, -1).transpose(0, 2, 1)[:, order]
    return panels


def matrix_of(weight: Floats, bias: Floats, precision: Precision) -> Matrix:
    """From (outputs, inputs) weights. Both sizes are multiples of BLOCK."""
    words: np.ndarray
    if precision == "int8":
        words, scales = _rounded(weight, None, simd.SMALL_BYTE, WEIGHT_LENGTH)
    else:
        words, scales = weight, np.ones(len(weight), np.float32)
    numbers = np.arange(words.shape[1])
    firsts = numbers // SPAN * SPAN + numbers % STRIDE  # Of the sum that takes each word.
    sums = np.stack(np.unique(firsts, return_counts=True), 1)
    weights = _panels(words[: len(weight)], firsts.argsort(kind="stable"))
    starts = np.zeros((len(weights), len(sums), COLUMNS), words.dtype)
    if precision != "int8":
        return Matrix(weights, sums, starts, scales, bias.copy())
    signed = weights.view(np.int8)
    signed ^= np.int8(-128)
    _fill_starts(weights, sums, starts)
    return Matrix(signed, sums, starts, scales, bias.copy())


@inline
def _gelu(x: Any) -> Any:
    """Within 1e-4. The polynomial is fitted to the logarithm of the normal distribution's tail."""
    size = simd.minimum(absolute(x), 8.0)
    tail = simd.exp2(((size * -0.02488380 - 0.49882705) * size - 1.12923848) * size - 1.00353381)
    return maximum(x, 0.0) - size * tail


@kernel
def _multiply(
    words: np.ndarray,
    row_scales: Floats,
    weights: np.ndarray,
    sums: Numbers,
    starts: np.ndarray,
    scales: Floats,
    bias: Floats,
    gelu: bool,
    plus: Const[Floats],
    out: Floats,
) -> None:
    count, width = out.shape
    n = words.shape[1]
    tile = simd.aligned_empty(ROWS * COLUMNS)
    for band in range(0, count, BAND):
        for column in range(0, width, COLUMNS):
            for row in range(band, min(band + BAND, count), ROWS):
                at = column * n
                for number in range(len(sums)):
                    first, size = item(sums, 2 * number), item(sums, 2 * number + 1)
                    start = load(starts, column * len(sums) + number * COLUMNS, COLUMNS)
                    layout = row * n + first, n, STRIDE
                    tile_product(ROWS, start, size, weights, at, words, layout, tile, 0, number > 0)
                    at += size * COLUMNS
                for r in range(row, min(row + ROWS, count)):
                    value = load(tile, (r - row) * COLUMNS, COLUMNS) * item(row_scales, r)
                    value = value * load(scales, column, COLUMNS) + load(bias, column, COLUMNS)
                    if gelu:
                        value = _gelu(value)
                    if len(plus):
                        value = value + load(plus, r * width + column, COLUMNS)
                    store(out, r * width + column, value)


def linear(
    layer: Matrix, x: Floats, *, norm: Norm | None = None, gelu: bool = False, plus: Floats | None = None
) -> Floats:
    words: np.ndarray
    if layer.weights.dtype == np.int8:
        words, row_scales = _rounded(x, norm, 127, INPUT_LENGTH)
    else:
        words = np.pad(normalise(x) * norm.weight + norm.bias if norm else x, ((0, ROWS), (0, 0)))
        row_scales = np.ones(len(x), np.float32)
    out = aligned((len(x), len(layer.bias)), np.float32)
    _multiply(words, row_scales, *layer, gelu, _NO_ROWS if plus is None else plus, out)
    return out
