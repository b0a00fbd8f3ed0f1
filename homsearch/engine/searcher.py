"""The way through: embed each query, rank the database for it, and describe its hits."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from homsearch.engine.averaging import spread_out
from homsearch.engine.by_alignment import AligningRanker
from homsearch.engine.by_distance import DistanceRanker
from homsearch.engine.hits import Hit, Result
from homsearch.engine.ranking import CONFIDENT, Ranking
from homsearch.index.reader import Index
from homsearch.io.queries import HomologSet, first_of
from homsearch.io.sequences import Protein
from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.options import Options
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import Progress, in_batches, no_progress, ordered_map, thread_count

R = TypeVar("R")


@dataclass(frozen=True)
class Stored:
    """Proteins of an index as the queries. They are not embedded again."""

    index: Index
    numbers: range

    @classmethod
    def whole(cls, index: Index) -> Stored:
        return cls(index, range(len(index.database)))

    def __len__(self) -> int:
        return len(self.numbers)


Queries = Sequence[Protein | HomologSet] | Stored


class Searcher:
    """An open index and its encoder. One searcher serves any number of searches, from any thread."""

    def __init__(
        self, index: Index | str | Path | None = None, *, device: str = "auto", threads: int | None = None
    ) -> None:
        self.index = index if isinstance(index, Index) else Index(index)
        self.device, self.threads = choose_device(device), thread_count(threads)
        self.asked_device = device  # A cluster's workers may have other hardware.
        aligns = self.index.model.kind.aligns
        self.ranker = (
            AligningRanker(self.index, self.threads, self.device) if aligns else DistanceRanker(self.index)
        )
        self._encoder: Encoder | None = None
        self._loading = threading.Lock()

    @property
    def encoder(self) -> Encoder:
        """Loaded on first use: an index as the queries needs none."""
        with self._loading:
            self._encoder = self._encoder or Encoder(self.index.model, self.device)
        return self._encoder

    def search(
        self, queries: Queries, options: Options, progress: Progress = no_progress
    ) -> Iterator[Result]:
        """Results in the order of `queries`."""
        return self.map(partial(self._report, options), queries, progress)

    def rank(self, query: Protein, vectors: Embedding, options: Options) -> Ranking:
        return self.ranker.rank(query.sequence, vectors, max(options.limit, CONFIDENT), options.iterations)

    def _report(self, options: Options, query: Protein, vectors: Embedding) -> Result:
        ranking = self.rank(query, vectors, options)
        evalues = ranking.pvalues * len(self.index.database)
        ranks = np.flatnonzero((ranking.qvalues <= options.limit) & (evalues <= (options.evalue or np.inf)))
        hits: list[Hit] = []
        rows_of, targets = self.ranker.rows(query, ranking), 0
        for done, rank in enumerate(ranks.tolist()):
            if targets == options.max_hits:
                return Result(query, hits, len(ranks) - done)
            rows = rows_of(rank)
            itself = (rows[0].target.id, rows[0].target.sequence) == (query.id, query.sequence)
            rows = [
                h
                for h in rows
                if (h.qcov or 1) >= options.min_coverage and h.evalue <= (options.evalue or np.inf)
            ]
            if rows and not (itself and options.no_self):
                hits += rows
                targets += 1
        return Result(query, hits, placed=len(vectors.windows) > 0)

    def map(
        self, work: Callable[[Protein, Embedding], R], queries: Queries, progress: Progress
    ) -> Iterator[R]:
        """Embed each query and call `work` with it, on all threads, yielding in order."""
        jobs: Iterable[list[Any]]
        embed: Callable[[list[Any]], Iterable[tuple[Protein, Embedding]]]
        if isinstance(queries, Stored):
            total, embed = len(queries), partial(map, queries.index.database.read)
            jobs = in_batches(queries.numbers, lambda _: 1, 8)
        else:
            total, embed = len(queries), self._embed
            jobs = in_batches(queries, lambda query: len(first_of(query).sequence), self.encoder.batch_tokens)
        batches = ordered_map(lambda job: [work(*pair) for pair in embed(job)], jobs, self.threads)
        for done, result in enumerate((result for batch in batches for result in batch), 1):
            progress(done, total)
            yield result

    def _embed(self, job: list[Protein | HomologSet]) -> Iterator[tuple[Protein, Embedding]]:
        firsts = [first_of(query) for query in job]
        embeddings = self.encoder.encode_batch([first.sequence for first in firsts])
        for query, first, vectors in zip(job, firsts, embeddings, strict=True):
            if isinstance(query, HomologSet):
                chosen = (1 + spread_out(len(query.members) - 1)).tolist()
                members = list(self.encoder.encode([query.members[k].sequence for k in chosen], self.threads))
                paths = [query.paths[k] for k in chosen] if query.paths else None
                vectors = self.ranker.average([vectors, *members], paths)
            yield first, vectors
