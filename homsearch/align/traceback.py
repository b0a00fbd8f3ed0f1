"""The best single alignment, traced back from checkpoints so that long pairs need no full matrix."""

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import BEFORE, BEST, GAP, MATCH, Profile, Words, blocked, start_state, sweep
from homsearch.runtime.kernels import kernel
from homsearch.runtime.simd import LANES

STRIP_CELLS = 1 << 20


@kernel
def _place(i: int, segments: int) -> int:
    return i % segments * LANES + i // segments


@kernel
def best_path(profile: Profile, target: Words, variants: Words, strip_cells: int) -> NDArray[np.int32]:
    """The matched (query, target) positions, 0-based and rising."""
    segments, columns = len(profile.words), len(target)
    n = segments * LANES
    strip = min(columns, max(strip_cells // n, int(np.sqrt(columns))))
    cells, state = np.empty((strip, 3, n), np.float32), start_state(BEST, profile)
    checkpoints = np.empty((-(-columns // strip), len(state)), np.float32)
    best, j, first = -np.inf, 0, 0
    for first in range(0, columns, strip):
        checkpoints[first // strip] = state
        part = slice(first, first + strip)
        score, column = sweep(BEST, profile, target[part], variants[part], state, cells)
        if score > best:
            best, j = score, first + column

    path, count = np.empty((min(profile.length, columns), 2), np.int32), 0
    i, wanted, in_gap = -1, np.float32(0), False
    while j >= 0:  # One target column a step; `wanted` is the value that the next column was built on.
        if j < first:
            first = j - j % strip
            part = slice(first, j + 1)
            sweep(BEST, profile, target[part], variants[part], checkpoints[first // strip].copy(), cells)
        cell = cells[j - first]
        if i < 0:
            lane_major = cell[MATCH].argmax()
            i = lane_major % LANES * segments + lane_major // LANES
        else:
            match, gap = cell[MATCH, _place(i, segments)], cell[GAP, _place(i, segments)]
            if in_gap:
                in_gap = match - profile.gap_open < gap - profile.gap_extend
            elif match != wanted:
                in_gap = gap == wanted
                if not in_gap:  # A gap in the target: find the row that opened it.
                    top, end = -np.inf, i
                    for row in range(end):
                        value = cell[MATCH, _place(row, segments)] - (end - row) * profile.gap_extend
                        if value >= top:
                            top, i = value, row
        if not in_gap:
            count += 1
            path[-count, 0], path[-count, 1] = i, j
            wanted = cell[BEFORE, _place(i, segments)]
            if wanted <= 0:
                break
            i -= 1
        j -= 1
    return path[len(path) - count :].copy()


@kernel
def mask(profile: Profile, variants: Words, path: NDArray[np.int32]) -> tuple[Profile, Words]:
    """Rule out the rectangle that `path` spans. `variants` has an entry for each target column."""
    offsets, variants, segments = profile.offsets, variants.copy(), len(profile.words)
    inside = variants[path[0, 1] : path[-1, 1] + 1]
    used = np.unique(inside)
    added = offsets[used]
    for i in range(path[0, 0], path[-1, 0] + 1):
        place = _place(i, segments)
        added[:, place] = offsets[0, place] + blocked(profile.gain)
    inside[:] = len(offsets) + np.searchsorted(used, inside)
    offsets = np.concatenate((offsets, added))
    return Profile(
        profile.words,
        profile.starts,
        offsets,
        profile.length,
        profile.gain,
        profile.gap_open,
        profile.gap_extend,
    ), variants
