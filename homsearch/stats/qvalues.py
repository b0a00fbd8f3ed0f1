"""Storey's q-values for one query against a whole database."""

import numpy as np

LOWEST_PI0 = 0.25  # In a database of one family, a lower share would let plainly unrelated targets through.
FEWEST_FOR_PI0 = 100
LAMBDA = 0.01  # An E-value, up to which a hit is sure.
CREDIT = 0.75  # The power of the sure hits that count. Large families have more look-alikes than the average.


def _sure(pvalues: np.ndarray, tests: int) -> int:
    return int(np.count_nonzero(pvalues <= LAMBDA / tests))


def storey_pi0(pvalues: np.ndarray, tests: int) -> float:
    """The share of unrelated targets. Lambda lies at a low E-value, as weaker targets are not all aligned."""
    if tests < FEWEST_FOR_PI0:
        return 1.0
    above = tests - _sure(pvalues, tests)
    return float(np.clip((1 + above) / (tests - LAMBDA), LOWEST_PI0, 1))


def credited(ranks: np.ndarray, pvalues: np.ndarray, tests: int) -> np.ndarray:
    """What the E-values of the hits at these ranks, from 1, are divided by.

    Benjamini and Hochberg let each hit ease the bar for the next. But a family's members are not independent
    tests: a query that faintly resembles a large unrelated family would get all of it. So only the hits that
    are sure by themselves count, until hits become a real share of the database. The best does not, as it is
    often the query itself.
    """
    sure = _sure(pvalues, tests)
    return np.maximum((np.minimum(ranks, sure) - 1).clip(1) ** CREDIT, ranks**2 / tests)


def qvalues(pvalues: np.ndarray, tests: int) -> np.ndarray:
    """The `tests - len(pvalues)` targets that were never aligned count with p = 1."""
    order = np.argsort(pvalues)
    rising = pvalues[order]
    ranks = np.searchsorted(rising, rising, side="right")
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.minimum.accumulate((rising * tests / credited(ranks, pvalues, tests))[::-1])[::-1]
    return np.minimum(adjusted, 1) * storey_pi0(pvalues, tests)
