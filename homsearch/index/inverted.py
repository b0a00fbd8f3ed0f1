"""FAISS's inverted lists, for a database that is too large to scan."""

import math
import mmap
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.index.mapping import damaged, release
from homsearch.index.shard import Shard
from homsearch.runtime.files import file_checksum, replacing
from homsearch.runtime.openmp import load_faiss

SCANNED_WINDOWS = 60_000  # What one search reads, about.


def write_inverted_lists(folder: Path, shards: Sequence[Shard], threads: int) -> dict[str, Any]:
    """Cluster the windows, and return the manifest's entry for the file."""
    faiss = load_faiss(threads)
    total = sum(len(shard.data["windows"]) for shard in shards)
    lists = min(int(2 * math.sqrt(total)), 16_384)
    step = max(1, total // (40 * lists))
    seen = 0
    sample = []
    for shard in shards:  # The same sample however the proteins are sharded.
        sample.append(shard.windows()[-seen % step :: step].copy())
        seen += len(shard.data["windows"])
        shard.release()
    width = sample[0].shape[1]
    quantisers = faiss.ScalarQuantizer
    kind = quantisers.QT_4bit if shards[0].compact else quantisers.QT_8bit_direct_signed
    centres = faiss.IndexFlatIP(width)
    index = faiss.IndexIVFScalarQuantizer(centres, width, lists, kind, faiss.METRIC_INNER_PRODUCT, False)
    index.cp.spherical = True
    index.cp.niter = 10
    if faiss.get_num_gpus():
        index.clustering_index = on_gpus = faiss.index_cpu_to_all_gpus(faiss.IndexFlatIP(width))  # noqa: F841
    index.train(np.concatenate(sample, dtype=np.float32))
    for shard in shards:
        index.add(shard.windows().astype(np.float32))
        shard.release()
    index.nprobe = max(16, SCANNED_WINDOWS * lists // total)
    unnamed = folder / "neighbours-new.faiss"
    with replacing(unnamed) as path, path.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    checksum = file_checksum(unnamed)
    return {"file": unnamed.replace(folder / f"neighbours-{checksum:08x}.faiss").name, "checksum": checksum}


class InvertedLists:
    """The lists stay in the mapped file, so processes share them and a search reads only its own."""

    def __init__(self, memory: mmap.mmap, path: Path, checksum: int) -> None:
        self._bytes = np.frombuffer(memory, np.uint8)  # FAISS points into these without owning them.
        found = 0
        for start in range(0, len(memory), 1 << 26):
            found = zlib.crc32(self._bytes[start : start + (1 << 26)].data, found)
            release(memory)
        if found != checksum:
            raise damaged(path, "it differs from what was written")
        faiss = load_faiss()
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._bytes), len(memory))
        self.index: Any = faiss.read_index(reader)

    def __call__(self, windows: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        faiss = load_faiss()
        # At full depth, this probes every list.
        probes = max(self.index.nprobe, 8 * depth * self.index.nlist // self.index.ntotal)
        options = faiss.SearchParametersIVF(nprobe=probes)
        products, found = self.index.search(windows.astype(np.float32), depth, params=options)
        return -products, found
