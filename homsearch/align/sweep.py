"""The local alignment recurrence, vectorised along the query in Farrar's striped layout.

    M[i, j] = match[i, j] * (1 + D[i - 1, j - 1])        D = M + X + Y
    X[i, j] = M[i, j - 1] * open + X[i, j - 1] * extend
    Y[i, j] = M[i - 1, j] * open + Y[i - 1, j] * extend

One sweep serves three arithmetics: odds (fastest, but overflows near 127 bits), their logarithms,
and the best path alone. Query position `lane * segments + segment` sits at `segment * LANES + lane`.
Y is first run within each lane; what crosses lanes is summed afterwards and added, exactly, while
the next column is computed. Scores here are in bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from homsearch.runtime import simd
from homsearch.runtime.kernels import Const, inline, kernel
from homsearch.runtime.simd import LANES, exp2, item, load, maximum, minimum, shift, splat, store, widen
from homsearch.runtime.simd import small_dot4 as dot4

Floats = NDArray[np.float32]
Words = NDArray[np.int32]
Numbers = NDArray[np.int64]
WIDTH = 32  # Bytes in a residue's vector.
ODDS, LOGS, BEST = range(3)
BEFORE, MATCH, GAP = range(3)  # What a sweep can keep of each cell: 1 + D[i - 1, j - 1], M and X.


class Profile(NamedTuple):
    """A query, striped. A match scores the dot product of two residues' vectors, plus an offset.

    Each target column picks a variant of the offsets, as a rule by its letter.
    """

    words: Words  # (segments, WIDTH / 4, LANES), or of no width if letters alone count.
    starts: Words  # (segments * LANES,): of the dot products
    offsets: Words  # (variants, segments * LANES); masking adds variants
    length: int
    gain: float  # Bits for one unit of an integer dot product.
    gap_open: float
    gap_extend: float


@inline
def blocked(gain: float) -> int:
    """An offset that rules a cell out, yet keeps its odds a normal float."""
    return int(-70 / gain)


@inline
def place_of(position: int, segments: int) -> int:
    """Where a query position lies in a striped row."""
    return position % segments * LANES + position // segments


@kernel
def _unfilled(length: int, width: int, variants: int, costs: Const[Floats]) -> Profile:
    """A profile with `width` words for each residue, all zero, and with every position ruled out."""
    segments = -(-length // LANES)
    n = segments * LANES
    words = simd.aligned_empty(n * width).view(np.int32)
    starts = np.empty(n, np.int32)
    offsets = np.empty(variants * n, np.int32)
    # As Python's floats, or a profile that came through Python would be of another type, and compiled apart.
    gain, opening, extension = np.float64(costs[0]), np.float64(costs[2]), np.float64(costs[3])
    words[:] = 0
    starts[:] = 0
    offsets[:] = blocked(gain)
    shaped = words.reshape(segments, width, LANES)
    return Profile(shaped, starts, offsets.reshape(variants, n), length, gain, opening, extension)


@kernel
def stripe(vectors: Const[NDArray[np.int8]], costs: Const[Floats]) -> Profile:
    """Lay out a query. `costs` is the gain, then the shift, gap opening and extension in bits."""
    profile = _unfilled(len(vectors), WIDTH // 4, 1, costs)
    words, starts, offsets = profile[:3]
    source = vectors.view(np.int32)
    offset = -round(costs[1] / costs[0])
    for i in range(len(vectors)):
        lane, segment = divmod(i, len(words))
        offsets[0, segment * LANES + lane] = offset
        for w in range(WIDTH // 4):
            words[segment, w, lane] = source[i, w]
    for k in range(0, len(starts), LANES):
        start = load(starts, k, LANES)
        for w in range(WIDTH // 4):
            start = simd.small_start(start, load(words, WIDTH // 4 * k + w * LANES, LANES))
        store(starts, k, start)
    return profile


@kernel
def stripe_letters(scores: Const[NDArray[np.int8]], costs: Const[Floats]) -> Profile:
    """Lay out a query that has a score for each target letter, and no vectors. `costs` as for `stripe`."""
    profile = _unfilled(len(scores), 0, scores.shape[1], costs)
    offsets = profile.offsets
    for i in range(len(scores)):
        place = place_of(i, len(profile.words))
        for letter in range(scores.shape[1]):
            offsets[letter, place] = scores[i, letter]
    return profile


@inline
def _plus(mode: int, a: Any, b: Any) -> Any:
    if mode == ODDS:
        return a + b
    high = maximum(a, b)
    if mode == BEST:
        return high
    u = exp2(maximum(minimum(a, b) - high, -60.0))
    return high + u * (((u * -0.08001087 + 0.31546761) * u - 0.67293419) * u + 1.43730217)  # log2(1 + u)


@inline
def _times(mode: int, a: Any, b: Any) -> Any:
    return a * b if mode == ODDS else a + b


@inline
def _constant(mode: int, bits: float) -> Any:
    # Denormal floats are slow, and odds this small cannot matter below the overflow.
    return splat((2.0**bits if bits > -120 else 0.0) if mode == ODDS else bits, LANES)


@kernel
def start_state(mode: int, profile: Profile) -> Floats:
    """X, the lane-local D and the Y that enters each lane, then room for `match_four`."""
    state = simd.aligned_empty((6 * len(profile.words) + 1) * LANES + WIDTH)
    state[: (2 * len(profile.words) + 1) * LANES] = 0 if mode == ODDS else -1e30
    return state


@inline
def match_four(
    mode: int, profile: Profile, target: Const[Words], variants: Const[Words], j: int, state: Floats
) -> None:
    """Match scores of four columns at once: one column's dot products would wait on each other."""
    words, starts, offsets = profile[:3]
    n = len(words) * LANES
    last = len(target) - 1
    at = 6 * n + LANES
    for c in range(4 if words.shape[1] else 0):
        store(state, at + 8 * c, simd.to_unsigned(load(target, 8 * min(j + c, last), 8)))
    v0 = v1 = v2 = v3 = 0
    if len(variants):
        v0, v1 = n * item(variants, j), n * item(variants, min(j + 1, last))
        v2, v3 = n * item(variants, min(j + 2, last)), n * item(variants, min(j + 3, last))
    for k in range(0, n, LANES):
        a = b = c = d = load(starts, k, LANES)
        if words.shape[1]:
            for w in range(8):
                # Within the unit ball, only a vector that lies almost wholly in two coordinates could clip.
                query = load(words, 8 * k + w * LANES, LANES)
                a, b = dot4(a, query, item(state, at + w)), dot4(b, query, item(state, at + 8 + w))
                c, d = dot4(c, query, item(state, at + 16 + w)), dot4(d, query, item(state, at + 24 + w))
        a, b = widen(load(offsets, v0 + k, LANES), a), widen(load(offsets, v1 + k, LANES), b)
        c, d = widen(load(offsets, v2 + k, LANES), c), widen(load(offsets, v3 + k, LANES), d)
        scores = simd.to_float(simd.join(simd.join(a, b), simd.join(c, d))) * profile.gain
        store(state, 2 * n + LANES + 4 * k, exp2(scores) if mode == ODDS else scores)


