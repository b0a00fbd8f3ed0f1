"""CPU replacements for the two operations that take nearly all of a trunk's time."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from homsearch import simd
from homsearch.simd import LANES, aligned_empty, inline, item, kernel, load, maximum, splat, store
from homsearch.simd import small_dot4 as dot4

Floats = NDArray[np.float32]
Words = NDArray[np.int32]
BLOCK = 32  # Channels mixed together before rounding; divides every ESM-2 width.
ROWS, COLUMNS = 6, 2 * LANES  # A product's tile: twelve registers.
QUERIES = 32 if LANES == 16 else 8  # Eight accumulators this wide fit in registers.


@kernel
def _quantise(x: Floats, largest: int) -> tuple[Words, Floats]:
    """Round each row to bytes around 128 on its own scale, padding the rows to whole tiles.

    A rotation first spreads outlying channels. Inputs and weights get the same one, so it cancels.
    """
    count, width = x.shape
    out = np.empty((count + -count % ROWS, width), np.uint8)
    scales, mixed = np.empty(count, np.float32), aligned_empty(width)
    for row in range(count):
        top = splat(1e-12, BLOCK)
        for at in range(0, width, BLOCK):
            block = simd.hadamard(load(x, row * width + at, BLOCK))
            store(mixed, at, block)
            top = maximum(top, maximum(block, block * -1.0))
        step = simd.lane_max(top) / largest
        scales[row] = step / math.sqrt(BLOCK)
        for at in range(0, width, BLOCK):
            store(out, row * width + at, load(mixed, at, BLOCK) * (1 / step) + 128.0)
    return out.view(np.int32), scales


@kernel
def _multiply(x: Floats, weights: Words, offsets: Words, scales: Floats, bias: Floats, out: Floats) -> None:
    words, row_scales = _quantise(x, 127)
    (count, width), n = out.shape, words.shape[1]
    for column in range(0, width, COLUMNS):
        for row in range(0, count, ROWS):
            a0 = a1 = a2 = a3 = a4 = a5 = load(offsets, column, LANES)
            b0 = b1 = b2 = b3 = b4 = b5 = load(offsets, column + LANES, LANES)
            for k in range(n):
                at, p = column * n + k * COLUMNS, row * n + k
                a, b = load(weights, at, LANES), load(weights, at + LANES, LANES)
                w0, w1, w2 = item(words, p), item(words, p + n), item(words, p + 2 * n)
                w3, w4, w5 = item(words, p + 3 * n), item(words, p + 4 * n), item(words, p + 5 * n)
                a0, b0, a1, b1 = dot4(a0, a, w0), dot4(b0, b, w0), dot4(a1, a, w1), dot4(b1, b, w1)
                a2, b2, a3, b3 = dot4(a2, a, w2), dot4(b2, b, w2), dot4(a3, a, w3), dot4(b3, b, w3)
                a4, b4, a5, b5 = dot4(a4, a, w4), dot4(b4, b, w4), dot4(a5, a, w5), dot4(b5, b, w5)
            tile = (a0, b0, a1, b1, a2, b2, a3, b3, a4, b4, a5, b5)
            for t in range(2 * min(ROWS, count - row)):
                r, c = row + t // 2, column + t % 2 * LANES
                value = simd.to_float(tile[t]) * item(row_scales, r)
                store(out, r * width + c, value * load(scales, c, LANES) + load(bias, c, LANES))


class Int8Linear(nn.Module):
    """A linear layer in integers. A row's result does not depend on the rest of the batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        words, self.scales = _quantise(layer.weight.detach().numpy(), simd.SMALL_BYTE)
        signed = torch.from_numpy(words[: layer.out_features]).view(torch.int8) ^ -128
        self.offsets = (-128 * signed.sum(1, dtype=torch.int32)).numpy()  # Undoes the inputs' 128.
        panels = signed.view(torch.int32).unflatten(0, (-1, COLUMNS)).transpose(1, 2)
        self.weights = panels.contiguous().numpy()
        self.bias = layer.bias.detach().numpy().copy()

    def forward(self, x: Tensor) -> Tensor:
        out = torch.empty(len(x), len(self.bias))
        _multiply(x.contiguous().numpy(), self.weights, self.offsets, self.scales, self.bias, out.numpy())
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
