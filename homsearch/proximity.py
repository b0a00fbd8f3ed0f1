"""Searching with a model that has no vectors for residues: targets are ranked by distance."""

from collections.abc import Callable

import numpy as np

from homsearch.align.letters import Letters
from homsearch.calibration.nearness import Nearness
from homsearch.calibration.null import nulls
from homsearch.calibration.qvalues import qvalues
from homsearch.encoders import Embedding
from homsearch.hits import Hit
from homsearch.index.reader import Index
from homsearch.ranking import CANDIDATES, Ranking, with_letter_evidence, widening
from homsearch.sequences import Protein

LETTER_CHECKS = 64


class DistanceRanker:
    def __init__(self, index: Index) -> None:
        self.database, self.neighbours, self.model = index.database, index.neighbours, index.model
        self.null = nulls(index.model.null, index.manifest.decoys)

    def rank(self, sequence: str, query: Embedding, limit: float) -> Ranking:
        """Close homologs are also compared by letters, as in the search by alignment."""
        nearness, letters, database = Nearness(query, self.model), Letters(sequence), self.database
        for count in widening(CANDIDATES if len(query.windows) else 0, len(database)):
            targets = self.neighbours.nearest(query.windows, count).targets
            apart = database.distances(targets, nearness.distances)
            statistics, bits = nearness.statistics(apart), np.zeros(len(targets))
            own = self.null(len(sequence)).pvalues(statistics, database.lengths[targets])
            checked = (np.arange(len(targets)) < LETTER_CHECKS) | (own * len(database) <= 10)
            bits[checked] = database.letter_bits(letters, targets[checked])
            p = with_letter_evidence(own, bits)
            q = qvalues(p, len(database))
            if not (q[len(q) // 2 :] <= max(limit * (limit < 1), 0.01)).any():
                break
        order = np.lexsort((targets, apart, p))
        order = order[q[order] <= limit]
        statistics = statistics[order]
        return Ranking(query, None, targets[order], statistics, statistics, p[order], q[order], (p < own)[order])

    def rows(self, query: Protein, ranking: Ranking) -> Callable[[int], list[Hit]]:
        """ProtEmbed's hits are aligned afterwards. Disordered regions have no alignment."""
        nearness, letters = Nearness(ranking.query, self.model), Letters(query.sequence)

        def hits(rank: int) -> list[Hit]:
            number, statistic = int(ranking.targets[rank]), float(ranking.statistics[rank])
            target, vectors = self.database.read(number)
            path = letters.path(target.sequence) if self.model.encoder == "protembed" else None
            evalue, qvalue = float(ranking.pvalues[rank] * len(self.database)), float(ranking.qvalues[rank])
            distance = float(nearness.distances(vectors.windows).min())
            return [Hit(query, target, statistic, evalue, qvalue, distance, statistic, number, path)]

        return hits
