"""Storey's q-values for one query against a whole database."""

import numpy as np

CREDITED_HITS = 10
FEWEST_FOR_PI0 = 100
LOWEST_PI0 = 0.25  # In a one-family database a lower share would let plain strangers through.


def storey_pi0(sample: np.ndarray) -> float:
    """The share of unrelated targets, from p-values that were not selected by score."""
    if len(sample) < FEWEST_FOR_PI0:
        return 1.0
    return float(np.clip(2 * (1 + np.count_nonzero(sample > 0.5)) / len(sample), LOWEST_PI0, 1))


def qvalues(pvalues: np.ndarray, tests: int, pi0: float = 1.0) -> np.ndarray:
    """The `tests - len(pvalues)` targets that were never aligned count with p = 1.

    Benjamini and Hochberg let each hit ease the bar for the next. But a family's members are not
    independent tests: a query that faintly resembles a large unrelated family would get all of it.
    So past a few hits the bar eases only as they become a real share of the database.
    """
    order = np.argsort(pvalues)
    rising, adjusted = pvalues[order], np.empty(len(pvalues))
    ranks = np.searchsorted(rising, rising, side="right")
    credited = np.minimum(ranks, max(CREDITED_HITS, tests / 1000) + ranks**2 / tests)
    adjusted[order] = np.minimum.accumulate((rising * tests / credited)[::-1])[::-1]
    return np.minimum(adjusted, 1) * pi0
