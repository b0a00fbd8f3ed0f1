"""Rows of many proteins, laid end to end."""

import numpy as np


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every number of each half-open range, in order."""
    sizes = ends - starts
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def chunks(items: np.ndarray, sizes: np.ndarray, budget: int) -> list[np.ndarray]:
    """Split `items` into runs whose sizes add up to about `budget`."""
    runs = (np.cumsum(sizes) - sizes) // budget
    return np.split(items, np.flatnonzero(np.diff(runs)) + 1) if len(items) else []
