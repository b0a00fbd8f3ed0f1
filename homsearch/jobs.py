"""Searching an index, or a file that has none."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from homsearch.disorder.finding import refuse_proteomes
from homsearch.errors import BadIndexError, InputError
from homsearch.hits import Result
from homsearch.index.build import build_index
from homsearch.index.reader import Index, index_among
from homsearch.options import Options
from homsearch.parallel import Stages, no_stages
from homsearch.queries import HomologSet, first_of, read_queries
from homsearch.remote import kept_open, remote_map
from homsearch.searching import Queries, Searcher, Stored
from homsearch.sequences import Protein, Sources, as_list

Place = str | Path | Index | None
TASK_QUERIES = 64


def _search_part(common: tuple[Any, ...], part: Sequence[Protein | HomologSet] | range) -> list[Result]:
    """On a cluster's worker. `common` names the database, and the index that holds the queries, if any."""
    folders, inputs, device, options = common
    searcher, others = kept_open(
        (folders, inputs, device),
        lambda: (Searcher(folders[0], device=device, threads=1), list(map(Index, folders[1:]))),
    )
    if tuple(index.manifest.inputs for index in (searcher.index, *others)) != inputs:
        raise BadIndexError(f"the workers see another index at {folders[0]}; they need the same folder")
    return list(searcher.search(Stored(others[0], part) if isinstance(part, range) else part, options))


class Results:
    """One `Result` for each query, in input order. Each pass over it runs the search as it goes."""

    def __init__(
        self,
        searcher: Searcher,
        queries: Queries,
        options: Options,
        progress: Stages,
        scheduler: str | None = None,
    ) -> None:
        index = searcher.index
        if (
            isinstance(queries, Stored)
            and queries.index.manifest.model_checksum != index.manifest.model_checksum
        ):
            raise InputError(f"{queries.index.folder} and {index.folder} have different models; use FASTA")
        if index.model.encoder == "cnn" and options.min_coverage:
            raise InputError("disordered regions have no alignment, so --min-coverage does not apply")
        if index.model.encoder == "cnn" and not isinstance(queries, Stored):
            refuse_proteomes(map(first_of, queries))
        self.searcher, self.queries, self.options = searcher, queries, options
        self.progress, self.scheduler = progress, scheduler

    def __len__(self) -> int:
        return len(self.queries)

    def __iter__(self) -> Iterator[Result]:
        report, queries = self.progress("searching"), self.queries
        if not self.scheduler:
            yield from self.searcher.search(queries, self.options, report)
            return
        indexes = [self.searcher.index, *([queries.index] if isinstance(queries, Stored) else [])]
        folders, inputs = zip(
            *((index.folder.absolute(), index.manifest.inputs) for index in indexes), strict=True
        )
        listed = queries.numbers if isinstance(queries, Stored) else queries
        parts = (listed[k : k + TASK_QUERIES] for k in range(0, len(listed), TASK_QUERIES))
        common = folders, inputs, self.searcher.asked_device, self.options
        for done, result in enumerate(
            chain.from_iterable(remote_map(self.scheduler, _search_part, common, parts)), 1
        ):
            report(done, len(listed))
            yield result


def _read(queries: Sources | Index, as_set: bool | None) -> Queries:
    if isinstance(queries, Index):
        return Stored.whole(queries)
    listed = as_list(queries)
    index = index_among(listed)
    return Stored.whole(index) if index else read_queries(listed, as_set=as_set)


def query(
    queries: Sources | Index,
    *,
    index: Place = None,
    as_set: bool | None = None,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
    **options: Any,
) -> Results:
    """Search an index with files, `Protein`s, a typed sequence, or another index.

    `options` are `qvalue`, `evalue`, `iterations`, `max_hits`, `min_coverage` and `no_self`. An alignment
    counts as one query unless `as_set` is False; with True, so do unaligned homologs.
    """
    checked, read = Options(**options), _read(queries, as_set)
    return Results(Searcher(index, device=device, threads=threads), read, checked, progress, scheduler)


def temporary_index(sources: Sources, **settings: Any) -> Index:
    """An index that is deleted when nothing uses it any more."""
    scratch = tempfile.TemporaryDirectory(prefix="homsearch-", ignore_cleanup_errors=True)
    index = build_index(sources, index=scratch.name, **settings)
    index.owner = scratch
    return index


def search(
    queries: Sources,
    database: Sources,
    *,
    model: str | Path = "default",
    as_set: bool | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Stages = no_stages,
    **options: Any,
) -> Results:
    """Like `query`, on a database that is embedded for this search alone."""
    checked, read = Options(**options), _read(queries, as_set)
    index = temporary_index(database, model=model, device=device, threads=threads, progress=progress)
    return Results(Searcher(index, device=device, threads=threads), read, checked, progress)
