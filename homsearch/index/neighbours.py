"""Nearest windows, by FAISS: exact for small databases, from inverted lists for large ones."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

from homsearch.files import file_checksum, replacing
from homsearch.index.shard import Shard, damaged

EXACT_WINDOWS = 250_000  # Past this many, a scan would cost more than the alignments.
SCANNED_WINDOWS = 60_000  # What one search of the inverted lists reads, about.
DEEPEST = 8  # Windows fetched for each protein wanted, at which a search stops trying for more.
_BYTES = faiss.ScalarQuantizer.QT_8bit_direct_signed  # Needs no training, and its sums are exact.
_SIMILARITY = faiss.METRIC_INNER_PRODUCT


def _window_count(shards: Sequence[Shard]) -> int:
    return sum(len(shard.data["windows"]) for shard in shards)


def write_inverted_lists(folder: Path, shards: Sequence[Shard], threads: int) -> dict[str, Any] | None:
    """Cluster the windows of a large database, and return the manifest's entry for the file."""
    total = _window_count(shards)
    if total <= EXACT_WINDOWS:
        return None
    faiss.omp_set_num_threads(threads)
    width, lists = shards[0].data["windows"].shape[1], min(int(2 * math.sqrt(total)), 16_384)
    index = faiss.IndexIVFScalarQuantizer(faiss.IndexFlatIP(width), width, lists, _BYTES, _SIMILARITY, False)
    step, seen, sample = max(1, total // (40 * lists)), 0, []
    for shard in shards:  # The same sample however the proteins are sharded.
        sample.append(shard.windows()[-seen % step :: step].astype(np.float32))
        seen += len(shard.data["windows"])
        shard.release()
    index.cp.spherical = True
    index.train(np.concatenate(sample))
    for shard in shards:
        index.add(shard.windows().astype(np.float32))
        shard.release()
    index.nprobe = max(16, SCANNED_WINDOWS * lists // total)
    unnamed = folder / "neighbours-new.faiss"
    with replacing(unnamed) as path, path.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
    checksum = file_checksum(unnamed)
    return {"file": unnamed.replace(folder / f"neighbours-{checksum:08x}.faiss").name, "checksum": checksum}


class Near(NamedTuple):
    """Proteins, each with the query's window and its own that matched, counted within the protein."""

    targets: np.ndarray
    query_windows: np.ndarray
    target_windows: np.ndarray


class Neighbours:
    """Ranks a database's proteins by their windows' similarity to a query's."""

    def __init__(self, folder: Path, shards: Sequence[Shard], stored: dict[str, Any] | None) -> None:
        counts = np.concatenate([np.diff(shard.data["window_offsets"]) for shard in shards])
        self.owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        self.firsts = np.cumsum(counts) - counts
        if stored:
            path = folder / stored["file"]
            if not path.is_file() or file_checksum(path) != stored["checksum"]:
                raise damaged(path, "it is missing or differs from what was written")
            self.index = faiss.read_index(str(path))
        else:
            self.index = faiss.IndexScalarQuantizer(shards[0].data["windows"].shape[1], _BYTES, _SIMILARITY)
            for shard in shards:
                self.index.add_sa_codes(shard.windows().view(np.uint8) ^ np.uint8(128))

    def nearest(self, windows: np.ndarray, count: int) -> Near:
        """Up to `count` proteins, best first. The windows take turns, so each domain gets its share."""
        faiss.omp_set_num_threads(1)  # Per thread: queries run side by side.
        count, total = min(count, len(self.firsts)), len(self.owners)
        depth = max(
            32, (2 + min(len(windows) - 1, 2)) * count // len(windows)
        )  # Proteins turn up repeatedly.
        everyone = count == len(self.firsts)
        while True:
            options = None
            if isinstance(self.index, faiss.IndexIVF):  # At full depth, this probes every list.
                probes = max(self.index.nprobe, 8 * depth * self.index.nlist // total)
                options = faiss.SearchParametersIVF(nprobe=probes)  # type: ignore[call-arg]
            _, found = self.index.search(windows.astype(np.float32), min(depth, total), params=options)
            found = found.T.ravel()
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
