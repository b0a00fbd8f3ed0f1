"""Where a significant pair aligns: its best region, then any others that stand on their own."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from homsearch.align.blosum import Letters, codes, with_letters
from homsearch.align.sweep import Profile, Words, forward
from homsearch.align.traceback import STRIP_CELLS, best_path, mask
from homsearch.engine.hits import Hit
from homsearch.engine.ranking import Ranking
from homsearch.index.database import Database
from homsearch.io.sequences import Protein
from homsearch.models.embedding import Embedding
from homsearch.models.windows import window_distance
from homsearch.stats.null import Null

MOST_REGIONS = 10
SHORTEST_REGION = 25
REGION_PVALUE = 5e-4  # The pair is already known to be related, so this is not a database-wide test.
_UNMASKED = np.empty(0, np.int32)


def trace(profile: Profile, target: Embedding) -> np.ndarray:
    return best_path(profile, target.residues.view(np.int32), _UNMASKED, STRIP_CELLS)


class Regions:
    """Makes the rows of one query's ranking."""

    def __init__(self, database: Database, null: Null, query: Protein, ranking: Ranking) -> None:
        assert ranking.background
        self.database, self.query, self.ranking, self.background = (
            database,
            query,
            ranking,
            ranking.background,
        )
        self.null, self.needed = null, null.needed(REGION_PVALUE)

    @cached_property
    def blended(self) -> Profile:
        return with_letters(self.background.ahead, self.query.sequence)

    def hits(self, rank: int) -> list[Hit]:
        """The rows of the `rank`-th target."""
        ranking, number = self.ranking, int(self.ranking.targets[rank])
        target, vectors = self.database.read(number)
        score, p, q, statistic = (
            float(column[rank])
            for column in (ranking.scores, ranking.pvalues, ranking.qvalues, ranking.statistics)
        )
        if ranking.letters_only[rank]:
            path = Letters(self.query.sequence).path(target.sequence)
            regions = [(score, p, path)]
        else:
            words, letters = vectors.residues.view(np.int32), codes(target.sequence).astype(np.int32)
            path = best_path(self.blended, words, letters, STRIP_CELLS)
            regions = [(score, p, path), *self._further(words, letters, path)]
        size, distance = len(self.database), window_distance(ranking.query.windows, vectors.windows)
        return [
            Hit(self.query, target, part, max(p, own) * size, q, distance, statistic, number, path)
            for part, own, path in regions
        ]

    def _further(
        self, words: Words, letters: Words, path: np.ndarray
    ) -> Iterator[tuple[float, float, np.ndarray]]:
        """Score, p-value and path of each region that is left once the earlier ones are masked."""
        background, last = self.background, len(self.query.sequence) - 1
        (top, left), (bottom, right) = path[0].tolist(), path[-1].tolist()
        if max(top, left, last - bottom, len(words) - 1 - right) < SHORTEST_REGION:
            return
        ahead, reverse, blended = background.ahead, background.reverse, self.blended
        columns = mirrored = np.zeros(len(words), np.int32)
        for _ in range(MOST_REGIONS - 1):
            ahead, columns = mask(ahead, columns, path)
            score = forward(ahead, words, columns)
            if background.statistics(score, 0.0) < self.needed:
                return
            corners = [[last - path[-1, 0], path[0, 1]], [last - path[0, 0], path[-1, 1]]]
            reverse, mirrored = mask(reverse, mirrored, np.array(corners, np.int32))
            if (statistic := background.statistics(score, forward(reverse, words, mirrored))) < self.needed:
                return
            blended, letters = mask(blended, letters, path)
            path = best_path(blended, words, letters, STRIP_CELLS)
            yield score, float(self.null.pvalues(statistic, len(words))), path
