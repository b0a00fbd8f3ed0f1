"""Where a batch of full alignments runs: on this thread, on all of them, or on the GPU."""

from collections.abc import Callable

import numpy as np

from homsearch.align.sweep import Floats, Profile, Words, forward_many
from homsearch.runtime.devices import Device, runs_triton
from homsearch.runtime.parallel import ordered_map

Kernel = Callable[[Profile, Words, np.ndarray, np.ndarray], Floats]  # Scores each `words[start:end]`.
GPU_CELLS, SHARED_CELLS = 1 << 24, 1 << 28  # Smaller jobs are done before they could be handed over.


def full_kernel(device: Device, threads: int) -> Kernel:
    def kernel(profile: Profile, words: Words, starts: np.ndarray, ends: np.ndarray) -> Floats:
        cells = profile.length * int((ends - starts).sum())
        if cells > GPU_CELLS and runs_triton(device):
            from homsearch.align import gpu

            return gpu.forward_many(profile, words, starts, ends, device)
        if threads == 1 or cells < SHARED_CELLS:
            return forward_many(profile, words, starts, ends)
        parts = zip(np.array_split(starts, 4 * threads), np.array_split(ends, 4 * threads), strict=True)
        return np.concatenate(
            list(ordered_map(lambda part: forward_many(profile, words, *part), parts, threads))
        )

    return kernel
