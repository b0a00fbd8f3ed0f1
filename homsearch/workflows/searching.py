"""Searching an index, or a file that has none."""

import tempfile
from pathlib import Path
from typing import Any

from homsearch.engine.results import Results
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.build import build_index
from homsearch.index.reader import Index, index_among
from homsearch.io.queries import read_queries
from homsearch.io.sequences import Sources, as_list
from homsearch.options import Options
from homsearch.runtime.parallel import Stages, no_stages

Place = str | Path | Index | None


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
