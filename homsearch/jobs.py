"""Searching an index, or a file that has none."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from homsearch.hits import Result
from homsearch.index.build import build_index
from homsearch.index.reader import Index
from homsearch.options import Options
from homsearch.parallel import Stages, no_stages
from homsearch.queries import read_queries
from homsearch.searching import Queries, Searcher
from homsearch.sequences import Source, Sources, as_list

Place = str | Path | Index | None


class Results:
    """One `Result` for each query, in input order. Each pass over it runs the search as it goes."""

    def __init__(self, searcher: Searcher, queries: Queries, options: Options, progress: Stages) -> None:
        self.searcher, self.queries, self.options, self.progress = searcher, queries, options, progress

    def __len__(self) -> int:
        return len(self.queries.database if isinstance(self.queries, Index) else self.queries)

    def __iter__(self) -> Iterator[Result]:
        yield from self.searcher.search(self.queries, self.options, self.progress("searching"))


def _read(queries: Sources | Index, as_set: bool | None) -> Queries:
    if isinstance(queries, Index):
        return queries
    listed = as_list(queries)
    is_folder = len(listed) == 1 and isinstance(listed[0], Source) and os.path.isdir(listed[0])
    return Index(listed[0]) if is_folder else read_queries(listed, as_set=as_set)


def query(
    queries: Sources | Index,
    *,
    index: Place = None,
    as_set: bool | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Stages = no_stages,
    **options: Any,
) -> Results:
    """Search an index with files, `Protein`s, a typed sequence, or another index.

    `options` are `qvalue`, `evalue`, `iterations`, `max_hits`, `min_coverage` and `no_self`. An alignment
    counts as one query unless `as_set` is False; with True, so do unaligned homologs.
    """
    checked, read = Options(**options), _read(queries, as_set)
    return Results(Searcher(index, device=device, threads=threads), read, checked, progress)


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
