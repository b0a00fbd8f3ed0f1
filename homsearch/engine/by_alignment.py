"""Searching by alignment: candidates from the index are screened, aligned and calibrated, in rounds."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch

from homsearch.align.blosum import NOISE, Letters
from homsearch.align.choice import full_kernel
from homsearch.align.sweep import Profile
from homsearch.engine.averaging import average, spread_out
from homsearch.engine.hits import Hit
from homsearch.engine.ranking import (
    CANDIDATES,
    CONFIDENT,
    LETTER_REACH,
    Ranking,
    widening,
    with_letter_evidence,
)
from homsearch.engine.regions import Regions, trace
from homsearch.engine.screening import cheap_scores
from homsearch.index.neighbours import Near
from homsearch.index.reader import Index
from homsearch.io.sequences import Protein
from homsearch.models.embedding import Embedding
from homsearch.stats.null import DOMAIN, nulls
from homsearch.stats.qvalues import qvalues, storey_pi0
from homsearch.stats.statistic import Background, Panel

LETTER_CHECKS = 8  # The nearest and the best-scoring are compared by letters too, significant or not.
# Look-alike strangers share few letters, so each bit of them lowers the vectors' p-value by this many.
LETTER_WEIGHT, MOST_LETTER_WEIGHT = 0.2, 10
PI0_SAMPLE = 200
ALWAYS_ALIGNED = 16  # The nearest targets skip the cheap pass.
BATCH, BATCH_SHARE = 72, 32  # A batch of alignments, and one more for this many candidates.
LARGE_FAMILY = 256
PROMISING = 1  # The E-value at which a batch of alignments calls for the next.
CERTAIN = 1e-3  # An E-value that needs no lower background.
_ROW = np.dtype(
    [("target", "i8"), *((name, "f8") for name in ("score", "reverse", "level", "bits", "p")), ("exact", "?")]
)


def _weighted(rows: np.ndarray) -> np.ndarray:
    return rows["p"] * 2.0 ** -np.minimum(LETTER_WEIGHT * rows["bits"], MOST_LETTER_WEIGHT)


def _combined(rows: np.ndarray) -> np.ndarray:
    return with_letter_evidence(_weighted(rows), rows["bits"])


class AligningRanker:
    def __init__(self, index: Index, threads: int, device: torch.device) -> None:
        self.database, self.neighbours = index.database, index.neighbours
        self.scoring, self.panel = index.model.scoring, Panel.stored_in(index.model)
        self.null, self.kernel = nulls(index.model.null, index.manifest.decoys), full_kernel(device, threads)

    @cached_property
    def sample(self) -> np.ndarray:
        """Targets that no query selected."""
        return np.random.default_rng(0).permutation(len(self.database))[:PI0_SAMPLE].copy()

    def rank(self, sequence: str, vectors: Embedding, limit: float, iterations: int) -> Ranking:
        """Search, then search again with the average of the query and its confident hits.

        A hit's figures do not depend on `limit`.
        """
        letters, used = Letters(sequence), np.empty(0, np.int64)
        pool = _Candidates(self, letters, vectors)
        ranking = pool.search(limit)
        for _ in range(iterations - 1):
            confident = ranking.targets[(ranking.qvalues <= CONFIDENT) & ~ranking.letters_only]
            found = map(self.database.read, confident[spread_out(len(confident))].tolist())
            members = [member for protein, member in found if protein.sequence != sequence]
            if not members or np.isin(confident, used).all():
                break
            averaged = average(vectors, ((m, trace(pool.background.ahead, m)) for m in members))
            pool, used = _Candidates(self, letters, averaged), confident
            pool.add(ranking.targets[ranking.qvalues <= CONFIDENT], all_letters=True)
            ranking = pool.search(limit)
        return ranking

    def average(self, members: Sequence[Embedding], paths: Sequence[np.ndarray] | None) -> Embedding:
        """A set's query. Without `paths`, the other members are aligned with the first."""
        first, *others = members
        profile = self.scoring.profile(first.residues)
        return average(first, zip(others, paths or [trace(profile, m) for m in others], strict=True))

    def rows(self, query: Protein, ranking: Ranking) -> Callable[[int], list[Hit]]:
        return Regions(self.database, self.null(len(query.sequence)), query, ranking).hits


