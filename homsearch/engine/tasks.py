"""Doing one piece of work for each query, here or on a Dask cluster."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from homsearch.engine.enriching import EnrichingSearcher
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.reader import Index
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.parallel import Progress
from homsearch.runtime.remote import kept_open, remote_map

TASK_QUERIES = 64
# Gives one value for each query, whatever other queries come with it. Workers get it by pickling.
type Task[R] = Callable[[Searcher, Any], Iterable[R]]


@dataclass(frozen=True)
class _Address:
    """An index as a worker finds it. A temporary one lies on this machine alone, so its `files` go along."""

    folders: tuple[Path, ...]
    digest: int
    files: dict[Path, bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, index: Index) -> _Address:
        paths = index.folder.rglob("*") if index.owner else ()
        files = {path.relative_to(index.folder): path.read_bytes() for path in paths if path.is_file()}
        return cls(tuple(folder.absolute() for folder in index.folders), index.digest, files)

    def _unpacked(self) -> Index:
        scratch = tempfile.TemporaryDirectory(prefix="homsearch-", ignore_cleanup_errors=True)
        for name, content in self.files.items():
            path = scratch.name / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        index = Index(scratch.name)
        index.owner = scratch
        return index

    def open(self) -> Index:
        try:
            index = self._unpacked() if self.files else Index(self.folders)
        except BadIndexError as error:
            raise BadIndexError(f"the workers need the index at the same path, but there {error}") from None
        if index.digest != self.digest:
            raise BadIndexError(f"the workers see another index at {index.folder}; they need the same folder")
        return index


class _Setting(NamedTuple):
    """What a worker opens once for all its tasks."""

    database: _Address
    large: _Address | None  # The database that enriches the queries.
    stored: _Address | None  # The index that holds the queries.
    device: str

    def open(self) -> tuple[Searcher, Index | None]:
        index = self.database.open()
        if self.large:
            searcher: Searcher = EnrichingSearcher(index, self.large.open(), device=self.device, threads=1)
        else:
            searcher = Searcher(index, device=self.device, threads=1)
        return searcher, self.stored.open() if self.stored else None


def _on_worker[R](common: tuple[_Setting, Task[R]], part: Sequence[Any]) -> list[R]:
    setting, task = common
    searcher, stored = kept_open(setting, setting.open)
    return list(task(searcher, Stored(stored, part) if stored else part))


def _on_cluster[R](task: Task[R], searcher: Searcher, queries: Queries, scheduler: str) -> Iterator[R]:
    database = _Address.of(searcher.index)
    large = _Address.of(searcher.gatherer.index) if isinstance(searcher, EnrichingSearcher) else None
    stored = None
    listed: Sequence[Any]
    if isinstance(queries, Stored):
        stored = database if queries.index is searcher.index else _Address.of(queries.index)
        listed = queries.numbers
    else:
        listed = queries
    parts = (listed[k : k + TASK_QUERIES] for k in range(0, len(listed), TASK_QUERIES))
    setting = _Setting(database, large, stored, searcher.asked_device)
    return chain.from_iterable(remote_map(scheduler, _on_worker, (setting, task), parts))


def for_each_query[R](
    task: Task[R], searcher: Searcher, queries: Queries, scheduler: str | None, progress: Progress
) -> Iterator[R]:
    """The task's values in the order of the queries. They are the same with a `scheduler` as without."""
    values = _on_cluster(task, searcher, queries, scheduler) if scheduler else task(searcher, queries)
    for done, value in enumerate(values, 1):
        yield value
        progress(done, len(queries))  # Once the caller has dealt with it.
