"""Pooled vectors of a protein's windows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from homsearch.models.embedding import Embedding, spread
from homsearch.runtime.kernels import Const, inline, kernel

WINDOW_UNIT = 300  # The int8 length of a window's vector. Single coordinates stay far below 127.
L1_UNIT = 24  # The mean size of a coordinate, under the L1 metric.
Windows = NDArray[np.int8]
Metric = Literal["cosine", "l1"]


@lru_cache(4096)
def window_spans(length: int) -> NDArray[np.int64]:
    """Start and end of the whole protein, then of half-overlapping stretches of domains' usual sizes."""
    parts = [spread(length, size, size // 2) for size in (96, 224) if length > size + 96]
    return np.array([(0, length), *((window.start, window.stop) for part in parts for window in part)])


def round_windows(vectors: np.ndarray) -> NDArray[np.int8]:
    """Scale rows to WINDOW_UNIT and round them."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return np.rint(vectors * (WINDOW_UNIT / lengths)).clip(-127, 127).astype(np.int8)


@inline
def _dot(a: Const[Windows], i: int, b: Const[Windows], j: int) -> np.int32:
    total = np.int32(0)
    for k in range(a.shape[1]):
        total = np.int32(total + np.int32(a[i, k]) * np.int32(b[j, k]))
    return total


@kernel
def products(a: Const[Windows], b: Const[Windows]) -> NDArray[np.int32]:
    """Every dot product between rows. BLAS would start threads of its own for this."""
    out = np.empty((len(a), len(b)), np.int32)
    for i in range(len(a)):
        for j in range(len(b)):
            out[i, j] = _dot(a, i, b, j)
    return out


@kernel
def _l1(a: Const[Windows], b: Const[Windows]) -> NDArray[np.float64]:
    out = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            total = np.int32(0)
            for k in range(a.shape[1]):
                total = np.int32(total + abs(np.int32(a[i, k]) - np.int32(b[j, k])))
            out[i, j] = total / (2 * L1_UNIT * a.shape[1])
    return out


@kernel
def _cosine_distances(a: Const[Windows], b: Const[Windows]) -> NDArray[np.float64]:
    out = np.empty((len(a), len(b)))
    for i in range(len(a)):
        length = np.sqrt(1e-9 + _dot(a, i, a, i))
        for j in range(len(b)):
            out[i, j] = max(0.0, 1 - _dot(a, i, b, j) / length / np.sqrt(1e-9 + _dot(b, j, b, j)))
    return out


def distances(a: NDArray[np.int8], b: NDArray[np.int8], metric: Metric) -> NDArray[np.float64]:
    """Between all rows: 1 minus the cosine, or half the L1 distance at unit length."""
    return _l1(a, b) if metric == "l1" else _cosine_distances(a, b)


def window_distance(a: NDArray[np.int8], b: NDArray[np.int8], metric: Metric = "cosine") -> float:
    """The distance between two proteins' nearest windows."""
    return float(distances(a, b, metric).min())


def round_l1(vectors: np.ndarray) -> NDArray[np.int8]:
    """Scale rows to one L1 length and round them. Unscaled, large families crowd the origin."""
    sizes = np.abs(vectors).mean(1, keepdims=True) + 1e-9
    return np.rint(vectors * (L1_UNIT / sizes)).clip(-127, 127).astype(np.int8)


def average_windows(members: Sequence[Embedding], metric: Metric = "cosine") -> Embedding:
    """The first member, with each of its windows averaged with the others' nearest one."""
    first = members[0]
    placed = [member.windows for member in members if len(member.windows)]
    total = np.zeros(first.windows.shape)
    for windows in placed:
        total += windows[distances(first.windows, windows, metric).argmin(1)]
    return Embedding(first.residues, (round_l1 if metric == "l1" else round_windows)(total))
