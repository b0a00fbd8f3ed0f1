"""The search with a model that has no vectors for residues: targets are ranked by distance."""

from typing import NamedTuple

import numpy as np

from homsearch.align.blosum import GAP_EXTEND, GAP_OPEN, blosum62, blosum_profile
from homsearch.align.profiles import codes
from homsearch.align.traceback import letter_path
from homsearch.engine.close import close_homologs
from homsearch.engine.findings import Region
from homsearch.engine.probe import Query
from homsearch.engine.ranking import Observer, Ranking
from homsearch.engine.scanning import Scanner
from homsearch.index.reader import Index
from homsearch.models.embedding import Embedding
from homsearch.models.windows import average_windows, window_distance
from homsearch.options import Options
from homsearch.stats.calibration import chances
from homsearch.stats.nearness import Nearness, variety
from homsearch.stats.scorers import BY_DISTANCE, scorers_of
from homsearch.stats.tail import Tail

CANDIDATES = 1024
_NO_PATH = np.empty((0, 2), np.int32)


class _Member(NamedTuple):
    """A query, or one of the homologs that are given as a query."""

    sequence: str
    nearness: Nearness


class DistanceRanker:
    def __init__(self, index: Index, threads: int) -> None:
        self.index = index
        self.database = index.database
        self.model = index.model
        self.scanner = Scanner(index.database, threads)
        self.scorers = scorers_of(index.model)
        self.decoys = Tail(**index.manifest.decoys) if index.manifest.decoys else None

    def _members(self, query: Query) -> list[_Member]:
        given = [(query.protein, query.embedding), *((one.protein, one.embedding) for one in query.homologs)]
        return [
            _Member(protein.sequence, Nearness(embedding, self.model))
            for protein, embedding in given
            if embedding and len(embedding.windows)
        ]

    def _own_evidence(self, member: _Member, targets: np.ndarray, observer: Observer | None) -> np.ndarray:
        """By the model's null or by that of the index's Markov decoys, whichever is the stricter."""
        length = len(member.sequence)
        statistics = member.nearness.statistics(self.database.distances(targets, member.nearness.distances))
        features = {
            "nearness": np.log(statistics.clip(1e-3)),
            "query length": np.full(len(targets), np.log(length)),
        }
        if self.model.kind.takes_regions:
            # The reversed query shows how well its composition and repeats alone align.
            profile = blosum62()[codes(member.sequence)]
            for name, rows in {"letters": profile, "reversed letters": profile[::-1]}.items():
                features[name] = np.log(1.0 + self.scanner.scores_of(targets, rows, GAP_OPEN, GAP_EXTEND))
        if observer:
            observer(BY_DISTANCE, targets, features)
        evidence = self.scorers[BY_DISTANCE].evidence(
            features, chances(length, self.database.lengths[targets])
        )
        if self.decoys:
            evidence = np.minimum(evidence, -self.decoys.log_pvalues(statistics, length))
        return evidence

    def _evidence(self, members: list[_Member], targets: np.ndarray, observer: Observer | None) -> np.ndarray:
        """A set gets the mean of its members' odds, which chance lifts no more often than one member's.

        Its mean vector would need a null of its own, as that lies nearer to every look-alike.
        """
        each = [self._own_evidence(member, targets, observer) for member in members]
        return np.logaddexp.reduce(each) - np.log(len(each))

    def _nearest(self, query: Query, pooled: Embedding, observer: Observer | None) -> dict[int, float]:
        """Targets and their evidence. Twice as many are fetched while the far half still holds hits."""
        assert self.index.neighbours
        members = self._members(query)
        count = CANDIDATES
        while True:
            targets = self.index.neighbours.nearest(pooled.windows, count).targets
            evidence = self._evidence(members, targets, observer)
            if count >= len(self.database) or (evidence[count // 2 :] < np.log(len(self.database))).all():
                return dict(zip(targets.tolist(), evidence.tolist(), strict=True))
            count *= 2

    def _pooled(self, query: Query) -> Embedding:
        homologs = [vectors for _, _, vectors in query.homologs if vectors]
        return (
            average_windows([query.embedding, *homologs], self.model.kind.metric)
            if homologs
            else query.embedding
        )

    def measure(self, query: Query, numbers: np.ndarray, observer: Observer) -> None:
        self._evidence(self._members(query), numbers, observer)

    def rank(self, query: Query, options: Options, observer: Observer | None = None) -> Ranking:
        """There is one round, whatever the effort and the number of iterations."""
        kind = self.model.kind
        sequence = query.protein.sequence
        embedding = self._pooled(query)
        evidence = self._nearest(query, embedding, observer) if len(embedding.windows) else {}
        for region in close_homologs(sequence, self.scanner):
            evidence[region.target] = max(region.evidence, evidence.get(region.target, -np.inf))
        worth = variety(sequence) if kind.takes_regions else 1
        regions = {
            target: [Region(target, _NO_PATH, _NO_PATH, min(own, worth * own), own)]
            for target, own in evidence.items()
        }

        def distance(number: int) -> float | None:
            windows = self.database.read(number)[1].windows
            return (
                window_distance(embedding.windows, windows, kind.metric) if len(embedding.windows) else None
            )

        def align(target: str) -> np.ndarray:
            return letter_path(blosum_profile(sequence), codes(target))

        return Ranking(self.database, regions, distance, None if kind.takes_regions else align)
