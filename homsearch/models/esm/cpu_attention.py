"""Rotary self-attention on a CPU, with a query in each lane.

Both products are in 16-bit integers, which take half the instructions of floats. Each operand is scaled as
far as is sure to keep the sums within 32 bits.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from homsearch.align.sweep import Floats, Numbers, Words
from homsearch.runtime import simd
from homsearch.runtime.arrays import aligned
from homsearch.runtime.kernels import Const, inline, kernel
from homsearch.runtime.simd import LANES, ROUNDER, absolute, item, load, maximum, splat, store
from homsearch.runtime.simd_tiles import COLUMNS, pair_up, tile_product

ROWS = LANES // 2  # Of a tile, which then takes half of the registers.
LONGEST = 46_000  # Of a query or a key, as a vector: just under the root of 2**31.
WEIGHT_BITS = 14  # A query's largest weight is 2 to this power.
VALUE_SUM = 2 ** (31 - WEIGHT_BITS) - 100  # What one channel's absolute values may add up to.


class Packing(NamedTuple):
    """Where the sequences of a batch lie, and the rotary angles."""

    bounds: Numbers
    cos: Floats  # (size / 2, positions)
    sin: Floats


def pack(sizes: Sequence[int], frequencies: Floats) -> Packing:
    angles = frequencies[:, None] * np.arange(max(sizes) + -max(sizes) % COLUMNS, dtype=np.float32)
    return Packing(np.cumsum([0, *sizes]), np.cos(angles), np.sin(angles))


@inline
def _gather(qkv: Floats, at: int, length: int, rows: Floats) -> float:
    """Copy one head's queries, keys or values, padded with zeros. Returns the largest absolute value."""
    _, _, heads, size = qkv.shape
    top = splat(1e-12, 8)
    for i in range(length):
        for d in range(0, size, 8):
            values = load(qkv, at + 3 * heads * size * i + d, 8)
            store(rows, i * size + d, values)
            top = maximum(top, absolute(values))
    for to in range(length * size, (length + -length % COLUMNS) * size, 8):
        store(rows, to, splat(0.0, 8))
    return simd.lane_max(top)


@inline
def _rotate(
    rows: Floats, length: int, scale: float, cos: Floats, sin: Floats, block: Floats, out: Words, to: int
) -> None:
    """Write rotated rows as (blocks, size / 2, COLUMNS) words. A word is two channels that turn together."""
    half, positions = cos.shape
    size = 2 * half
    for first in range(0, length, COLUMNS):
        for i in range(0, COLUMNS, 8):
            for d in range(0, size, 8):
                simd.transpose(rows, (first + i) * size + d, size, block, d * COLUMNS + i, COLUMNS)
        for d in range(half):
            low = load(block, d * COLUMNS, COLUMNS) * scale
            high = load(block, (half + d) * COLUMNS, COLUMNS) * scale
            c, s = load(cos, d * positions + first, COLUMNS), load(sin, d * positions + first, COLUMNS)
            store(out, to + first * half + d * COLUMNS, pair_up(low * c - high * s, high * c + low * s))


