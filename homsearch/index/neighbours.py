"""Nearest windows: by a scan of a small database, or from FAISS's inverted lists of a large one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from homsearch.encoders.windows import products
from homsearch.index.manifest import Manifest
from homsearch.index.shard import Shard

EXACT_WINDOWS = 250_000  # Past this many, a scan would cost more than the alignments.
DEEPEST = 8  # Windows fetched for each protein wanted, at which a search stops trying for more.
Search = Callable[[np.ndarray, int], np.ndarray]  # For each window, the numbers of the nearest, or -1.


def _scan(stored: np.ndarray, windows: np.ndarray, depth: int) -> np.ndarray:
    """FAISS takes several times as long for the same int8 products."""
    found, numbers = [], np.arange(len(stored))
    for first in range(0, len(windows), 8):
        keys = numbers - (products(stored, windows[first : first + 8]).T.astype(np.int64, "C") << 32)
        keys.partition(depth - 1)
        found.append(np.sort(keys[:, :depth]) & 0xFFFFFFFF)
    return np.concatenate(found)


def _scan_l1(stored: np.ndarray, windows: np.ndarray, depth: int) -> np.ndarray:
    import faiss

    faiss.omp_set_num_threads(1)  # Per thread: queries run side by side.
    return faiss.knn(windows.astype(np.float32), stored, depth, faiss.METRIC_L1)[1]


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
        self.search = partial(_scan_l1, stored.astype(np.float32)) if l1 else partial(_scan, stored)

    def nearest(self, windows: np.ndarray, count: int) -> Near:
        """Up to `count` proteins, best first. The windows take turns, so each domain gets its share."""
        count, total = min(count, len(self.firsts)), len(self.owners)
        depth = max(32, (1 + min(len(windows), 3)) * count // len(windows))  # Proteins turn up repeatedly.
        everyone = count == len(self.firsts)
        while True:
            found = self.search(windows, min(depth, total)).T.ravel()
            places = np.flatnonzero(found >= 0)
            places = places[np.sort(np.unique(self.owners[found[places]], return_index=True)[1])[:count]]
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