@inline
def _sweep(
    mode: int, profile: Profile, target: Const[Words], variants: Const[Words], state: Floats, cells: Floats
) -> Any:
    segments = len(profile.words)
    n = segments * LANES
    keep = mode != ODDS and len(cells) > 0
    one, zero = _constant(mode, 0.0), _constant(mode, -1e30)
    floor = splat(1e-20 if mode == ODDS else 0.0, LANES)
    opening, extend = _constant(mode, -profile.gap_open), _constant(mode, -profile.gap_extend)
    span = -profile.gap_extend * segments
    by1, by2 = _constant(mode, span), _constant(mode, 2 * span)
    by4, by8 = _constant(mode, 4 * span), _constant(mode, 8 * span)
    to_last = _constant(mode, span + profile.gap_extend)
    carry = load(state, 2 * n, LANES)
    total = zero
    best, best_column = -1e30, 0
    for j in range(len(target)):
        if j % 4 == 0:
            match_four(mode, profile, target, variants, j, state)
        matches = 2 * n + (1 + j % 4) * LANES
        last = _plus(mode, load(state, 2 * n - LANES, LANES), _times(mode, carry, to_last))
        diagonal = shift(last, zero, 1)
        y = column = zero
        for k in range(0, n, LANES):
            before = _plus(mode, one, diagonal)
            m = _times(mode, load(state, matches + 4 * k, LANES), before)
            x = load(state, k, LANES)
            if keep:
                store(cells, (3 * j + BEFORE) * n + k, before)
                store(cells, (3 * j + MATCH) * n + k, m)
                store(cells, (3 * j + GAP) * n + k, x)
            diagonal = _plus(mode, load(state, n + k, LANES), carry)
            carry = _times(mode, carry, extend) + floor
            store(state, n + k, _plus(mode, _plus(mode, m, x), y))
            opened = _times(mode, m, opening)
            store(state, k, _plus(mode, opened, _times(mode, x, extend)))
            y = _plus(mode, opened, _times(mode, y, extend))
            column = _plus(mode, column, m)
        carry = shift(y, zero, 1)
        carry = _plus(mode, carry, _times(mode, shift(carry, zero, 1), by1))
        carry = _plus(mode, carry, _times(mode, shift(carry, zero, 2), by2))
        carry = _plus(mode, carry, _times(mode, shift(carry, zero, 4), by4))
        if LANES > 8:
            carry = _plus(mode, carry, _times(mode, shift(carry, zero, 8), by8))
        total = _plus(mode, total, column)
        if mode == BEST and simd.lane_max(column) > best:
            best, best_column = simd.lane_max(column), j
        due = mode == ODDS and (j % 32 == 31 or j == len(target) - 1)
        if due and simd.lane_max(minimum(total, 1e36)) > 1e35:  # `minimum` also catches NaN.
            return np.inf, 0
    store(state, 2 * n, carry)
    if mode == ODDS:
        best = np.log2(simd.lane_sum(total))
    elif mode == LOGS:
        best = simd.lane_max(total)
        best += np.log2(simd.lane_sum(exp2(maximum(total - best, -60.0))))
    return best, best_column


