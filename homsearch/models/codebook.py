"""Vectors at a quarter of their size: each run of four coordinates becomes the nearest of 256."""

import numpy as np
from numpy.typing import NDArray

from homsearch.runtime.kernels import kernel

RUN, SAMPLE, ROUNDS = 4, 30_000, 20
Bytes = NDArray[np.int8]


@kernel
def _nearest(runs: Bytes, book: NDArray[np.int32]) -> NDArray[np.uint8]:
    """`book` is (RUN, 256). In integers, so that every machine gives the same codes."""
    out = np.empty(len(runs), np.uint8)
    for k in range(len(runs)):
        a, b, c, d = np.int32(runs[k, 0]), np.int32(runs[k, 1]), np.int32(runs[k, 2]), np.int32(runs[k, 3])
        best = np.int32(1 << 30)
        for n in range(256):
            apart = (
                (a - book[0, n]) ** 2 + (b - book[1, n]) ** 2 + (c - book[2, n]) ** 2 + (d - book[3, n]) ** 2
            )
            best = min(best, np.int32(apart * 256 + n))
        out[k] = best & 255
    return out


def compress(vectors: Bytes, codebook: Bytes) -> NDArray[np.uint8]:
    """`codebook` is (runs in a vector, 256, RUN)."""
    runs = vectors.reshape(len(vectors), len(codebook), RUN).transpose(1, 0, 2).copy()
    books = codebook.transpose(0, 2, 1).astype(np.int32, order="C")
    return np.stack(list(map(_nearest, runs, books, strict=True)), 1)


@kernel
def expand(codes: NDArray[np.uint8], codebook: Bytes) -> Bytes:
    out, words = np.empty(codes.shape, np.int32), codebook.view(np.int32)
    for row in range(len(codes)):
        for run in range(codes.shape[1]):
            out[row, run] = words[run, codes[row, run], 0]
    return out.view(np.int8)


def learn_codebook(vectors: Bytes) -> Bytes:
    """K-means for each run. Where the vectors are few, all runs share one book."""
    rng, count = np.random.default_rng(0), vectors.shape[1] // RUN
    shared = len(vectors) < SAMPLE // 2
    sample = rng.permutation(vectors.reshape(-1, RUN) if shared else vectors)[:SAMPLE]
    codebook = sample[rng.integers(len(sample), size=256)].reshape(256, -1, RUN).transpose(1, 0, 2).copy()
    for _ in range(ROUNDS):
        for k, codes in enumerate(compress(sample, codebook).T):
            sizes = np.bincount(codes, minlength=256)
            sums = np.stack([np.bincount(codes, x, 256) for x in sample[:, RUN * k : RUN * (k + 1)].T], 1)
            codebook[k, sizes > 0] = np.rint(sums[sizes > 0] / sizes[sizes > 0, None])
    return codebook.repeat(count, 0) if shared else codebook