@inline
def _round_values(rows: Floats, length: int, size: int, out: Words, steps: Floats) -> None:
    """Write (length / 2, size) words, each one channel of two neighbouring rows, and each channel's step."""
    for d in range(0, size, 8):
        total = top = splat(1e-12, 8)
        for i in range(0, length, 2):
            a, b = absolute(load(rows, i * size + d, 8)), absolute(load(rows, (i + 1) * size + d, 8))
            total = total + (a + b)
            top = maximum(top, maximum(a, b))
        # One value must also fit 16 bits, and rounding can add half a step to each.
        step = maximum(total, top * 4.0) / (VALUE_SUM - length / 2)
        store(steps, d, step)
        scale = splat(1.0, 8) / step
        for i in range(0, length, 2):
            a, b = load(rows, i * size + d, 8), load(rows, (i + 1) * size + d, 8)
            store(out, i // 2 * size + d, pair_up(a * scale, b * scale))


@inline
def _softmax(scores: Floats, length: int, gain: float, weights: Words) -> Any:
    """Round each lane's weights to words of two keys, and return the factor that makes their sum 1."""
    store(scores, length * COLUMNS, splat(-1e30, COLUMNS))  # The partner of an odd last key.
    top = splat(-1e30, COLUMNS)
    for j in range(0, length * COLUMNS, 2 * COLUMNS):
        top = maximum(top, maximum(load(scores, j, COLUMNS), load(scores, j + COLUMNS, COLUMNS)))
    total = splat(0.0, COLUMNS)
    for j in range(0, length * COLUMNS, 2 * COLUMNS):
        a = simd.exp2(maximum((load(scores, j, COLUMNS) - top) * gain + WEIGHT_BITS, -9.0))
        b = simd.exp2(maximum((load(scores, j + COLUMNS, COLUMNS) - top) * gain + WEIGHT_BITS, -9.0))
        store(weights, j // 2, pair_up(a, b))
        total = total + ((a + ROUNDER - ROUNDER) + (b + ROUNDER - ROUNDER))
    return splat(1.0, COLUMNS) / total


@kernel
def _attend(qkv: Const[Floats], bounds: Numbers, cos: Floats, sin: Floats, out: Floats) -> None:
    _, _, heads, size = qkv.shape
    half, positions = cos.shape
    rows = simd.aligned_empty(positions * size)
    block = simd.aligned_empty(size * COLUMNS)
    steps = simd.aligned_empty(size)
    scores = simd.aligned_empty((positions + 1) * COLUMNS)
    rotated = simd.aligned_empty(positions * size).view(np.int16)  # The queries, then the keys.
    rotated_words = rotated.view(np.int32)
    values = simd.aligned_empty(positions * half).view(np.int32)
    weights = simd.aligned_empty(positions * LANES).view(np.int16)
    weight_words = weights.view(np.int32)
    zero = simd.zeros(values, COLUMNS)
    for number in range(len(bounds) - 1):
        start = bounds[number]
        length = bounds[number + 1] - start
        for head in range(heads):
            gain = 1 / math.log(2) / math.sqrt(size)  # From a product of rounded vectors to bits.
            for part in range(3):
                top = _gather(qkv, ((3 * start + part) * heads + head) * size, length, rows)
                if part < 2:
                    scale = LONGEST / math.sqrt(size) / top
                    _rotate(rows, length, scale, cos, sin, block, rotated_words, part * positions * half)
                    gain /= scale
            _round_values(rows, length, size, values, steps)
            for first in range(0, length, COLUMNS):
                for j in range(0, length, ROWS):
                    keys = (positions + j - j % COLUMNS) * half + j % COLUMNS, 1, COLUMNS
                    tile_product(
                        ROWS,
                        zero,
                        half,
                        rotated,
                        first * half,
                        rotated_words,
                        keys,
                        scores,
                        j * COLUMNS,
                        False,
                    )
                factors = _softmax(scores, length, gain, weight_words)
                for d in range(0, size, ROWS):
                    tile_product(
                        ROWS,
                        zero,
                        (length + 1) // 2,
                        weights,
                        0,
                        values,
                        (d, 1, size),
                        block,
                        d * COLUMNS,
                        False,
                    )
                for d in range(size):
                    store(block, d * COLUMNS, load(block, d * COLUMNS, COLUMNS) * factors * item(steps, d))
                # Up to seven rows run over into the next sequence, which is written later, or spare rows.
                for i in range(0, min(COLUMNS, length - first), 8):
                    to = ((start + first + i) * heads + head) * size
                    for d in range(0, size, 8):
                        simd.transpose(block, d * COLUMNS + i, COLUMNS, out, to + d, heads * size)


def attend(qkv: Floats, packing: Packing) -> Floats:
    tokens, _, heads, size = qkv.shape
    out = aligned((tokens + 7, heads * size), np.float32)
    _attend(qkv, *packing, out)
    return out[:tokens]
