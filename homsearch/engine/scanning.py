"""Scanning every letter of a database."""

from functools import cached_property

import numpy as np

from homsearch.align.scan import scan, scan_table
from homsearch.index.database import Database
from homsearch.index.shard import Shard
from homsearch.runtime.parallel import ordered_map, stop_if_cancelled

TASK_CELLS = 1 << 33  # About a tenth of a second, so that Ctrl-C is heard and threads share the work evenly.


class Scanner:
    def __init__(self, database: Database, threads: int) -> None:
        self.database = database
        self.threads = threads

    @cached_property
    def log_lengths(self) -> np.ndarray:
        return np.log(self.database.lengths, dtype=np.float32)

    @cached_property
    def _longest_first(self) -> list[np.ndarray]:
        return [np.argsort(-np.diff(shard.offsets)).astype(np.int32) for shard in self.database.shards]

    def scores_of(
        self, numbers: np.ndarray, profile: np.ndarray, gap_open: int, gap_extend: int
    ) -> np.ndarray:
        """As `scores`, for a small part of the database."""
        table, scores = scan_table(profile), np.empty(len(numbers), np.uint8)
        order = np.argsort(-self.database.lengths[numbers])
        owners = np.searchsorted(self.database.firsts, numbers[order], "right") - 1
        for k, shard in enumerate(self.database.shards):
            stop_if_cancelled()
            places = order[owners == k]
            local = numbers[places] - self.database.firsts[k]
            bounds = shard.offsets[local], shard.offsets[local + 1]
            scores[places] = scan(table, gap_open, gap_extend, shard.sequences(), *bounds)
        return scores

    def scores(self, profile: np.ndarray, gap_open: int, gap_extend: int) -> np.ndarray:
        """Each target's best local alignment with a profile of whole numbers, up to 255."""
        table, scores = scan_table(profile), np.empty(len(self.database), np.uint8)

        def run(task: tuple[Shard, int, np.ndarray]) -> None:
            stop_if_cancelled()
            shard, first, numbers = task
            bounds = shard.offsets[numbers], shard.offsets[numbers + 1]
            scores[first + numbers] = scan(table, gap_open, gap_extend, shard.sequences(), *bounds)

        tasks = [
            (shard, first, numbers)
            for shard, first, order in zip(
                self.database.shards, self.database.firsts, self._longest_first, strict=False
            )
            for numbers in np.array_split(order, 1 + len(table) * shard.entry.residues // TASK_CELLS)
        ]
        shared = self.threads > 1 and len(table) * self.database.residues > TASK_CELLS
        list(ordered_map(run, tasks, self.threads) if shared else map(run, tasks))
        return scores
