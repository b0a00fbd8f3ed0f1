"""Storey's q-values for one query against a whole database."""

import numpy as np

FEWEST_FOR_PI0 = 100
LOWEST_PI0 = 0.25  # In a one-family database a lower share would let plain strangers through.


def storey_pi0(sample: np.ndarray) -> float:
    """The share of unrelated targets, from p-values that were not selected by score."""
    if len(sample) < FEWEST_FOR_PI0:
        return 1.0
    return float(np.clip(2 * (1 + np.count_nonzero(sample > 0.5)) / len(sample), LOWEST_PI0, 1))


def qvalues(pvalues: np.ndarray, tests: int, pi0: float = 1.0) -> np.ndarray:
    """The `tests - len(pvalues)` targets that were never aligned count with p = 1."""
    from statsmodels.stats.multitest import fdrcorrection

    if not len(pvalues):
        return pvalues
    return np.minimum(fdrcorrection(pvalues)[1] * (tests / len(pvalues)), 1) * pi0
