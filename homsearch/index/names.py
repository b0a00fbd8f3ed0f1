"""A distinct name for each protein of a database, without reading all their identifiers."""

import threading
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from homsearch.index.shard import text_hash
from homsearch.io.names import spare_names


class Names:
    """`hashes` has the hash of each protein's identifier. The names are those of `distinct_names`."""

    def __init__(self, hashes: np.ndarray) -> None:
        self._hashes = hashes
        self._sorted = np.sort(hashes)
        self._spares: dict[str, tuple[list[str], Iterator[str]]] = {}
        self._naming = threading.Lock()

    @cached_property
    def _order(self) -> np.ndarray:
        """Slow for millions of proteins, and only needed once an identifier repeats."""
        return np.argsort(self._hashes, kind="stable")

    def _places(self, value: int) -> slice:
        return slice(self._sorted.searchsorted(value), self._sorted.searchsorted(value, "right"))

    def _is_taken(self, name: str) -> bool:
        return len(self._sorted[self._places(text_hash(name))]) > 0

    def repeats(self) -> np.ndarray:
        """The proteins whose identifier came before."""
        later = np.flatnonzero(self._sorted[1:] == self._sorted[:-1]) + 1
        return np.sort(self._order[later]) if len(later) else later

    def of(self, number: int, identifier: str) -> str:
        places = self._places(self._hashes[number])
        if places.stop - places.start == 1 or not (turn := int(self._order[places].searchsorted(number))):
            return identifier
        with self._naming:
            given, unused = self._spares.setdefault(identifier, ([], spare_names(identifier, self._is_taken)))
            given += islice(unused, max(0, turn - len(given)))
            return given[turn - 1]
