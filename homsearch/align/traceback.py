"""The best single alignment, traced back from checkpoints so that long pairs need no full matrix."""

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import (
    BEFORE,
    BEST,
    GAP,
    MATCH,
    Profile,
    Words,
    blocked,
    place_of,
    start_state,
    sweep,
)
from homsearch.runtime.kernels import Const, inline, kernel
from homsearch.runtime.simd import LANES, load, store

STRIP_CELLS = 1 << 20


@inline
def _copy(source: Const[np.ndarray], at: int, target: np.ndarray, to: int, count: int) -> None:
    """Copy whole vectors. Assigning one array to another would take numba seconds to compile."""
    for k in range(0, count, LANES):
        store(target, to + k, load(source, at + k, LANES))


@kernel
def best_path(
    profile: Profile, target: Const[Words], variants: Const[Words], strip_cells: int
) -> NDArray[np.int32]:
    """The matched (query, target) positions, 0-based and rising."""
    segments = len(profile.words)
    columns = len(target)
    n = segments * LANES
    strip = min(columns, max(strip_cells // n, int(np.sqrt(columns))))
    cells = np.empty((strip, 3, n), np.float32)
    state = start_state(BEST, profile)
    checkpoints = np.empty(-(-columns // strip) * len(state), np.float32)
    best, j = -np.inf, 0
    first = 0
    for first in range(0, columns, strip):
        _copy(state, 0, checkpoints, first // strip * len(state), len(state))
        part = slice(first, first + strip)
        score, column = sweep(BEST, profile, target[part], variants[part], state, cells)
        if score > best:
            best, j = score, first + column

    path = np.empty((min(profile.length, columns), 2), np.int32)
    count = 0
    i = -1
    wanted = np.float32(0)  # The value that the column after this one was built on.
    in_gap = False
    while j >= 0:  # One target column a step.
        if j < first:
            first = j - j % strip
            part = slice(first, j + 1)
            _copy(checkpoints, first // strip * len(state), state, 0, len(state))
            sweep(BEST, profile, target[part], variants[part], state, cells)
        cell = cells[j - first]
        if i < 0:
            lane_major = cell[MATCH].argmax()
            i = lane_major % LANES * segments + lane_major // LANES
        else:
            match, gap = cell[MATCH, place_of(i, segments)], cell[GAP, place_of(i, segments)]
            if in_gap:
                in_gap = match - profile.gap_open < gap - profile.gap_extend
            elif match != wanted:
                in_gap = gap == wanted
                if not in_gap:  # A gap in the target: find the row that opened it.
                    top = -np.inf
                    end = i
                    for row in range(end):
                        value = cell[MATCH, place_of(row, segments)] - (end - row) * profile.gap_extend
                        if value >= top:
                            top, i = value, row
        if not in_gap:
            count += 1
            path[-count, 0], path[-count, 1] = i, j
            wanted = cell[BEFORE, place_of(i, segments)]
            if wanted <= 0:
                break
            i -= 1
        j -= 1
    return path[len(path) - count :]


def letter_path(profile: Profile, letters: np.ndarray) -> NDArray[np.int32]:
    """As `best_path`, for a profile of letters alone."""
    return best_path(profile, np.empty((len(letters), 0), np.int32), letters.astype(np.int32), STRIP_CELLS)


@kernel
def mask(profile: Profile, variants: Const[Words], path: Const[NDArray[np.int32]]) -> tuple[Profile, Words]:
    """Rule out the rectangle that `path` spans. `variants` has an entry for each target column."""
    words, starts, old, length, gain, gap_open, gap_extend = profile
    count, n = old.shape
    masked = np.empty(count, np.int32)  # Each variant that the rectangle's columns use gets a masked copy.
    masked[:] = 0
    renamed = np.empty(len(variants), np.int32)
    for j in range(len(variants)):
        renamed[j] = variants[j]
        if path[0, 1] <= j <= path[-1, 1]:
            if not masked[variants[j]]:
                masked[variants[j]] = count
                count += 1
            renamed[j] = masked[variants[j]]
    offsets = np.empty((count, n), np.int32)
    _copy(old, 0, offsets, 0, old.size)
    for variant in range(len(old)):
        if masked[variant]:
            _copy(old, variant * n, offsets, masked[variant] * n, n)
    for i in range(path[0, 0], path[-1, 0] + 1):
        place = place_of(i, len(words))
        for variant in range(len(old), count):
            offsets[variant, place] = old[0, place] + blocked(gain)
    return Profile(words, starts, offsets, length, gain, gap_open, gap_extend), renamed
