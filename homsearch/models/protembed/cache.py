"""Running many searches on all cores, and keeping each finished batch against a kill."""

import hashlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from homsearch.runtime.files import replacing
from homsearch.runtime.parallel import Progress, in_batches, ordered_map

BATCH_RESIDUES = 4000


def cached_map(
    work: Callable[[Sequence[str]], list[np.ndarray]],
    sequences: Sequence[str],
    folder: Path,
    threads: int,
    progress: Progress,
) -> list[np.ndarray]:
    """An array for each sequence. `folder` must be particular to what `work` does."""
    folder.mkdir(parents=True, exist_ok=True)

    def run(batch: list[str]) -> list[np.ndarray]:
        path = folder / f"{hashlib.sha256(' '.join(batch).encode()).hexdigest()[:24]}.npz"
        if not path.exists():
            np.savez(image := io.BytesIO(), *work(batch))
            with replacing(path) as temporary:
                temporary.write_bytes(image.getbuffer())
        with np.load(path) as arrays:
            return list(arrays.values())

    results: list[np.ndarray] = []
    for arrays in ordered_map(run, in_batches(sequences, len, BATCH_RESIDUES), threads):
        results += arrays
        progress(len(results), len(sequences))
    return results
