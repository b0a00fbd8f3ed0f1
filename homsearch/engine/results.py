"""A search that runs as its results are read, here or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from homsearch.engine.hits import Result
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.reader import Index
from homsearch.index.shard import text_hash
from homsearch.io.queries import first_of
from homsearch.models.idr.finding import refuse_proteomes
from homsearch.options import Options
from homsearch.runtime.errors import BadIndexError, InputError
from homsearch.runtime.parallel import Stages
from homsearch.runtime.remote import kept_open, remote_map

TASK_QUERIES = 64


class _Address(NamedTuple):
    """An index as a cluster's worker finds it. Shards are named by their content."""

    folders: tuple[Path, ...]
    shards: int  # A hash of their names.

    @classmethod
    def of(cls, index: Index) -> _Address:
        names = " ".join(entry.file for entry in index.manifest.shards)
        return cls(tuple(folder.absolute() for folder in index.folders), text_hash(names))

    def open(self) -> Index:
        index = Index(self.folders)
        if _Address.of(index) != self:
            raise BadIndexError(f"the workers see another index at {index.folder}; they need the same folder")
        return index


def _search_part(common: tuple[_Address, _Address | None, str, Options], part: Sequence[Any]) -> list[Result]:
    """On a cluster's worker. `common` names the database, and the index that holds the queries, if any."""
    database, stored, device, options = common
    searcher, queries = kept_open(
        (database, stored, device),
        lambda: (Searcher(database.open(), device=device, threads=1), stored.open() if stored else None),
    )
    if queries:
        return list(searcher.search(Stored(queries, part), options))
    return list(searcher.search(part, options))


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
        index.check_sources()
        if isinstance(queries, Stored):
            queries.index.check_sources()
        self.searcher = searcher
        self.queries = queries
        self.options = options
        self.progress = progress
        self.scheduler = scheduler

    def __len__(self) -> int:
        return len(self.queries)

    def __iter__(self) -> Iterator[Result]:
        report = self.progress("searching")
        queries = self.queries
        if not self.scheduler:
            yield from self.searcher.search(queries, self.options, report)
            return
        stored = _Address.of(queries.index) if isinstance(queries, Stored) else None
        listed = queries.numbers if isinstance(queries, Stored) else queries
        parts = (listed[k : k + TASK_QUERIES] for k in range(0, len(listed), TASK_QUERIES))
        common = _Address.of(self.searcher.index), stored, self.searcher.asked_device, self.options
        for done, result in enumerate(
            chain.from_iterable(remote_map(self.scheduler, _search_part, common, parts)), 1
        ):
            report(done, len(listed))
            yield result