class _Candidates:
    """One round's targets, as far as aligned. `p` is a lower bound until it is made `exact`."""

    def __init__(self, ranker: AligningRanker, letters: Letters, query: Embedding) -> None:
        self.ranker, self.database, self.query, self.letters = ranker, ranker.database, query, letters
        self.background = Background(query, ranker.scoring, ranker.panel)
        self.rows, self.null = np.empty(0, _ROW), ranker.null(len(query.residues))
        self.pi0: float | None = None

    def _align(self, profile: Profile, targets: np.ndarray) -> np.ndarray:
        return self.database.align(self.ranker.kernel, profile, targets)

    def _scored(self, targets: np.ndarray, level: float) -> np.ndarray:
        rows = np.zeros(len(targets), _ROW)
        rows["target"], rows["score"], rows["level"] = (
            targets,
            self._align(self.background.ahead, targets),
            level,
        )
        rows["p"], rows["exact"] = self._pvalues(rows), rows["score"] <= 0
        return rows

    def _statistics(self, rows: np.ndarray) -> np.ndarray:
        return self.background.statistics(rows["score"], rows["reverse"], rows["level"])

    def _pvalues(self, rows: np.ndarray) -> np.ndarray:
        return self.null.pvalues(self._statistics(rows), self.database.lengths[rows["target"]])

    def _made_exact(self, rows: np.ndarray) -> np.ndarray:
        """Add the reversed query's score and, where it could decide, the aligned stretch's own level."""
        background, size = self.background, len(self.database)
        rows["reverse"], rows["exact"] = self._align(background.reverse, rows["target"]), True
        if background.lowest < background.level:
            hopeful, rows["level"] = self._pvalues(rows) * size <= PROMISING, background.level
            for k in np.flatnonzero(hopeful & (self._pvalues(rows) * size > CERTAIN)).tolist():
                path = trace(background.ahead, self.database.read(int(rows["target"][k]))[1])
                rows["level"][k] = background.level_of(int(path[0, 0]), int(path[-1, 0]))
        rows["p"] = self._pvalues(rows)
        return rows

    def search(self, limit: float) -> Ranking:
        first, seen = (
            int(CANDIDATES * min(max(1, self.background.length / DOMAIN), 16)),
            np.empty(0, np.int64),
        )
        for count in widening(first, len(self.database)):
            near = self.ranker.neighbours.nearest(self.query.windows, count)
            new = ~np.isin(near.targets, seen) if len(seen) else slice(None)
            self._screen(Near(*(column[new] for column in near)))
            confident, seen = self.rows["target"][self._settle(CONFIDENT) <= CONFIDENT], near.targets
            # While the far half still holds hits, the family goes on.
            if len(confident) <= 3 or np.isin(seen[len(seen) // 2 :], confident).sum() <= count // 256:
                break
        return self._ranking(limit)

    def _screen(self, near: Near) -> None:
        """Align the nearest targets, then the others by cheap score until none is promising."""
        rest = Near(*(column[ALWAYS_ALIGNED:] for column in near))
        scores = cheap_scores(self.query, rest, self.database, self.ranker.scoring)
        queue = np.append(near.targets[:ALWAYS_ALIGNED], rest.targets[np.argsort(-scores, kind="stable")])
        size = BATCH + len(queue) // BATCH_SHARE
        size = len(queue) if len(self.database) <= 2 * BATCH else size
        while len(queue):
            last = self.add(queue[:size])[-size // 4 :]
            if len(last) and (last * len(self.database) > PROMISING).all():
                break
            queue = queue[size:]

    def add(self, targets: np.ndarray, *, all_letters: bool = False) -> np.ndarray:
        """Align those that are new, and return their p-values."""
        targets = targets[~np.isin(targets, self.rows["target"])] if len(self.rows) else targets
        rows = self._scored(targets, self.background.lowest)
        checked = (rows["p"] * len(self.database) <= LETTER_REACH) | all_letters
        # Amid hundreds of close homologs, the rest are likely members that the trunk misread.
        checked |= np.count_nonzero(self.rows["bits"] > NOISE) > LARGE_FAMILY
        checked[:LETTER_CHECKS] = checked[np.argsort(-rows["score"])[:LETTER_CHECKS]] = True
        rows["bits"][checked] = self.database.letter_bits(self.letters, targets[checked])
        self.rows = np.concatenate([self.rows, rows], dtype=_ROW) if len(self.rows) else rows
        return _combined(rows)

    def _pi0(self) -> float:
        """Storey's estimate costs a sample of alignments, and only matters when hits abound."""
        size = len(self.database)
        if self.pi0 is None and np.count_nonzero(_combined(self.rows) * size <= CONFIDENT) > size / 10:
            self.pi0 = storey_pi0(self._scored(self.ranker.sample, self.background.level)["p"])
        return self.pi0 or 1.0

    def _settle(self, limit: float) -> np.ndarray:
        """Q-values, exact up to `limit`: the reversed query is aligned wherever it could matter."""
        rows, size, pi0 = self.rows, len(self.database), self._pi0()
        hopeful = qvalues(_combined(self.rows), size, pi0)
        if not (todo := np.flatnonzero((hopeful <= limit) & ~rows["exact"])).size:
            return hopeful
        rows[todo] = self._made_exact(rows[todo])
        return qvalues(_combined(self.rows), size, pi0)

    def _ranking(self, limit: float) -> Ranking:
        q, p = self._settle(limit), _combined(self.rows)
        order = np.lexsort((self.rows["target"], -self.rows["score"], -self.rows["bits"], p))
        order = order[q[order] <= limit]
        rows, p = self.rows[order], p[order]
        statistics = self._statistics(rows)
        letters_only = (p < _weighted(rows)) & (rows["p"] * len(self.database) > 1) & (q[order] <= CONFIDENT)
        return Ranking(
            self.query, self.background, rows["target"], rows["score"], statistics, p, q[order], letters_only
        )
