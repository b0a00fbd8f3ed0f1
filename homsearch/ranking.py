"""One round of a search: candidates from the index, aligned and calibrated."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from homsearch.align.letters import letter_profile, surplus_bits
from homsearch.align.sweep import Profile
from homsearch.calibration.null import DOMAIN, Null
from homsearch.calibration.qvalues import qvalues, storey_pi0
from homsearch.calibration.statistic import Background, Panel
from homsearch.calibration.tail import Tail
from homsearch.encoders import Embedding
from homsearch.index.neighbours import Near
from homsearch.index.reader import Index
from homsearch.screening import window_scores

CANDIDATES = 512  # For a query of one domain.
CONFIDENT = 0.01  # The q-value at which hits widen the search or join the next round's query.
LETTER_CHECKS = 8  # The nearest and the best-scoring are compared by letters too, significant or not.
LETTER_DISCOUNT = 0.6  # Real strangers share more letters than random sequences do.
PI0_SAMPLE = 200
SMALL_CELLS, ALWAYS_ALIGNED = 150_000, 64  # Smaller pairs and nearer targets skip the cheap pass.
SCREEN_PVALUE = 0.02
_ROW = np.dtype(
    [("target", "i8"), *((name, "f8") for name in ("score", "reverse", "bits", "p")), ("exact", "?")]
)


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first. Only those within the round's q-value limit are kept."""

    query: Embedding
    background: Background
    targets: np.ndarray
    scores: np.ndarray
    statistics: np.ndarray
    pvalues: np.ndarray
    qvalues: np.ndarray
    letters_only: np.ndarray  # Where letters are significant and the vectors are not.


class Ranker:
    def __init__(self, index: Index, threads: int) -> None:
        self.database, self.neighbours, self.threads = index.database, index.neighbours, threads
        self.scoring, self.panel = index.model.scoring, Panel.stored_in(index.model)
        tails = Tail(**index.model.null), Tail(**index.manifest.decoys)
        self.null = lru_cache(1024)(partial(Null, tails))  # By query length.

    def rank(self, sequence: str, query: Embedding, limit: float, also: np.ndarray | None = None) -> Ranking:
        """Rank the query's neighbours and the targets in `also`. A hit's figures do not depend on `limit`."""
        pool = _Candidates(self, sequence, query)
        if also is not None:
            pool.add(also, all_letters=True)
        count = int(CANDIDATES * min(max(1, len(sequence) / DOMAIN), 16))
        while True:
            near = self.neighbours.nearest(query.windows, count)
            pool.add(pool.screen(near))
            confident = pool.rows["target"][pool.settle(CONFIDENT) <= CONFIDENT]
            far = (
                np.isin(near.targets[len(near.targets) // 2 :], confident).sum() if len(confident) > 3 else 0
            )
            if count >= len(self.database) or far <= count // 128:
                break
            count *= 2  # The far half still holds hits, so the family goes on.
        return pool.ranking(limit)


class _Candidates:
    """The targets aligned so far. `p` is a lower bound until the reversed query makes it `exact`."""

    def __init__(self, ranker: Ranker, sequence: str, query: Embedding) -> None:
        self.ranker, self.database, self.query = ranker, ranker.database, query
        self.seen = np.empty(0, np.int64)
        self.background = Background(query, ranker.scoring, ranker.panel)
        self.letters = letter_profile(sequence), letter_profile(sequence[::-1])
        self.rows = np.empty(0, _ROW)
        self.pi0: float | None = None

    def _align(self, profile: Profile, targets: np.ndarray) -> np.ndarray:
        return self.database.scores(profile, targets, self.ranker.threads)

    def _pvalues(self, targets: np.ndarray, scores: np.ndarray, reverse: np.ndarray | float) -> np.ndarray:
        statistics = self.background.statistics(scores, reverse)
        return self.ranker.null(self.background.length).pvalues(statistics, self.database.lengths[targets])

    def screen(self, near: Near) -> np.ndarray:
        """The neighbours that are new and worth a full alignment."""
        new = ~np.isin(near.targets, self.seen)
        near, self.seen = Near(*(column[new] for column in near)), near.targets
        cells = self.background.length * self.database.lengths[near.targets]
        kept = (cells < SMALL_CELLS) | (np.arange(len(cells)) < ALWAYS_ALIGNED)
        if cells[~kept].sum() > ALWAYS_ALIGNED * SMALL_CELLS:
            large = Near(*(column[~kept] for column in near))
            scores = window_scores(self.query, large, self.database, self.ranker.scoring)
            bar = self.ranker.null(self.background.length).needed(SCREEN_PVALUE)
            kept[~kept] = self.background.statistics(scores, 0.0) >= bar
            return near.targets[kept]
        return near.targets

    def add(self, targets: np.ndarray, *, all_letters: bool = False) -> None:
        targets = targets[~np.isin(targets, self.rows["target"])] if len(self.rows) else targets
        rows, scores = np.zeros(len(targets), _ROW), self._align(self.background.ahead, targets)
        rows["target"], rows["score"], rows["exact"] = targets, scores, scores <= 0
        rows["p"] = self._pvalues(targets, scores, 0.0)
        checked = (rows["p"] * len(self.database) <= 1) | all_letters
        # Amid hundreds of close homologs, the rest are likely members that the trunk misread.
        checked |= np.count_nonzero(self.rows["bits"]) > CANDIDATES // 2
        checked[:LETTER_CHECKS] = checked[np.argsort(-scores)[:LETTER_CHECKS]] = True
        rows["bits"][checked] = self.database.measure(
            targets[checked], lambda shard, a, b: surplus_bits(*self.letters, shard.data["sequences"], a, b)
        )
        self.rows = np.append(self.rows, rows)

    def _combined(self) -> np.ndarray:
        return np.minimum(self.rows["p"], 2.0 ** -np.minimum(LETTER_DISCOUNT * self.rows["bits"], 1000))

    def _pi0(self) -> float:
        """Storey's estimate costs a sample of alignments, and only matters when hits abound."""
        size = len(self.database)
        if self.pi0 is None and np.count_nonzero(self._combined() * size <= CONFIDENT) > size / 10:
            sample = np.random.default_rng(0).permutation(size)[:PI0_SAMPLE]
            self.pi0 = storey_pi0(self._pvalues(sample, self._align(self.background.ahead, sample), 0.0))
        return self.pi0 or 1.0

    def settle(self, limit: float) -> np.ndarray:
        """Q-values, exact up to `limit`: the reversed query is aligned wherever it could matter."""
        rows, size, pi0 = self.rows, len(self.database), self._pi0()
        hopeful = qvalues(self._combined(), size, pi0)
        if not (todo := np.flatnonzero((hopeful <= limit) & ~rows["exact"])).size:
            return hopeful
        targets = rows["target"][todo]
        rows["reverse"][todo], rows["exact"][todo] = self._align(self.background.reverse, targets), True
        rows["p"][todo] = self._pvalues(targets, rows["score"][todo], rows["reverse"][todo])
        return qvalues(self._combined(), size, pi0)

    def ranking(self, limit: float) -> Ranking:
        q, p = self.settle(limit), self._combined()
        order = np.lexsort((self.rows["target"], -self.rows["score"], -self.rows["bits"], p))
        order = order[q[order] <= limit]
        rows, p = self.rows[order], p[order]
        statistics = self.background.statistics(rows["score"], rows["reverse"])
        letters_only = (p < rows["p"]) & (rows["p"] * len(self.database) > 1) & (q[order] <= CONFIDENT)
        return Ranking(
            self.query, self.background, rows["target"], rows["score"], statistics, p, q[order], letters_only
        )
