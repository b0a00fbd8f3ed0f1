"""Results as users get them: they know which files they came from, and can become a data frame."""

from collections.abc import Iterable, Sequence
from typing import Any

from homsearch.engine import results
from homsearch.engine.enriching import EnrichingSearcher
from homsearch.engine.hits import Result
from homsearch.report.columns import COLUMNS, choose_columns
from homsearch.report.provenance import Provenance, database_of, provenance
from homsearch.runtime.extras import optional


class Found:
    inputs: Sequence[object] = ()  # What the search read, which `write_results` must not replace.

    def to_frame(self: Iterable[Result], columns: str | Sequence[str] | None = None) -> Any:
        """A pandas `DataFrame` with a row for each hit, not rounded. `columns` is as in `write_results`."""
        names = list(choose_columns(columns, "tsv"))
        pandas = optional("pandas", "to_frame")
        rows = [[COLUMNS[name].value(hit) for name in names] for result in self for hit in result.hits]
        return pandas.DataFrame(rows, columns=names)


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

    def __init__(self, results: Iterable[Result], inputs: Sequence[object], provenance: Provenance) -> None:
        super().__init__(results)
        self.inputs = inputs
        self.provenance = provenance

    def __repr__(self) -> str:
        return f"<Results for {len(self):,} queries: {sum(len(result.hits) for result in self):,} hits>"
