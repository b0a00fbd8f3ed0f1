"""The way through: embed each query, rank the database for it, and describe its hits."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.engine.by_alignment import AligningRanker
from homsearch.engine.by_distance import DistanceRanker
from homsearch.engine.hits import Hit, Result
from homsearch.engine.probe import Homolog, Query
from homsearch.engine.ranking import Ranker, Ranking
from homsearch.index.embedded import with_vectors
from homsearch.index.reader import Index
from homsearch.index.vector_cache import VectorCache
from homsearch.io.queries import HomologSet, first_of
from homsearch.io.sequences import Protein
from homsearch.models.averaging import spread_out
from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.models.esm.precision import arithmetic
from homsearch.options import Effort, Options
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import Progress, in_batches, no_progress, ordered_map, thread_count


@dataclass(frozen=True)
class Stored:
    """Proteins of an index as the queries. Where it has their vectors, they are not embedded again."""

    index: Index
    numbers: Sequence[int]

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
        self.device = choose_device(device)
        self.asked_device = device  # A cluster's workers may have other hardware.
        self.threads = thread_count(threads)
        self._encoder: Encoder | None = None
        self._rankers: dict[bool, Ranker] = {}
        self._loading = threading.RLock()

    @property
    def encoder(self) -> Encoder:
        """Loaded on first use: an index as the queries may need none."""
        with self._loading:
            self._encoder = self._encoder or Encoder(self.index.model, self.device)
        return self._encoder

    def _embed_targets(self, sequences: Sequence[str]) -> list[Embedding]:
        encoder = self.encoder
        cache = VectorCache(self.index, arithmetic(self.device))
        return cache.get(sequences, lambda missing: encoder.encode(missing, self.threads))

    def ranker(self, effort: Effort) -> Ranker:
        embeds_all = effort == "full" and not self.index.has_vectors
        with self._loading:
            if embeds_all not in self._rankers:
                index = with_vectors(self.index, self._embed_targets) if embeds_all else self.index
                self._rankers[embeds_all] = (
                    AligningRanker(index, self._embed_targets, self.threads, self.device)
                    if index.model.kind.aligns
                    else DistanceRanker(index, self.threads)
                )
        return self._rankers[embeds_all]

    def search(
        self, queries: Queries, options: Options, progress: Progress = no_progress
    ) -> Iterator[Result]:
        """Results in the order of `queries`."""
        return self._map(_report, queries, options, progress)

    def rankings(
        self, queries: Queries, options: Options, progress: Progress = no_progress
    ) -> Iterator[Ranking]:
        """As `search`, before any filter and without the rows."""
        return self._map(lambda _, ranking, __: ranking, queries, options, progress)

    def _map[R](
        self,
        finish: Callable[[Query, Ranking, Options], R],
        queries: Queries,
        options: Options,
        progress: Progress,
    ) -> Iterator[R]:
        """Embed, rank and `finish` each query, on all threads, yielding in order."""
        ranker = self.ranker(options.effort)
        jobs, prepare = self._jobs(queries, options.effort)

        def run(job: list[Any]) -> list[R]:
            return [finish(query, ranker.rank(query, options), options) for query in prepare(job)]

        for done, result in enumerate(chain.from_iterable(ordered_map(run, jobs, self.threads)), 1):
            progress(done, len(queries))
            yield result

    def _jobs(
        self, queries: Queries, effort: Effort
    ) -> tuple[Iterable[list[Any]], Callable[[list[Any]], Iterable[Query]]]:
        """What each thread takes at a time, and the function that makes queries of that."""
        model = self.index.model
        # An index keeps no profiles. So that its proteins get the same hits as the same proteins in a file,
        # a predicted profile serves only where targets have no vectors to make up for its lack.
        lacks_vectors = effort == "quick" or (effort == "normal" and not self.index.has_vectors)
        predicts = bool(model.profile) and lacks_vectors
        listed: Iterable[Protein | HomologSet]
        if isinstance(queries, Stored):
            database = queries.index.database
            if queries.index.has_vectors and not predicts:
                return ([number] for number in queries.numbers), lambda job: [Query(*database.read(*job))]
            listed = map(database.protein, queries.numbers)
        else:
            listed = queries
        jobs = in_batches(listed, lambda query: len(first_of(query).sequence), self.encoder.batch_tokens)
        return jobs, partial(
            self._embed, predicts=predicts, averages=effort != "quick" or not model.kind.aligns
        )

    def _embed(self, job: list[Protein | HomologSet], *, predicts: bool, averages: bool) -> Iterator[Query]:
        embeddings = self.encoder.encode_batch([first_of(query).sequence for query in job])
        for query, embedding in zip(job, embeddings, strict=True):
            homologs = self._homologs(query, averages) if isinstance(query, HomologSet) else []
            prepared = Query(first_of(query), embedding, homologs)
            yield prepared if predicts else prepared.without_profile()

    def _homologs(self, given: HomologSet, averages: bool) -> list[Homolog]:
        """A set's members after the first. Those that are embedded come first, in the order of averaging."""
        others = given.members[1:]
        paths = given.paths[1:] if given.paths else [None] * len(others)
        offered = spread_out(len(others)).tolist() if given.averaged is None else given.averaged
        chosen = offered if averages else []
        embeddings = self.encoder.encode([others[k].sequence for k in chosen], self.threads)
        embedded = dict(zip(chosen, embeddings, strict=True))
        order = dict.fromkeys([*chosen, *range(len(others))])
        return [Homolog(others[k], paths[k], embedded.get(k)) for k in order]


def _report(query: Query, ranking: Ranking, options: Options) -> Result:
    """The rows that pass the user's thresholds and filters."""
    protein, highest = query.protein, options.evalue or np.inf

    def is_wanted(hit: Hit) -> bool:
        itself = (hit.target.id, hit.target.sequence) == (protein.id, protein.sequence)
        significant = hit.qvalue <= options.limit and hit.evalue <= highest
        return significant and (hit.qcov or 1) >= options.min_coverage and not (itself and options.no_self)

    ranks = np.flatnonzero((ranking.qvalues <= options.limit) & (ranking.evalues <= highest))
    hits: list[Hit] = []
    targets = 0
    for done, rank in enumerate(ranks.tolist()):
        if targets == options.max_hits:
            return Result(protein, hits, len(ranks) - done)
        rows = list(filter(is_wanted, ranking.hits(protein, rank)))
        hits += rows
        targets += bool(rows)
    return Result(protein, hits, placed=len(query.embedding.windows) > 0)
