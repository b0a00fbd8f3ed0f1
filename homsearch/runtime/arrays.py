"""Arrays for kernels: rows of many proteins laid end to end, and room that suits vector instructions."""

import math

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """As `np.empty`, but starting on a cache line, so that no vector straddles two."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % CACHE_LINE)


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every number of each half-open range, in order."""
    sizes = ends - starts
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def chunks(items: np.ndarray, sizes: np.ndarray, budget: int) -> list[np.ndarray]:
    """Split `items` into runs whose sizes add up to about `budget`."""
    runs = (np.cumsum(sizes) - sizes) // budget
    return np.split(items, np.flatnonzero(np.diff(runs)) + 1) if len(items) else []
