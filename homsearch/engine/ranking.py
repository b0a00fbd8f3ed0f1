"""What both kinds of search have in common: a query's calibrated candidates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from homsearch.align.blosum import NOISE
from homsearch.models.embedding import Embedding
from homsearch.stats.statistic import Background

CANDIDATES = 1024  # For a query of one domain.
CONFIDENT = 0.01  # The q-value at which hits widen the search or join the next round's query.
LETTER_REACH = 10  # The E-value up to which letters are compared, as they may yet make a hit of it.
LETTER_DISCOUNT = 0.6  # Real strangers share more letters than random sequences do.


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first. Only those within the round's q-value limit are kept."""

    query: Embedding
    background: Background | None  # Of a search by alignment.
    targets: np.ndarray
    scores: np.ndarray
    statistics: np.ndarray
    pvalues: np.ndarray
    qvalues: np.ndarray
    letters_only: np.ndarray  # Where letters are significant and the vectors are not.


def with_letter_evidence(pvalues: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Close homologs must be found even where the model misreads them."""
    return np.minimum(pvalues, 2.0 ** -np.minimum(LETTER_DISCOUNT * bits * (bits > NOISE), 1000))


def widening(count: int, size: int) -> Iterator[int]:
    """Candidate counts that double until they cover a database of `size`."""
    while count < size:
        yield count
        count *= 2
    yield size
