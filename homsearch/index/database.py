"""The proteins of several shards, numbered from 0 as one database."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from homsearch.align.choice import Kernel
from homsearch.align.sweep import Profile
from homsearch.index.annotations import AnnotationFile
from homsearch.index.names import Names
from homsearch.index.shard import Shard, record_hash
from homsearch.io.sequences import Protein
from homsearch.models.embedding import Embedding
from homsearch.runtime.arrays import ranges

MAPPED_BYTES = 600 << 20  # Past this much reading, mapped pages are handed back.
PAGE_RUN = 1 << 16  # The system maps this much around each page that is touched.


class Database:
    def __init__(self, shards: Sequence[Shard], annotations: Sequence[AnnotationFile] = ()) -> None:
        self.shards = shards
        self._annotations = annotations
        self.annotation_columns = list(dict.fromkeys(name for file in annotations for name in file.columns))
        self.firsts = np.cumsum([0, *(shard.entry.proteins for shard in shards)]).tolist()
        self.lengths = np.empty(self.firsts[-1], np.int64)
        for shard, first in zip(shards, self.firsts, strict=False):
            self.lengths[first : first + shard.entry.proteins] = np.diff(shard.offsets)
            shard.release()
        self.residues = int(self.lengths.sum())
        self._large = sum(shard.entry.bytes for shard in shards) > MAPPED_BYTES
        self._read = 0

    def __len__(self) -> int:
        return len(self.lengths)

    def table(self, name: str) -> np.ndarray:
        joined = np.concatenate([shard.data[name] for shard in self.shards])
        for shard in self.shards if self._large else ():
            shard.release()
        return joined

    @cached_property
    def names(self) -> Names:
        return Names(self.table("id_hashes"))

    def _place(self, number: int) -> tuple[Shard, int]:
        which = bisect_right(self.firsts, number) - 1
        self._count_reading(1, int(self.lengths[number]))
        return self.shards[which], number - self.firsts[which]

    def _named(self, protein: Protein, number: int) -> Protein:
        """With its annotations, and the name that tells it from others of its identifier."""
        if self._annotations:
            key = record_hash(protein)
            cells = {name: cell for file in self._annotations for name, cell in file.content.of(key).items()}
            protein = replace(
                protein, annotations={name: cells.get(name) for name in self.annotation_columns}
            )
        name = self.names.of(number, protein.id)
        return protein if name == protein.id else replace(protein, id=name)

    def protein(self, number: int) -> Protein:
        """The second protein called `x` comes back as `x#2`."""
        shard, local = self._place(number)
        return self._named(shard.protein(local), number)

    def read(self, number: int) -> tuple[Protein, Embedding]:
        """A protein and its vectors, which the index must have."""
        shard, local = self._place(number)
        protein, embedding = shard.read(local)
        return self._named(protein, number), embedding

    def by_shard(self, numbers: np.ndarray) -> Iterator[tuple[Shard, np.ndarray, np.ndarray]]:
        """Each shard that holds some of these proteins, their numbers in it, and their places in `numbers`.

        The proteins are checked against their checksums.
        """
        order = np.argsort(numbers)
        rising = numbers[order]
        cuts = np.searchsorted(rising, self.firsts).tolist()
        for shard, first, a, b in zip(self.shards, self.firsts, cuts, cuts[1:], strict=False):
            if a < b:
                shard.check(local := rising[a:b] - first)
                if self._large:
                    self._count_reading(b - a, int(self.lengths[rising[a:b]].sum()))
                yield shard, local, order[a:b]

    def _measure(
        self, numbers: np.ndarray, measure: Callable[[Shard, np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """A value for each protein. `measure` gets a shard, numbers in it, and their places in `numbers`."""
        values = np.empty(len(numbers))
        for shard, local, places in self.by_shard(numbers):
            values[places] = measure(shard, local, places)
        return values

    def align(
        self, kernel: Kernel, profile: Profile, numbers: np.ndarray, spans: np.ndarray | None = None
    ) -> np.ndarray:
        """The query's score with each protein or, with `spans`, with that stretch of it."""

        def measure(shard: Shard, local: np.ndarray, places: np.ndarray) -> np.ndarray:
            starts, ends = shard.offsets[local], shard.offsets[local + 1]
            if spans is not None:
                starts, ends = starts + spans[places, 0], starts + spans[places, 1]
            return kernel(profile, *shard.words(starts, ends))

        return self._measure(numbers, measure)

    def distances(self, numbers: np.ndarray, to_query: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The distance of each protein's nearest window; infinite for one that has none."""

        def measure(shard: Shard, local: np.ndarray, _: np.ndarray) -> np.ndarray:
            starts, ends = (shard.data["window_offsets"][k] for k in (local, local + 1))
            nearest, owners = np.full(len(local), np.inf), np.arange(len(local)).repeat(ends - starts)
            np.minimum.at(nearest, owners, to_query(shard.data["windows"][ranges(starts, ends)]))
            return nearest

        return self._measure(numbers, measure)

    def _count_reading(self, proteins: int, residues: int) -> None:
        self._read += 4 * proteins * PAGE_RUN + 40 * residues
        if self._large and self._read > MAPPED_BYTES:
            self._read = 0
            for shard in self.shards:
                shard.release()
