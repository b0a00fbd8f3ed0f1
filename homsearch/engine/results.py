"""A search that runs as its results are read."""

from collections.abc import Iterator, Sequence
from functools import partial

from homsearch.engine.hits import Result
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.engine.tasks import for_each_query
from homsearch.io.queries import first_of
from homsearch.models.idr.finding import refuse_proteomes
from homsearch.options import Options
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages


def _search(searcher: Searcher, queries: Queries, options: Options) -> Iterator[Result]:
    return searcher.search(queries, options)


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
        self.annotation_columns: Sequence[str] = index.database.annotation_columns
        self.queries = queries
        self.options = options
        self.progress = progress
        self.scheduler = scheduler

    def __len__(self) -> int:
        return len(self.queries)

    def __iter__(self) -> Iterator[Result]:
        task = partial(_search, options=self.options)
        return for_each_query(task, self.searcher, self.queries, self.scheduler, self.progress("searching"))
