"""A search that runs as its results are read, here or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from homsearch.engine.hits import Result
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.reader import Index
from homsearch.io.queries import HomologSet, first_of
from homsearch.io.sequences import Protein
from homsearch.models.idr.finding import refuse_proteomes
from homsearch.options import Options
from homsearch.runtime.errors import BadIndexError, InputError
from homsearch.runtime.parallel import Stages
from homsearch.runtime.remote import kept_open, remote_map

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
        if index.model.kind.takes_regions and options.min_coverage:
            raise InputError("disordered regions have no alignment, so --min-coverage does not apply")
        if index.model.kind.takes_regions and not isinstance(queries, Stored):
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
