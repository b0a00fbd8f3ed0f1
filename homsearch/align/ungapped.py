"""A cheap score that decides who gets a full alignment: the best stretch of one diagonal.

It reads every STRIDE-th residue of the target only. Along a diagonal the query then advances as fast, so
the query's STRIDE interleaved subsequences are laid end to end, and every diagonal is still seen.
"""

import numpy as np
from numpy.typing import NDArray

from homsearch.align import Scoring
from homsearch.align.sweep import BEST, Floats, Numbers, Profile, Words, match_four, start_state
from homsearch.runtime import simd
from homsearch.runtime.kernels import Const, kernel
from homsearch.runtime.simd import LANES, load, maximum, splat, store

STRIDE = 4


def ungapped_profile(vectors: NDArray[np.int8], scoring: Scoring) -> Profile:
    return scoring.profile(np.concatenate([vectors[k::STRIDE] for k in range(STRIDE)]))


@kernel
def ungapped_many(
    profile: Profile, targets: Const[Words], starts: Const[Numbers], ends: Const[Numbers]
) -> Floats:
    """Score each `targets[start:end]`, in nats and less the logarithm of both lengths."""
    scores = np.empty(len(starts), np.float32)
    unmasked = np.empty(0, np.int32)
    n = len(profile.words) * LANES
    zero = splat(0.0, LANES)
    state = start_state(BEST, profile)
    for number in range(len(starts)):
        target = np.empty(((ends[number] - starts[number] - 1) // STRIDE + 1, 8), np.int32)
        best = zero
        for j in range(len(target)):
            store(target, 8 * j, load(targets, 8 * (starts[number] + STRIDE * j), 8))
        state[:n] = 0
        for j in range(len(target)):
            if j % 4 == 0:
                match_four(BEST, profile, target, unmasked, j, state)
            matches = 2 * n + (1 + j % 4) * LANES
            diagonal = simd.shift(load(state, n - LANES, LANES), zero, 1)
            for k in range(0, n, LANES):
                cell = maximum(diagonal + load(state, matches + 4 * k, LANES), zero)
                diagonal = load(state, k, LANES)
                best = maximum(best, cell)
                store(state, k, cell)
        scores[number] = STRIDE * np.log(2) * simd.lane_max(best) - np.log(profile.length * len(target))
    return scores
