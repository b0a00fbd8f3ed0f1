"""Nearest windows: by a scan of a small database, or from FAISS's inverted lists of a large one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import Words
from homsearch.index.inverted import InvertedLists
from homsearch.index.parts import Part
from homsearch.runtime.kernels import kernel
from homsearch.runtime.openmp import load_faiss
from homsearch.runtime.simd import LANES, dot4, item, load, store

EXACT_WINDOWS = 250_000  # Past this many, a scan would cost more than the alignments.
DEEPEST = 8  # Windows fetched for each protein wanted, at which a search stops trying for more.
# For each window, how far the nearest stored windows are (by any rising measure), and their numbers or -1.
Search = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


@kernel
def _keys(blocks: Words, offsets: Words, window: Words, out: NDArray[np.int64]) -> None:
    """For each stored window, a number that sorts by falling similarity and ends in the window's own."""
    words = blocks.shape[1]
    sums = np.empty(LANES, np.int32)
    for first in range(0, len(offsets), LANES):
        total = load(offsets, first, LANES)
        for w in range(words):
            total = dot4(total, load(blocks, first * words + w * LANES, LANES), item(window, w))
        store(sums, 0, total)
        for lane in range(LANES):
            out[first + lane] = first + lane - (np.int64(sums[lane]) << 32)


class Scan:
    """Exact inner products. FAISS takes several times as long for the same bytes."""

    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        self.count = sum(map(len, parts))
        width = parts[0].shape[1]
        padded = np.concatenate([*parts, np.zeros((-self.count % LANES, width), np.int8)])
        self.blocks = padded.view(np.int32).reshape(-1, LANES, width // 4).transpose(0, 2, 1).copy()
        # The kernel takes a query with 128 added to each byte. What a query of zeros scores undoes that.
        keys = np.empty(len(padded), np.int64)
        _keys(
            self.blocks, np.zeros(len(padded), np.int32), np.full(width, -128, np.int8).view(np.int32), keys
        )
        self.offsets = (keys >> 32).astype(np.int32)

    def __call__(self, windows: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        found = np.empty((len(windows), depth), np.int64)
        keys = np.empty(len(self.offsets), np.int64)
        for row, window in zip(found, (windows ^ np.int8(-128)).view(np.int32), strict=True):
            _keys(self.blocks, self.offsets, window, keys)
            keys[: self.count].partition(depth - 1)
            row[:] = np.sort(keys[:depth])
        return found >> 32, found & 0xFFFFFFFF


def _scan_l1(stored: np.ndarray, windows: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    faiss = load_faiss()
    return faiss.knn(windows.astype(np.float32), stored, depth, faiss.METRIC_L1)


def _search_of(part: Part) -> Search:
    if part.inverted_lists and (entry := part.manifest.neighbours):
        return InvertedLists(part.inverted_lists, part.folder / entry["file"], entry["checksum"])
    stored = [shard.windows() for shard in part.shards]
    if part.manifest.metric == "l1":
        return partial(_scan_l1, np.concatenate(stored, dtype=np.float32))
    return Scan(stored)


def _search_all(
    searches: Sequence[Search], sizes: Sequence[int], windows: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest among several parts, whose windows are numbered one part after another."""
    distances, numbers = [], []
    for search, size, end in zip(searches, sizes, np.cumsum(sizes), strict=True):
        apart, found = search(windows, min(depth, size))
        distances.append(apart)
        numbers.append(np.where(found < 0, -1, found + end - size))
    apart, found = np.hstack(distances), np.hstack(numbers)
    order = np.argsort(apart, kind="stable")[:, :depth]
    return np.take_along_axis(apart, order, 1), np.take_along_axis(found, order, 1)


@kernel
def _first_turns(found: NDArray[np.int64], owners: NDArray[np.int32], proteins: int) -> NDArray[np.int64]:
    """The places in `found` where a protein turns up for the first time."""
    seen = np.empty(proteins, np.int8)
    seen[:] = 0
    places = np.empty(len(found), np.int64)
    count = 0
    for place, window in enumerate(found):
        if window >= 0 and owners[window] >= 0 and not seen[owners[window]]:
            seen[owners[window]] = 1
            places[count] = place
            count += 1
    return places[:count]


class Near(NamedTuple):
    """Proteins, each with the query's window and its own that matched, counted within the protein."""

    targets: np.ndarray
    query_windows: np.ndarray
    target_windows: np.ndarray


class Neighbours:
    """Ranks a database's proteins by their windows' similarity to a query's."""

    def __init__(self, parts: Sequence[Part]) -> None:
        counts = np.concatenate([np.diff(s.data["window_offsets"]) for part in parts for s in part.shards])
        kept = np.concatenate([part.kept for part in parts])
        # The protein of each window; -1 where another part holds the same record.
        self.owners = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32).repeat(counts)
        self.firsts = (np.cumsum(counts) - counts)[kept]
        searches = list(map(_search_of, parts))
        sizes = [sum(len(shard.data["windows"]) for shard in part.shards) for part in parts]
        self.search: Search = searches[0] if len(parts) == 1 else partial(_search_all, searches, sizes)

    def nearest(self, windows: np.ndarray, count: int) -> Near:
        """Up to `count` proteins, best first. The windows take turns, so each domain gets its share."""
        count = min(count, len(self.firsts))
        total = len(self.owners)
        depth = max(32, (1 + min(len(windows), 3)) * count // len(windows))  # Proteins turn up repeatedly.
        everyone = count == len(self.firsts)
        while True:
            found = self.search(windows, min(depth, total))[1].T.ravel()
            places = _first_turns(found, self.owners, len(self.firsts))[:count]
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
