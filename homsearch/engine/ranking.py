"""A query's targets in order, with their p-values and q-values, whatever kind of model ranked them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Protocol

import numpy as np

from homsearch.engine.findings import Region
from homsearch.engine.hits import Hit
from homsearch.engine.probe import Query
from homsearch.index.database import Database
from homsearch.io.sequences import Protein
from homsearch.options import Options
from homsearch.stats.calibration import Features, Scorer, surprisal
from homsearch.stats.qvalues import credited, qvalues

REGION_PVALUE = 5e-4  # A pair's further regions are listed up to this, at any threshold.
# Is shown a scorer's name, and the target and measurements of each region. Calibration fits on them.
# It answers with the regions that it knows to be false, which are then kept out of the query's profile.
Observer = Callable[[str, np.ndarray, Features], np.ndarray]


class Ranking:
    """`targets`, `scores`, `evalues` and `qvalues` run from the best target to the worst.

    A score is minus the logarithm of a p-value, which would itself underflow for close homologs.
    """

    def __init__(
        self,
        database: Database,
        regions: Mapping[int, Sequence[Region]],
        distance: Callable[[int], float | None],
        align: Callable[[str], np.ndarray] | None = None,
    ) -> None:
        """`align` makes a path from a target's sequence, for regions that were found without one."""
        self.align = align
        self.database = database
        self.regions = regions
        self.distance = distance
        targets = np.fromiter(regions, int)
        # The odds of a protein's regions add up. Multiplied, as if they were independent, a repeat would
        # make a hit of any faint likeness.
        counts = np.array([len(own) for own in regions.values()], int)
        evidence = np.array([region.evidence for own in regions.values() for region in own])
        evidence = np.logaddexp.reduceat(evidence, np.cumsum(counts) - counts)
        order = np.lexsort((targets, -evidence))
        self.targets = targets[order]
        self.scores = surprisal(evidence[order])
        self.pvalues = np.exp(-self.scores)
        self.evalues = self.pvalues * len(database)
        self.qvalues = qvalues(self.pvalues, len(database))

    def _qvalue_at(self, evalue: float) -> float:
        """What a target with this E-value would get."""
        rank = int(np.searchsorted(self.evalues, evalue))
        own = evalue / float(credited(np.array(rank + 1), self.pvalues, len(self.database)))
        return min(own, float(self.qvalues[rank]) if rank < len(self.qvalues) else 1.0)

    def hits(self, query: Protein, rank: int) -> Iterator[Hit]:
        """A row for the target as a whole, with its best region, then one for each further region."""
        number = int(self.targets[rank])
        target, distance = self.database.protein(number), self.distance(number)
        best, *further = sorted(self.regions[number], key=attrgetter("evidence"), reverse=True)
        score, evalue, qvalue = (float(column[rank]) for column in (self.scores, self.evalues, self.qvalues))
        path = best.path if len(best.path) else self.align(target.sequence) if self.align else None
        yield Hit(query, target, score, evalue, qvalue, distance, number, path)
        for region in further:
            if region.evidence >= -math.log(REGION_PVALUE):
                evalue = math.exp(-region.evidence) * len(self.database)
                own = max(qvalue, self._qvalue_at(evalue))
                yield Hit(query, target, region.evidence, evalue, own, distance, number, region.path)


class Ranker(Protocol):
    scorers: dict[str, Scorer]

    def rank(self, query: Query, options: Options, observer: Observer | None = None) -> Ranking:
        """The whole search for one query."""

    def measure(self, query: Query, numbers: np.ndarray, observer: Observer) -> None:
        """Show `observer` these targets' regions, whether or not a search would choose them."""
