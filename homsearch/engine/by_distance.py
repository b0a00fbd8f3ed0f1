"""Searching with a model that has no vectors for residues: targets are ranked by distance."""

from collections.abc import Callable, Sequence

import numpy as np

from homsearch.align.blosum import Letters
from homsearch.engine.hits import Hit
from homsearch.engine.ranking import (
    CANDIDATES,
    CONFIDENT,
    LETTER_REACH,
    Ranking,
    widening,
    with_letter_evidence,
)
from homsearch.index.reader import Index
from homsearch.io.sequences import Protein
from homsearch.models.embedding import Embedding
from homsearch.models.windows import average_windows, window_distance
from homsearch.stats.nearness import Nearness, variety
from homsearch.stats.null import nulls
from homsearch.stats.qvalues import qvalues

LETTER_CHECKS = 64


class DistanceRanker:
    def __init__(self, index: Index) -> None:
        self.database, self.neighbours, self.model = index.database, index.neighbours, index.model
        self.null = nulls(index.model.null, index.manifest.decoys)

    def rank(self, sequence: str, query: Embedding, limit: float, iterations: int) -> Ranking:
        """There is one round, whatever `iterations` says. Close homologs are also compared by letters."""
        if not len(query.windows):
            return Ranking(query, None, np.empty(0, int), *np.empty((5, 0)))
        nearness, letters, database = Nearness(query, self.model), Letters(sequence), self.database
        for count in widening(CANDIDATES, len(database)):
            targets = self.neighbours.nearest(query.windows, count).targets
            apart = database.distances(targets, nearness.distances)
            statistics, bits = nearness.statistics(apart), np.zeros(len(targets))
            own = self.null(len(sequence)).pvalues(statistics, database.lengths[targets])
            checked = (np.arange(len(targets)) < LETTER_CHECKS) | (own * len(database) <= LETTER_REACH)
            bits[checked] = database.letter_bits(letters, targets[checked])
            p = with_letter_evidence(own, bits) ** (variety(sequence) if self.model.kind.takes_regions else 1)
            q = qvalues(p, len(database))
            if not (q[len(q) // 2 :] <= CONFIDENT).any():
                break
        order = np.lexsort((targets, apart, p))
        order = order[q[order] <= limit]
        statistics = statistics[order]
        return Ranking(
            query, None, targets[order], statistics, statistics, p[order], q[order], (p < own)[order]
        )

    def average(self, members: Sequence[Embedding], paths: Sequence[np.ndarray] | None) -> Embedding:
        return average_windows(members, self.model.kind.metric)

    def rows(self, query: Protein, ranking: Ranking) -> Callable[[int], list[Hit]]:
        """ProtEmbed's hits are aligned afterwards. Disordered regions have no alignment."""
        letters = None if self.model.kind.takes_regions else Letters(query.sequence)

        def hits(rank: int) -> list[Hit]:
            number, statistic = int(ranking.targets[rank]), float(ranking.statistics[rank])
            target, vectors = self.database.read(number)
            path = letters.path(target.sequence) if letters else None
            evalue, qvalue = float(ranking.pvalues[rank] * len(self.database)), float(ranking.qvalues[rank])
            distance = window_distance(ranking.query.windows, vectors.windows, self.model.kind.metric)
            return [Hit(query, target, statistic, evalue, qvalue, distance, statistic, number, path)]

        return hits
