"""Both nulls together, for a query of one length."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from homsearch.stats.tail import Tail

DOMAIN = 300  # Each further stretch this long is another domain, and another chance of a false match.
# A real database errs more than a model's calibration sample: it has large families, and proteins that
# the head never saw, and a second round repeats the first one's errors. Chosen on the validation queries
# and on propellers, which are in training folds.
MARGIN = 3
_GRID = np.concatenate([np.linspace(-1, 3, 400, endpoint=False), np.geomspace(3, 3000, 200)])


def _any_of(chances: np.ndarray | float, pvalues: np.ndarray) -> np.ndarray:
    return -np.expm1(chances * np.log1p(-pvalues))


class Null:
    """The largest p-value that any of `tails` gives, with the margin, tabulated once."""

    def __init__(self, tails: Sequence[Tail], query_length: int) -> None:
        largest = np.max([tail.pvalues(_GRID, query_length) for tail in tails], axis=0)
        self._logs = np.log(_any_of(MARGIN, largest.clip(1e-300, 0.999)))
        self._domains = max(1, query_length / DOMAIN)

    def pvalues(self, statistics: np.ndarray | float, target_lengths: np.ndarray | int) -> np.ndarray:
        """The chance that any pair of the two proteins' domains would score this high."""
        single = np.exp(np.interp(statistics, _GRID, self._logs))
        return _any_of(self._domains * np.maximum(1, target_lengths / DOMAIN), single)

    def needed(self, pvalue: float) -> float:
        """The statistic at which one pair of domains reaches `pvalue`."""
        return float(np.interp(-np.log(pvalue), -self._logs, _GRID))


def nulls(*fits: dict[str, Any] | None) -> Callable[[int], Null]:
    """The null for each query length, from the stored fits."""
    return lru_cache(1024)(partial(Null, [Tail(**fit) for fit in fits if fit]))
