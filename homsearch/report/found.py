"""Results as users get them: they know which files they came from, and can become a data frame."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from homsearch.engine import results
from homsearch.engine.enriching import EnrichingSearcher
from homsearch.engine.hits import Result
from homsearch.index.reader import Index
from homsearch.options import Options
from homsearch.report.columns import choose_columns
from homsearch.report.provenance import Provenance, database_of, provenance
from homsearch.runtime.extras import optional


class Found:
    inputs: Sequence[object] = ()  # What the search read, which `write_results` must not replace.
    annotation_columns: Sequence[str] = ()  # Of the index that was searched.

    def __iter__(self) -> Iterator[Result]:
        raise NotImplementedError

    def to_frame(self, columns: str | Sequence[str] | None = None) -> Any:
        """A pandas `DataFrame` with a row for each hit, not rounded. `columns` is as in `write_results`."""
        chosen = choose_columns(columns, "tsv", self.annotation_columns)
        pandas = optional("pandas", "to_frame")
        rows = [[column.value(hit) for _, column in chosen] for result in self for hit in result.hits]
        return pandas.DataFrame(rows, columns=[name for name, _ in chosen])


class Results(results.Results, Found):
    """One `Result` for each query, in input order. Each pass over it runs the search as it goes."""

    @property
    def provenance(self) -> Provenance:
        found = provenance(self.searcher.index, self.options)
        if isinstance(self.searcher, EnrichingSearcher):
            found["Enriched from"] = database_of(self.searcher.gatherer.index)
        return found

    def __repr__(self) -> str:
        return f"<Results for {len(self):,} queries in {database_of(self.searcher.index)}>"


class ResultList(list[Result], Found):
    """One `Result` for each query, from a search that has already run."""

    def __init__(
        self, results: Iterable[Result], inputs: Sequence[object], index: Index, options: Options
    ) -> None:
        super().__init__(results)
        self.inputs = inputs
        self.provenance = provenance(index, options)
        self.annotation_columns = index.database.annotation_columns

    def __repr__(self) -> str:
        return f"<Results for {len(self):,} queries: {sum(len(result.hits) for result in self):,} hits>"
