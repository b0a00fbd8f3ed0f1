"""Batches of targets, in the form that the kernels take."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from homsearch.align.sweep import WIDTH, Words
from homsearch.index.database import Database
from homsearch.runtime.kernels import kernel


class Targets(NamedTuple):
    """Proteins, or one stretch of each, laid end to end."""

    numbers: np.ndarray  # In the database.
    starts: np.ndarray  # Of each stretch in its protein.
    bounds: np.ndarray  # Of each stretch in `letters` and `words`.
    letters: Words
    words: Words  # Each residue's vector; of no width if letters alone count.

    @classmethod
    def read(
        cls,
        database: Database,
        numbers: np.ndarray,
        spans: np.ndarray | None = None,
        *,
        vectors: bool = False,
    ) -> Self:
        """Whole proteins, or the (start, end) in each row of `spans`. With `vectors`, the stored ones too."""
        starts, ends = (np.zeros_like(numbers), database.lengths[numbers]) if spans is None else spans.T
        bounds = np.append(0, np.cumsum(ends - starts))
        letters = np.empty(bounds[-1], np.int32)
        words = np.empty((bounds[-1], WIDTH // 4 * vectors), np.int32)
        for shard, local, places in database.by_shard(numbers):
            firsts, lasts = shard.offsets[local] + starts[places], shard.offsets[local] + ends[places]
            _copy_stretches(shard.sequences(), firsts, lasts, letters, bounds[places], ord("A"))
            if vectors:
                stored, firsts, lasts = shard.words(firsts, lasts)
                width = words.shape[1]
                _copy_stretches(
                    stored.ravel(), width * firsts, width * lasts, words.ravel(), width * bounds[places], 0
                )
        return cls(numbers, starts, bounds, letters, words)

    def with_vectors(self, vectors: Sequence[np.ndarray]) -> Self:
        return self._replace(words=np.concatenate(vectors).view(np.int32))


@kernel
def _copy_stretches(
    source: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: Words, places: np.ndarray, less: int
) -> None:
    for k in range(len(starts)):
        stretch, room = source[starts[k] : ends[k]], out[places[k] :]
        for i in range(len(stretch)):
            room[i] = stretch[i] - less
