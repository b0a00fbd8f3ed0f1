"""Searches by BLOSUM62 alone, for work that close homologs decide. They load no language model."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from homsearch.align.profiles import codes
from homsearch.align.seeds import SeedTable
from homsearch.engine.close import blosum_scan, close_homologs
from homsearch.engine.findings import Findings
from homsearch.engine.ranking import Ranking
from homsearch.engine.scanning import Scanner
from homsearch.index.database import Database
from homsearch.runtime.arrays import chunks
from homsearch.runtime.parallel import in_batches, ordered_map, stop_if_cancelled

SEEDED_RESIDUES = 10_000_000  # Up to this size, a database is scanned whole, which misses nothing.
SEED_BATCH = 60_000  # Residues of the queries that share a pass over the database. More outgrow the cache.
SEED_STEP = 2_000_000  # Residues of targets that are read between two chances to cancel.


def rank_by_letters(sequence: str, scanner: Scanner, among: np.ndarray | None = None) -> Ranking:
    """The close homologs in the database, or `among` some of its targets. E-values are for all of it."""
    database = scanner.database
    findings = Findings(codes(sequence), len(database))
    findings.add(close_homologs(sequence, scanner, blosum_scan(sequence, scanner, among)))
    return Ranking(database, findings.by_target, lambda number: None)


def rank_close(sequences: Sequence[str], scanner: Scanner, most: int, threads: int) -> Iterator[Ranking]:
    """Each sequence's closest homologs: of a large database, among the `most` that seeds name for it."""
    database = scanner.database
    if database.residues <= SEEDED_RESIDUES:
        return ordered_map(partial(rank_by_letters, scanner=scanner), sequences, threads)

    def rank(batch: list[str]) -> list[Ranking]:
        targets = seeded_targets(batch, database, most)
        return [rank_by_letters(one, scanner, among) for one, among in zip(batch, targets, strict=True)]

    size = min(SEED_BATCH, sum(map(len, sequences)) // threads + 1)
    return chain.from_iterable(ordered_map(rank, in_batches(sequences, len, size), threads))


def _seeded_pairs(table: SeedTable, database: Database) -> Iterator[np.ndarray]:
    for shard, first in zip(database.shards, database.firsts, strict=False):
        for run in chunks(np.arange(shard.entry.proteins), np.diff(shard.offsets), SEED_STEP):
            stop_if_cancelled()
            pairs = table.pairs(shard.sequences(), shard.offsets[run[0] : run[-1] + 2])
            yield pairs + np.array([0, first + run[0], 0])


def _best_of_each(pairs: np.ndarray, most: int) -> np.ndarray:
    """The `most` best rows of each query, sorted by query and then by score."""
    queries, targets, scores = pairs.T
    pairs = pairs[np.lexsort((targets, -scores, queries))]
    ranks = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    return pairs[ranks < most]


def seeded_targets(sequences: Sequence[str], database: Database, most: int) -> list[np.ndarray]:
    """For each sequence, up to `most` targets that it shares a seed with, the most similar first.

    One call reads all of the database, so give it about SEED_BATCH residues. It then takes a tenth of a
    scan's time. It finds nearly all hits at E-values under 1e-12, and most of the weaker ones.
    """
    pairs = np.empty((0, 3), np.int64)
    for new in _seeded_pairs(SeedTable.of(sequences), database):
        pairs = np.concatenate([pairs, new])
        if len(pairs) > 2 * most * len(sequences):
            pairs = _best_of_each(pairs, most)
    pairs = _best_of_each(pairs, most)
    return np.split(pairs[:, 1], np.searchsorted(pairs[:, 0], np.arange(1, len(sequences))))
