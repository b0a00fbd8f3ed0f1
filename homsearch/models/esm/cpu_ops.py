"""CPU replacements for the two operations that take nearly all of a trunk's time."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from homsearch.runtime import simd
from homsearch.runtime.kernels import inline, kernel
from homsearch.runtime.simd import LANES, aligned_empty, item, load, maximum, splat, store
from homsearch.runtime.simd import small_dot4 as dot4

Floats = NDArray[np.float32]
Words = NDArray[np.int32]
BLOCK = 32  # Channels mixed together before rounding; divides every ESM-2 width.
ROWS, COLUMNS = 6, 2 * LANES  # A product's tile: twelve registers.
TILE = ROWS * COLUMNS
QUERIES = 32 if LANES == 16 else 8  # Eight accumulators this wide fit in registers.
# A 16-bit sum takes every STRIDE-th word of a SPAN, and so an equal share of each block. As vectors, its
# weights and its inputs are scaled to stay under these lengths, so by Cauchy-Schwarz it cannot overflow.
SPAN, STRIDE = (160, BLOCK // 4) if simd.PLAIN_AVX2 else (1 << 20, 1)
WEIGHT_LENGTH, INPUT_LENGTH = 150, 210


class Matrix(NamedTuple):
    """A linear layer, laid out for `_multiply`."""

    weights: Words  # (outputs / COLUMNS, words, COLUMNS)
    order: NDArray[np.uint32]  # Of a row's words.
    ends: NDArray[np.int64]  # Of each sum, in that order.
    starts: Words  # (outputs / COLUMNS, sums, COLUMNS)
    scales: Floats
    bias: Floats


@kernel
def _quantise(x: Floats, largest: int, longest: int) -> tuple[Words, Floats]:
    """Round each row to bytes around 128 on its own scale, padding the rows to whole tiles.

    A rotation first spreads outlying channels. Inputs and weights get the same one, so it cancels.
    """
    count, width = x.shape
    out = np.empty((count + -count % ROWS, width), np.uint8)
    scales, mixed, squares = np.empty(count, np.float32), aligned_empty(width), aligned_empty(BLOCK)
    for row in range(count):
        top, square = splat(1e-12, BLOCK), 0.0
        for first in range(0, width, 4 * SPAN):
            total = splat(0.0, BLOCK)
            for at in range(first, min(first + 4 * SPAN, width), BLOCK):
                block = simd.hadamard(load(x, row * width + at, BLOCK))
                store(mixed, at, block)
                top, total = maximum(top, maximum(block, block * -1.0)), total + block * block
            if simd.PLAIN_AVX2:
                store(squares, 0, total)
                for lane in range(0, BLOCK, 2):
                    square = max(square, squares[lane] + squares[lane + 1])
        step = max(simd.lane_max(top) / largest, math.sqrt(square) / longest)
        scales[row] = step / math.sqrt(BLOCK)
        for at in range(0, width, BLOCK):
            store(out, row * width + at, load(mixed, at, BLOCK) * (1 / step) + 128.0)
    return out.view(np.int32), scales


@kernel
def _interleave(words: Words, order: NDArray[np.uint32], rows: int) -> Words:
    """Each group of `rows` rows as one stream: their words side by side, in the order of the sums."""
    out = np.empty((len(words) // rows, len(order), rows), np.int32)
    for row in range(len(out) * rows):
        source, target = words[row], out[row // rows, :, row % rows]
        for k in range(len(order)):
            target[k] = source[order[k]]
    return out


@kernel
def _starts(weights: NDArray[np.int8], ends: NDArray[np.int64]) -> Words:
    """Where each sum starts, so as to undo the inputs' 128."""
    out = np.empty((len(weights), len(ends), COLUMNS), np.int32)
    for panel in range(len(weights)):
        for number, end in enumerate(ends):
            totals = np.zeros(4 * COLUMNS, np.int32)
            for k in range(ends[number - 1] if number else 0, end):
                for byte in range(4 * COLUMNS):
                    totals[byte] += weights[panel, k, byte]
            for c in range(COLUMNS):
                low, high = totals[4 * c] + totals[4 * c + 1], totals[4 * c + 2] + totals[4 * c + 3]
                out[panel, number, c] = simd.small_start(low, high)
    return out


