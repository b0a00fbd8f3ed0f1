"""The proteins of several shards, numbered from 0 as one database."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from homsearch.align.sweep import Profile, forward_many
from homsearch.encoders import Embedding
from homsearch.index.shard import Shard
from homsearch.parallel import ordered_map
from homsearch.sequences import Protein

Kernel = Callable[[Shard, np.ndarray, np.ndarray], np.ndarray]  # Takes first and end residues.
MAPPED_BYTES = 600 << 20  # Past this much reading, mapped pages are handed back.
SHARED_CELLS = 1 << 28
PAGE_RUN = 1 << 16  # The system maps this much around each page that is touched.


class Database:
    def __init__(self, shards: Sequence[Shard]) -> None:
        self.shards = shards
        self.firsts = np.cumsum([0, *(shard.entry.proteins for shard in shards)]).tolist()
        self.lengths = np.concatenate([np.diff(shard.offsets) for shard in shards])
        self._large = sum(shard.entry.bytes for shard in shards) > MAPPED_BYTES
        self._read = 0

    def __len__(self) -> int:
        return len(self.lengths)

    def table(self, name: str) -> np.ndarray:
        return np.concatenate([shard.data[name] for shard in self.shards])

    @cached_property
    def repeats(self) -> dict[int, int]:
        """For each protein whose identifier came before, which occurrence it is."""
        hashes = self.table("id_hashes")
        order = np.argsort(hashes, kind="stable")
        turn = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
        return dict(zip(order[turn > 0].tolist(), (turn[turn > 0] + 1).tolist(), strict=True))

    def read(self, number: int) -> tuple[Protein, Embedding]:
        """The second protein called `x` comes back as `x#2`."""
        which = bisect_right(self.firsts, number) - 1
        protein, embedding = self.shards[which].read(number - self.firsts[which])
        self._count_reading(1, len(protein.sequence))
        if number in self.repeats:
            protein = replace(protein, id=f"{protein.id}#{self.repeats[number]}")
        return protein, embedding

    def measure(self, numbers: np.ndarray, kernel: Kernel, spans: np.ndarray | None = None) -> np.ndarray:
        """A value for each protein or, with `spans`, for that stretch of it."""
        order = np.argsort(numbers)
        rising, values = numbers[order], np.empty(len(numbers), np.float32)
        cuts = np.searchsorted(rising, self.firsts).tolist()
        for shard, first, a, b in zip(self.shards, self.firsts, cuts, cuts[1:], strict=False):
            if a < b:
                local, part = rising[a:b] - first, order[a:b]
                shard.check(local)
                starts, ends = shard.offsets[local], shard.offsets[local + 1]
                if self._large:
                    self._count_reading(b - a, int((ends - starts).sum()))
                if spans is not None:
                    starts, ends = starts + spans[part, 0], starts + spans[part, 1]
                values[part] = kernel(shard, starts, ends)
        return values

    def scores(
        self, profile: Profile, numbers: np.ndarray, threads: int = 1, spans: np.ndarray | None = None
    ) -> np.ndarray:
        """Align a query with these proteins. Only a long job is worth sharing among threads."""
        if threads > 1 and spans is None and profile.length * int(self.lengths[numbers].sum()) > SHARED_CELLS:
            parts = np.array_split(numbers, 4 * threads)
            return np.concatenate(list(ordered_map(lambda part: self.scores(profile, part), parts, threads)))
        return self.measure(numbers, lambda shard, a, b: forward_many(profile, shard.words, a, b), spans)

    def _count_reading(self, proteins: int, residues: int) -> None:
        self._read += 4 * proteins * PAGE_RUN + 40 * residues
        if self._large and self._read > MAPPED_BYTES:
            self._read = 0
            for shard in self.shards:
                shard.release()
