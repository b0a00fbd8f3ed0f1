"""Nearest windows: by a scan of a small database, or from FAISS's inverted lists of a large one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import Words
from homsearch.index.manifest import Manifest
from homsearch.index.shard import Shard
from homsearch.runtime.kernels import kernel
from homsearch.runtime.simd import LANES, dot4, item, load, store

EXACT_WINDOWS = 250_000  # Past this many, a scan would cost more than the alignments.
DEEPEST = 8  # Windows fetched for each protein wanted, at which a search stops trying for more.
Search = Callable[[np.ndarray, int], np.ndarray]  # For each window, the numbers of the nearest, or -1.


@kernel
def _keys(blocks: Words, offsets: Words, window: Words, out: NDArray[np.int64]) -> None:
    """For each stored window, a number that sorts by falling similarity and ends in the window's own."""
    words, sums = blocks.shape[1], np.empty(LANES, np.int32)
    for first in range(0, len(offsets), LANES):
        total = load(offsets, first, LANES)
        for w in range(words):
            total = dot4(total, load(blocks, first * words + w * LANES, LANES), item(window, w))
        store(sums, 0, total)
        for lane in range(LANES):
            out[first + lane] = first + lane - (np.int64(sums[lane]) << 32)


class Scan:
    """Exact inner products. FAISS takes several times as long for the same bytes."""

    def __init__(self, stored: np.ndarray) -> None:
        self.count, padded = len(stored), np.pad(stored, ((0, -len(stored) % LANES), (0, 0)))
        self.offsets = -128 * padded.sum(1, dtype=np.int32)  # Undoes the 128 added to a query.
        self.blocks = padded.view(np.int32).reshape(len(padded) // LANES, LANES, -1).transpose(0, 2, 1).copy()

    def __call__(self, windows: np.ndarray, depth: int) -> np.ndarray:
        found, keys = np.empty((len(windows), depth), np.int64), np.empty(len(self.offsets), np.int64)
        for row, window in zip(found, (windows ^ np.int8(-128)).view(np.int32), strict=True):
            _keys(self.blocks, self.offsets, window, keys)
            keys[: self.count].partition(depth - 1)
            row[:] = np.sort(keys[:depth]) & 0xFFFFFFFF
        return found


def _scan_l1(stored: np.ndarray, windows: np.ndarray, depth: int) -> np.ndarray:
    import faiss

    faiss.omp_set_num_threads(1)  # Per thread: queries run side by side.
    return faiss.knn(windows.astype(np.float32), stored, depth, faiss.METRIC_L1)[1]


@kernel
def _first_turns(found: NDArray[np.int64], owners: NDArray[np.int32]) -> NDArray[np.int64]:
    """The places in `found` where a protein turns up for the first time."""
    seen, first = np.zeros(owners[-1] + 1, np.bool_), np.zeros(len(found), np.bool_)
    for place, window in enumerate(found):
        if window >= 0 and not seen[owners[window]]:
            seen[owners[window]] = first[place] = True
    return np.flatnonzero(first)


class Near(NamedTuple):
    """Proteins, each with the query's window and its own that matched, counted within the protein."""

    targets: np.ndarray
    query_windows: np.ndarray
    target_windows: np.ndarray


class Neighbours:
    """Ranks a database's proteins by their windows' similarity to a query's."""

    def __init__(self, folder: Path, shards: Sequence[Shard], manifest: Manifest) -> None:
        counts = np.concatenate([np.diff(shard.data["window_offsets"]) for shard in shards])
        self.owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        self.firsts = np.cumsum(counts) - counts
        if manifest.neighbours:
            from homsearch.index.inverted import InvertedLists  # Importing FAISS would slow every start.

            self.search: Search = InvertedLists(folder, manifest.neighbours)
            return
        stored = np.concatenate([shard.windows() for shard in shards])
        l1 = manifest.metric == "l1"
        self.search = partial(_scan_l1, stored.astype(np.float32)) if l1 else Scan(stored)

    def nearest(self, windows: np.ndarray, count: int) -> Near:
        """Up to `count` proteins, best first. The windows take turns, so each domain gets its share."""
        count, total = min(count, len(self.firsts)), len(self.owners)
        depth = max(32, (1 + min(len(windows), 3)) * count // len(windows))  # Proteins turn up repeatedly.
        everyone = count == len(self.firsts)
        while True:
            found = self.search(windows, min(depth, total)).T.ravel()
            places = _first_turns(found, self.owners)[:count]
            # Long proteins have many windows each, so digging for the last few would cost most of all.
            if len(places) == count or depth >= total or depth * len(windows) >= DEEPEST * count or everyone:
                break
            depth = int(depth * min(4, 1.5 * count / max(1, len(places)))) + 1
        targets = self.owners[found[places]].astype(np.int64)
        near = Near(targets, places % len(windows), found[places] - self.firsts[targets])
        if not everyone:
            return near
        rest = np.setdiff1d(np.arange(count), targets)
        return Near(*(np.append(a, b) for a, b in zip(near, (rest, 0 * rest, 0 * rest), strict=True)))
