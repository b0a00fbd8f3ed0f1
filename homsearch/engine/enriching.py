"""Searching with each query's family, which is first gathered from a larger database."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from homsearch.align.profiles import codes
from homsearch.engine.family import NEAR_COPY, representatives, rows_of
from homsearch.engine.findings import Region
from homsearch.engine.hits import Result
from homsearch.engine.searcher import Queries, Searcher, Stored
from homsearch.index.reader import Index
from homsearch.io.queries import HomologSet, first_of
from homsearch.io.sequences import Protein
from homsearch.models.averaging import spread_out
from homsearch.options import Options
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Progress, no_progress, ordered_map

GATHERED = 0.001  # A relative's E-value. It is strict, as all homologs of a wrong relative would be hits.
REDUNDANT = 0.9  # The identity from which a relative is left out.
MOST_RELATIVES = 1000
DEPTH = 5  # Relatives that are embedded for each position of the query, about.
MARGIN = 16  # Residues on each side of a relative's aligned stretch, which the model reads as context.


def _unlike_each_other(query: Protein, regions: Sequence[Region], identity: float) -> list[Region]:
    """The regions that are under this identity to the query and to every earlier one that is kept."""
    letters = codes(query.sequence)
    rows = np.vstack([letters, rows_of(len(letters), [(region.path, region.letters) for region in regions])])
    heads = representatives(rows, identity, 1 + MOST_RELATIVES)
    return [regions[row - 1] for row in np.unique(heads[heads > 0]).tolist()]


def _to_embed(query: Protein, relatives: Sequence[Region]) -> list[int]:
    """The numbers of a few diverse relatives for each of the query's domains."""
    numbers = {id(region): number for number, region in enumerate(relatives)}
    diverse = _unlike_each_other(query, relatives, NEAR_COPY)
    depth = np.zeros(len(query.sequence))
    chosen = []
    for rank in spread_out(len(diverse)).tolist():
        covered = diverse[rank].path[:, 0]
        if np.median(depth[covered]) < DEPTH:
            depth[covered] += 1
            chosen.append(numbers[id(diverse[rank])])
    return chosen


class EnrichingSearcher(Searcher):
    """Searches `index` with each query and its relatives in `large`, which may have another model."""

    def __init__(self, index: Index, large: Index, *, device: str, threads: int | None) -> None:
        super().__init__(index, device=device, threads=threads)
        for one in (index, large):
            if not one.model.kind.aligns:
                raise InputError(f"--enrich needs a model that aligns, and {one.folder} has another")
        large.check_sources()
        self.gatherer = Searcher(large, device=device, threads=threads)

    def _relatives(self, query: Protein | HomologSet) -> list[Region]:
        """The strongest first. Evidence that biased composition could earn does not count."""
        (ranking,) = self.gatherer.rankings([query], Options(effort="quick"))
        needed = math.log(len(ranking.database) / GATHERED)
        sure = [
            region for regions in ranking.regions.values() for region in regions if region.trust >= needed
        ]
        sure.sort(key=attrgetter("evidence"), reverse=True)
        return _unlike_each_other(first_of(query), sure, REDUNDANT)

    def _stretch(self, region: Region) -> tuple[Protein, np.ndarray]:
        """A relative's aligned part with its margins, and the path into that."""
        protein = self.gatherer.index.database.protein(region.target)
        first, last = region.path[[0, -1], 1].tolist()
        start = max(0, first - MARGIN)
        return replace(protein, sequence=protein.sequence[start : last + 1 + MARGIN]), region.path - [
            0,
            start,
        ]

    def family(self, query: Protein | HomologSet) -> HomologSet:
        """The query, any homologs that came with it, and its relatives."""
        given = query if isinstance(query, HomologSet) else HomologSet([query])
        relatives = self._relatives(query)
        stretches = list(map(self._stretch, relatives))
        others = len(given.members) - 1
        return HomologSet(
            members=[*given.members, *(protein for protein, _ in stretches)],
            paths=[*(given.paths or [None] * len(given.members)), *(path for _, path in stretches)],
            averaged=[
                *spread_out(others).tolist(),
                *(others + k for k in _to_embed(first_of(query), relatives)),
            ],
        )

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
