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
    is_outdated: Callable[[np.ndarray], bool] = lambda _: False,
) -> list[np.ndarray]:
    """An array for each sequence. `folder` must be particular to what `work` does.

    A kept batch is run again if any of its arrays `is_outdated`.
    """
    folder.mkdir(parents=True, exist_ok=True)

    def run(batch: list[str]) -> list[np.ndarray]:
        path = folder / f"{hashlib.sha256(' '.join(batch).encode()).hexdigest()[:24]}.npz"
        if path.exists():
            with np.load(path) as file:
                if not any(map(is_outdated, kept := list(file.values()))):
                    return kept
        made = work(batch)
        np.savez(image := io.BytesIO(), *made)
        with replacing(path) as temporary:
            temporary.write_bytes(image.getbuffer())
        return made

    results: list[np.ndarray] = []
    for arrays in ordered_map(run, in_batches(sequences, len, BATCH_RESIDUES), threads):
        results += arrays
        progress(len(results), len(sequences))
    return results
