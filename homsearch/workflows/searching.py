"""Searching an index, or a file that has none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from homsearch.engine.enriching import EnrichingSearcher
from homsearch.engine.on_demand import BUDGET
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.reader import Index, index_among
from homsearch.io.queries import read_queries
from homsearch.io.sequences import Sources, as_list
from homsearch.models.model import model_aligns
from homsearch.options import DEVICE, EFFORT, ITERATIONS, MIN_COVERAGE, MODEL, Effort, Options
from homsearch.report.found import Results
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.indexing import completed, open_database, temporary_index

Place = str | Path | Index | Sequence[str | Path | Index] | None


def open_index(place: Place) -> Index:
    """One index, or several as one database."""
    if isinstance(place, Index):
        return place
    if place is None or isinstance(place, str | Path):
        return Index(place)
    return Index([folder for one in place for folder in (one.folders if isinstance(one, Index) else [one])])


def _read(queries: Sources | Index, as_set: bool | None) -> tuple[Queries, list[object]]:
    """The queries, and the sources that they came from."""
    if isinstance(queries, Index):
        return Stored.whole(queries), [*queries.sources]
    listed = as_list(queries)
    index = index_among(listed)
    return _read(index, as_set) if index else (read_queries(listed, as_set=as_set), listed)


def open_large(enrich: str | Path | Index | None, model: str | Path) -> tuple[Index | None, list[object]]:
    """The database to gather relatives from, and its sources. A file is indexed with `model`."""
    if enrich is None:
        return None, []
    index = open_database(enrich, model)
    return index, [enrich, *index.sources]


def searcher_for(index: Index, large: Index | None, device: str, threads: int | None) -> Searcher:
    if large:
        return EnrichingSearcher(index, large, device=device, threads=threads)
    return Searcher(index, device=device, threads=threads)


def query(
    queries: Sources | Index,
    *,
    index: Place = None,
    qvalue: float | None = None,
    evalue: float | None = None,
    effort: Effort = EFFORT,
    iterations: int = ITERATIONS,
    max_hits: int | None = None,
    min_coverage: float = MIN_COVERAGE,
    no_self: bool = False,
    as_set: bool | None = None,
    enrich: str | Path | Index | None = None,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> Results:
    """Search an index with files, `Protein`s, a typed sequence, or another index.

    The input is checked at once, and the search runs as the results are read.

    >>> (result,) = homsearch.query(globin, index=index)
    >>> [hit.target.id for hit in result.hits]
    ['myoglobin']

    Args:
        index: A folder, an open index, or a list of them. By default $HOMSEARCH_INDEX, else the only index
            under `index/`.
        qvalue: The highest q-value to report. With neither this nor `evalue`, it is 0.01.
        evalue: The highest E-value to report.
        effort: `quick` compares letters alone, `normal` also embeds the candidates that need it, and `full`
            embeds all targets.
        iterations: Rounds. Each after the first searches with the query and its hits so far.
        max_hits: The most targets for one query.
        min_coverage: The least share of the query that a hit spans, from 0 to 1.
        no_self: Leave out a target with the query's identifier and sequence.
        as_set: Make one query of each file. By default, only an alignment is one query.
        enrich: A large database: an index, a downloaded one's name, or a file. Each query's relatives are
            gathered from it, and the search is made with that family.
        scheduler: The address of a Dask cluster to search on.

    Raises:
        InputError: If a query or an option cannot be used.
        BadIndexError: If the index is missing, unfinished or damaged.
    """
    options = Options(
        qvalue=qvalue, evalue=evalue, effort=effort, iterations=iterations, max_hits=max_hits,
        min_coverage=min_coverage, no_self=no_self,
    )  # fmt: skip
    read, sources = _read(queries, as_set)
    opened = open_index(index)
    large, large_sources = open_large(enrich, (opened.model.kind.aligns and opened.model.name) or MODEL)
    searcher = searcher_for(opened, large, device, threads)
    results = Results(searcher, read, options, progress, scheduler)
    results.inputs = [*sources, *opened.sources, *large_sources]
    return results


def search(
    queries: Sources | Index,
    database: Sources,
    *,
    model: str | Path = MODEL,
    qvalue: float | None = None,
    evalue: float | None = None,
    effort: Effort = EFFORT,
    iterations: int = ITERATIONS,
    max_hits: int | None = None,
    min_coverage: float = MIN_COVERAGE,
    no_self: bool = False,
    as_set: bool | None = None,
    enrich: str | Path | Index | None = None,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> Results:
    """Like `query`, on a database that is indexed for this search alone.

    >>> homsearch.search(globin, "proteins.fa", model="fast").to_frame("query,target")
            query     target
    0  hemoglobin  myoglobin
    """
    options = Options(
        qvalue=qvalue, evalue=evalue, effort=effort, iterations=iterations, max_hits=max_hits,
        min_coverage=min_coverage, no_self=no_self,
    )  # fmt: skip
    read, sources = _read(queries, as_set)
    database = as_list(database)
    aligns = model_aligns(model)
    large, large_sources = open_large(enrich, model if aligns else MODEL)
    how: dict[str, Any] = {"device": device, "threads": threads, "progress": progress}
    index = temporary_index(database, model=model, vectors=effort == "full" or not aligns, **how)
    if effort == "normal" and not index.has_vectors and index.database.residues <= BUDGET:
        index = completed(index, **how)  # One query might have all of so small a database embedded.
    results = Results(searcher_for(index, large, device, threads), read, options, progress)
    results.inputs = [*sources, *database, *large_sources]
    return results
