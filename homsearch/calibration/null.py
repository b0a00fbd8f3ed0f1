"""Both nulls together, for a query of one length."""

from collections.abc import Sequence

import numpy as np

from homsearch.calibration.tail import Tail

DOMAIN = 300  # Each further stretch this long is another domain, and another chance of a false match.
_GRID = np.concatenate([np.linspace(-1, 3, 400, endpoint=False), np.geomspace(3, 3000, 200)])


class Null:
    """The largest p-value that any of `tails` gives, tabulated once."""

    def __init__(self, tails: Sequence[Tail], query_length: int) -> None:
        largest = np.max([tail.pvalues(_GRID, query_length) for tail in tails], axis=0)
        self._logs = np.log(largest.clip(1e-300, 1 - 1e-12))
        self._domains = max(1, query_length / DOMAIN)

    def pvalues(self, statistics: np.ndarray | float, target_lengths: np.ndarray | int) -> np.ndarray:
        """The chance that any pair of the two proteins' domains would score this high."""
        single = np.exp(np.interp(statistics, _GRID, self._logs))
        return -np.expm1(self._domains * np.maximum(1, target_lengths / DOMAIN) * np.log1p(-single))

    def needed(self, pvalue: float) -> float:
        """The statistic at which one pair of domains reaches `pvalue`."""
        return float(np.interp(-np.log(pvalue), -self._logs, _GRID))