@inline
def _add_row(sums: Words, row: int, a: Any, b: Any) -> None:
    store(sums, row * COLUMNS, simd.widen(load(sums, row * COLUMNS, LANES), a))
    store(sums, row * COLUMNS + LANES, simd.widen(load(sums, row * COLUMNS + LANES, LANES), b))


@kernel
def _multiply(x: Floats, matrix: Matrix, out: Floats) -> None:
    weights, order, ends, starts, scales, bias = matrix
    rounded, row_scales = _quantise(x, 127, INPUT_LENGTH)
    words, sums = _interleave(rounded, order, ROWS), aligned_empty(TILE).view(np.int32)
    (count, width), n = out.shape, len(order)
    for column in range(0, width, COLUMNS):
        for row in range(0, count, ROWS):
            store(sums, 0, splat(0.0, TILE))
            at, p = column * n, row * n
            for number in range(len(ends)):
                start, end = column * len(ends) + number * COLUMNS, column * n + item(ends, number) * COLUMNS
                a0 = a1 = a2 = a3 = a4 = a5 = load(starts, start, LANES)
                b0 = b1 = b2 = b3 = b4 = b5 = load(starts, start + LANES, LANES)
                while at != end:  # LLVM would unroll a `for`, and run out of registers.
                    a, b = load(weights, at, LANES), load(weights, at + LANES, LANES)
                    w0, w1, w2 = item(words, p), item(words, p + 1), item(words, p + 2)
                    w3, w4, w5 = item(words, p + 3), item(words, p + 4), item(words, p + 5)
                    a0, b0, a1, b1 = dot4(a0, a, w0), dot4(b0, b, w0), dot4(a1, a, w1), dot4(b1, b, w1)
                    a2, b2, a3, b3 = dot4(a2, a, w2), dot4(b2, b, w2), dot4(a3, a, w3), dot4(b3, b, w3)
                    a4, b4, a5, b5 = dot4(a4, a, w4), dot4(b4, b, w4), dot4(a5, a, w5), dot4(b5, b, w5)
                    at, p = at + COLUMNS, p + ROWS
                _add_row(sums, 0, a0, b0)
                _add_row(sums, 1, a1, b1)
                _add_row(sums, 2, a2, b2)
                _add_row(sums, 3, a3, b3)
                _add_row(sums, 4, a4, b4)
                _add_row(sums, 5, a5, b5)
            for r in range(row, min(row + ROWS, count)):
                value = simd.to_float(load(sums, (r - row) * COLUMNS, COLUMNS)) * item(row_scales, r)
                value = value * load(scales, column, COLUMNS) + load(bias, column, COLUMNS)
                store(out, r * width + column, value)


