"""Searching with each query's family, which is first gathered from a larger database."""

from collections.abc import Iterator
from operator import attrgetter

from homsearch.engine.hits import Result
from homsearch.engine.probe import Query
from homsearch.engine.relatives import stretch_of, sure_regions, to_embed, unlike_each_other
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.reader import Index
from homsearch.io.queries import HomologSet, first_of
from homsearch.io.sequences import Protein
from homsearch.models.averaging import spread_out
from homsearch.options import Options
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Progress, no_progress, ordered_map

REDUNDANT = 0.9  # The identity from which a relative is left out of the profile.


class EnrichingSearcher(Searcher):
    """Searches `index` with each query and its relatives in `large`, which may have another model."""

    def __init__(self, index: Index, large: Index, *, device: str, threads: int | None) -> None:
        super().__init__(index, device=device, threads=threads)
        for one in (index, large):
            if not one.model.kind.aligns:
                raise InputError(f"--enrich needs a model that aligns, and {one.folder} has another")
        self.gatherer = Searcher(large, device=device, threads=threads)

    def family(self, query: Protein | HomologSet) -> HomologSet:
        """The query, any homologs that came with it, and its relatives."""
        given = query if isinstance(query, HomologSet) else HomologSet([query])
        sequence = first_of(query).sequence
        (ranking,) = self.gatherer.rankings([query], Options(effort="quick"))
        # Evidence that biased composition could earn does not count.
        relatives = unlike_each_other(sequence, sure_regions(ranking, attrgetter("trust")), REDUNDANT)
        stretches = [stretch_of(region, ranking.database) for region in relatives]
        others = len(given.members) - 1
        return HomologSet(
            members=[*given.members, *(protein for protein, _ in stretches)],
            paths=[*(given.paths or [None] * len(given.members)), *(path for _, path in stretches)],
            averaged=[
                *spread_out(others).tolist(),
                *(others + k for k in to_embed(sequence, relatives)),
            ],
        )

    def with_family(self, protein: Protein) -> Query:
        """Embedded, and with its predicted profile."""
        return next(self._embed([self.family(protein)], predicts=True, averages=True))

    def search(
        self, queries: Queries, options: Options, progress: Progress = no_progress
    ) -> Iterator[Result]:
        """One query is one job, since gathering takes seconds. Only the running jobs' families are kept."""
        search = super().search

        def run(query: Protein | HomologSet) -> Result:
            (result,) = search([self.family(query)], options)
            return result

        listed = (
            map(queries.index.database.protein, queries.numbers) if isinstance(queries, Stored) else queries
        )
        for done, result in enumerate(ordered_map(run, listed, self.threads), 1):
            progress(done, len(queries))
            yield result