@kernel
def sweep(
    mode: int, profile: Profile, target: Const[Words], variants: Const[Words], state: Floats, cells: Floats
) -> tuple[float, int]:
    """Advance `state` over `target`, and return the score and, for BEST, the column where it ends.

    `variants` picks each column's row of offsets, or is empty. `cells`, (columns, 3, positions),
    receives the matrix unless it is empty. ODDS returns infinity on overflow.
    """
    # A constant mode in each call lets the compiler drop the other two from the loop.
    if mode == ODDS:
        return _sweep(ODDS, profile, target, variants, state, cells)
    if mode == LOGS:
        return _sweep(LOGS, profile, target, variants, state, cells)
    return _sweep(BEST, profile, target, variants, state, cells)


@kernel
def forward(profile: Profile, target: Const[Words], variants: Const[Words]) -> float:
    """The sum over all local alignments, divided by both lengths, in nats."""
    nothing = np.empty((0, 0, 0), np.float32)
    bits, _ = sweep(ODDS, profile, target, variants, start_state(ODDS, profile), nothing)
    if bits == np.inf:
        bits, _ = sweep(LOGS, profile, target, variants, start_state(LOGS, profile), nothing)
    return bits * np.log(2.0) - np.log(profile.length * len(target))


@kernel
def forward_many(
    profile: Profile, targets: Const[Words], starts: Const[Numbers], ends: Const[Numbers]
) -> Floats:
    """Score each `targets[start:end]`."""
    scores = np.empty(len(starts), np.float32)
    unmasked = np.empty(0, np.int32)
    for k in range(len(starts)):
        scores[k] = forward(profile, targets[starts[k] : ends[k]], unmasked)
    return scores
