"""Where a significant pair aligns: its best region, then any others that stand on their own."""

from collections.abc import Iterator

import numpy as np

from homsearch.align.letters import codes, letter_profile, one_hot, with_letters
from homsearch.align.sweep import Profile, Words, forward
from homsearch.align.traceback import STRIP_CELLS, best_path, mask
from homsearch.encoders import Embedding
from homsearch.encoders.windows import window_distance
from homsearch.hits import Hit
from homsearch.ranking import Ranker, Ranking
from homsearch.sequences import Protein

MOST_REGIONS = 10
SHORTEST_REGION = 25
REGION_PVALUE = 5e-4  # The pair is already known to be related, so this is not a database-wide test.
_UNMASKED = np.empty(0, np.int32)


def trace(profile: Profile, target: Embedding) -> np.ndarray:
    return best_path(profile, target.residues.view(np.int32), _UNMASKED, STRIP_CELLS)


class Regions:
    """Makes the rows of one query's ranking."""

    def __init__(self, ranker: Ranker, query: Protein, ranking: Ranking) -> None:
        self.database, self.query, self.ranking = ranker.database, query, ranking
        self.null = ranker.null(len(query.sequence))
        self.needed = self.null.needed(REGION_PVALUE)
        self.blended = with_letters(ranking.background.ahead, query.sequence)

    def hits(self, rank: int) -> list[Hit]:
        """The rows of the `rank`-th target."""
        ranking, number = self.ranking, int(self.ranking.targets[rank])
        target, vectors = self.database.read(number)
        score, p, q, statistic = (
            float(column[rank])
            for column in (ranking.scores, ranking.pvalues, ranking.qvalues, ranking.statistics)
        )
        if ranking.letters_only[rank]:
            path = best_path(
                letter_profile(self.query.sequence), one_hot(target.sequence), _UNMASKED, STRIP_CELLS
            )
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
        background, last = self.ranking.background, len(self.query.sequence) - 1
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