class Int8Linear(nn.Module):
    """A linear layer in integers. A row's result does not depend on the rest of the batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        words, scales = _quantise(layer.weight.detach().numpy(), simd.SMALL_BYTE, WEIGHT_LENGTH)
        numbers = np.arange(words.shape[1])
        sums = numbers // SPAN * STRIDE + numbers % STRIDE
        order, ends = sums.argsort(kind="stable").astype(np.uint32), np.bincount(sums).cumsum()
        weights = _interleave(words[: layer.out_features], order, COLUMNS)
        signed = weights.view(np.int8)
        signed ^= np.int8(-128)
        bias = layer.bias.detach().numpy().copy()
        self.matrix = Matrix(weights, order, ends, _starts(signed, ends), scales, bias)

    def forward(self, x: Tensor) -> Tensor:
        out = torch.empty(len(x), len(self.matrix.bias))
        _multiply(x.contiguous().numpy(), self.matrix, out.numpy())
        return out


@inline
def _tile(a: Floats, b: Floats, at: int, count: int, out: Floats, to: int) -> None:
    """Eight rows of a product: out[to + r] = sum over t of a[t] * b[at + 8 t + r]."""
    c0 = c1 = c2 = c3 = c4 = c5 = c6 = c7 = splat(0.0, QUERIES)
    for t in range(count):
        x, p = load(a, t * QUERIES, QUERIES), at + 8 * t
        c0, c1 = c0 + x * item(b, p), c1 + x * item(b, p + 1)
        c2, c3 = c2 + x * item(b, p + 2), c3 + x * item(b, p + 3)
        c4, c5 = c4 + x * item(b, p + 4), c5 + x * item(b, p + 5)
        c6, c7 = c6 + x * item(b, p + 6), c7 + x * item(b, p + 7)
    rows = (c0, c1, c2, c3, c4, c5, c6, c7)
    for r in range(8):
        store(out, (to + r) * QUERIES, rows[r])


@inline
def _rotate(qkv: Floats, at: int, cos: Floats, sin: Floats, i: int, out: Floats, gain: float) -> None:
    half = cos.shape[1]
    for d in range(0, half, 4):
        low, high = load(qkv, at + d, 4) * gain, load(qkv, at + half + d, 4) * gain
        c, s = load(cos, i * half + d, 4), load(sin, i * half + d, 4)
        store(out, 2 * half * i + d, low * c - high * s)
        store(out, 2 * half * i + half + d, high * c + low * s)


@kernel
def attend(qkv: Floats, cos: Floats, sin: Floats, out: Floats) -> None:
    """Rotary self-attention of one sequence, with a query in each lane.

    `qkv` is (length, 3, heads, size); `cos` and `sin` are (length, size / 2).
    """
    length, _, heads, size = qkv.shape
    padded = length + -length % QUERIES
    queries, keys = np.zeros(padded * size, np.float32), np.zeros(padded * size, np.float32)
    key_tiles, values = aligned_empty(padded * size), aligned_empty(padded * size)
    weights = aligned_empty(padded * QUERIES)
    block, rows = aligned_empty(size * QUERIES), aligned_empty(size * QUERIES)
    for head in range(heads):
        for i in range(length):
            at = (3 * i * heads + head) * size
            _rotate(qkv, at, cos, sin, i, queries, 1 / math.log(2) / math.sqrt(size))
            _rotate(qkv, at + heads * size, cos, sin, i, keys, 1.0)
            for d in range(0, size, 8):
                store(values, d * length + 8 * i, load(qkv, at + 2 * heads * size + d, 8))
        for j in range(0, length, 8):
            for d in range(0, size, 8):
                simd.transpose(keys, j * size + d, size, key_tiles, j * size + 8 * d, 8)
        for first in range(0, length, QUERIES):
            for i in range(0, QUERIES, 8):
                for d in range(0, size, 8):
                    simd.transpose(queries, (first + i) * size + d, size, block, d * QUERIES + i, QUERIES)
            for j in range(0, length, 8):
                _tile(block, key_tiles, j * size, size, weights, j)
            top, total = splat(-1e30, QUERIES), splat(0.0, QUERIES)
            for j in range(length):
                top = maximum(top, load(weights, j * QUERIES, QUERIES))
            for j in range(length):
                weight = simd.exp2(maximum(load(weights, j * QUERIES, QUERIES) - top, -60.0))
                store(weights, j * QUERIES, weight)
                total = total + weight
            for d in range(0, size, 8):
                _tile(weights, values, d * length, length, block, d)
            total = splat(1.0, QUERIES) / total
            for d in range(size):
                store(block, d * QUERIES, load(block, d * QUERIES, QUERIES) * total)
            for i in range(0, QUERIES, 8):
                for d in range(0, size, 8):
                    simd.transpose(block, d * QUERIES + i, QUERIES, rows, i * size + d, size)
            for i in range(min(QUERIES, length - first)):
                for d in range(0, size, 8):
                    store(out, ((first + i) * heads + head) * size + d, load(rows, i * size + d, 8))
