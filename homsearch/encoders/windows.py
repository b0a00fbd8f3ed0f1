"""Pooled vectors of a protein's windows."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from homsearch.encoders import spread
from homsearch.simd import kernel

WINDOW_UNIT = 300  # The int8 length of a window's vector. Single coordinates stay far below 127.


@lru_cache(4096)
def window_spans(length: int) -> NDArray[np.int64]:
    """Start and end of the whole protein, then of half-overlapping stretches of the sizes that domains have."""
    parts = [spread(length, size, size // 2) for size in (96, 224) if length > size + 96]
    return np.array([(0, length), *((window.start, window.stop) for part in parts for window in part)])


def round_windows(vectors: np.ndarray) -> NDArray[np.int8]:
    """Scale rows to WINDOW_UNIT and round them."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return np.rint(vectors * (WINDOW_UNIT / lengths)).clip(-127, 127).astype(np.int8)


@kernel
def products(a: NDArray[np.int8], b: NDArray[np.int8]) -> NDArray[np.int32]:
    """Every dot product between rows. BLAS would start threads of its own for this."""
    out = np.empty((len(a), len(b)), np.int32)
    for i in range(len(a)):
        for j in range(len(b)):
            total = np.int32(0)
            for k in range(a.shape[1]):
                total = np.int32(total + np.int32(a[i, k]) * np.int32(b[j, k]))
            out[i, j] = total
    return out


@kernel
def window_distance(a: NDArray[np.int8], b: NDArray[np.int8]) -> float:
    """1 minus the best cosine between two proteins' windows."""
    i, j = divmod(products(a, b).argmax(), len(b))
    x, y = a[i : i + 1], b[j : j + 1]
    return max(
        0.0, 1 - products(x, y)[0, 0] / np.sqrt(1e-9 + 1.0 * products(x, x)[0, 0] * products(y, y)[0, 0])
    )
