"""The best gapped local alignment of one profile with every target, in saturating bytes.

Each lane of a vector reads a target of its own, and takes the next one when that ends (Rognes 2011). So the
scan reads plain letters where they lie, and an index needs no second copy of them.

    M[i, j] = H[i - 1, j - 1] + match        g = max(G[i - 1, j], G[i, j - 1])
    H[i, j] = max(M[i, j], g)                G[i, j] = max(M[i, j] - open, g - extend)

One state, G, serves gaps on both sides, which saves a fifth of the work. A gap can therefore turn a corner
without a second opening, and a score is never below Smith-Waterman's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from homsearch.runtime import simd
from homsearch.runtime.kernels import inline, kernel
from homsearch.runtime.simd import load, store
from homsearch.runtime.simd_bytes import BYTE_LANES as LANES
from homsearch.runtime.simd_bytes import (
    TABLE,
    add,
    higher,
    index_in,
    look_up,
    lower,
    prefetch,
    repeat,
    subtract,
)

ZERO = -128  # The byte that stands for a score of 0, so that saturation is the floor of a local alignment.
SATURATED = 255  # A score that means at least this much.
STEPS = 16  # In a strip of columns. Each takes four letters of every lane.
STRIP = 4 * STEPS
Bytes = NDArray[np.int8]
Numbers = NDArray[np.int64]


def scan_table(scores: np.ndarray) -> Bytes:
    """From whole scores for the letters A to Z, to rows that the low bits of a letter's ASCII code index."""
    table = np.full((len(scores), TABLE), ZERO, np.int8)  # Entry 0 pads a target's last step.
    table[:, 1:27] = scores
    return table


@inline
def _cell(diagonal: Any, match: Any, above: Any, left: Any, opening: Any, extension: Any) -> tuple[Any, Any]:
    matched = add(diagonal, match)
    gap = higher(above, left)
    return higher(matched, gap), higher(subtract(matched, opening), subtract(gap, extension))


@kernel
def _align_strip(
    table: Bytes,
    opening: int,
    extension: int,
    words: NDArray[np.int32],
    ceilings: Bytes,
    state: Bytes,
    bests: Bytes,
) -> None:
    """Advance over a strip. `state` has H and G of the last column, and `bests` the best after each step."""
    zero, opened, extended = repeat(ZERO), repeat(opening), repeat(extension)
    best = load(bests, (STEPS - 1) * LANES, LANES)
    for step in range(STEPS):
        four = load(words, step * LANES, LANES)
        c0, c1, c2, c3 = index_in(four, 0), index_in(four, 1), index_in(four, 2), index_in(four, 3)
        ceiling = load(ceilings, step * LANES, LANES)  # Wipes the lanes that start a target.
        best = lower(best, ceiling)
        d0 = d1 = d2 = d3 = g0 = g1 = g2 = g3 = zero
        for i in range(len(table)):
            row, at = load(table, i * TABLE, TABLE), 2 * i * LANES
            left = lower(load(state, at + LANES, LANES), ceiling)
            h0, g0 = _cell(d0, look_up(row, c0), g0, left, opened, extended)
            d0 = lower(load(state, at, LANES), ceiling)
            h1, g1 = _cell(d1, look_up(row, c1), g1, g0, opened, extended)
            h2, g2 = _cell(d2, look_up(row, c2), g2, g1, opened, extended)
            h3, g3 = _cell(d3, look_up(row, c3), g3, g2, opened, extended)
            store(state, at, h3)
            store(state, at + LANES, g3)
            best = higher(best, higher(higher(h0, h1), higher(h2, h3)))
            d1, d2, d3 = h0, h1, h2
        store(bests, step * LANES, best)


@kernel
def scan(
    table: Bytes, opening: int, extension: int, letters: NDArray[np.uint8], starts: Numbers, ends: Numbers
) -> NDArray[np.uint8]:
    """Score each `letters[start:end]`, none of them empty. Lanes idle least if the longest come first."""
    scores = np.zeros(len(starts), np.uint8)
    state = simd.aligned_empty(len(table) * LANES // 2).view(np.int8)
    rows = np.zeros(LANES * 2 * STRIP, np.uint8)  # Each lane's letters, with room for a copy to run over.
    row_words, words = rows.view(np.int32), np.empty(STEPS * LANES, np.int32)
    ceilings, bests = np.empty(STEPS * LANES, np.int8), np.empty(STEPS * LANES, np.int8)
    targets, at, end = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    ending = np.empty((STEPS * LANES, 2), np.int64)  # Targets that end in the strip, and where in `bests`.
    started = finished = 0
    while finished < len(starts):
        ceilings[:] = 127
        count = 0
        for lane in range(LANES):
            step = 0
            while step < STEPS:
                if at[lane] == end[lane]:
                    if started == len(starts):
                        break
                    targets[lane], at[lane], end[lane] = started, starts[started], ends[started]
                    ceilings[step * LANES + lane] = ZERO
                    started += 1
                source, to = at[lane], lane * 2 * STRIP + 4 * step
                size = min(end[lane] - source, STRIP - 4 * step)
                if source + STRIP <= len(letters):
                    store(rows, to, load(letters, source, STRIP))
                    prefetch(letters, source + 2 * STRIP)
                else:
                    for k in range(size):
                        rows[to + k] = letters[source + k]
                rows[to + size] = rows[to + size + 1] = rows[to + size + 2] = 0
                at[lane] += size
                step += (size + 3) // 4
                if at[lane] == end[lane]:
                    ending[count, 0], ending[count, 1] = targets[lane], (step - 1) * LANES + lane
                    count += 1
        for lane in range(0, LANES, 8):
            for step in range(0, STEPS, 8):
                simd.transpose(
                    row_words, lane * 2 * STEPS + step, 2 * STEPS, words, step * LANES + lane, LANES
                )
        _align_strip(table, opening, extension, words, ceilings, state, bests)
        for k in range(count):
            scores[ending[k, 0]] = np.int64(bests[ending[k, 1]]) - ZERO
        finished += count
    return scores
