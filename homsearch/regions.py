"""Where a significant pair aligns: its best region, then any others that stand on their own."""

from collections.abc import Iterator

import numpy as np

from homsearch.align.letters import letter_profile, one_hot
from homsearch.align.sweep import Profile, forward
from homsearch.align.traceback import STRIP_CELLS, best_path, mask
from homsearch.calibration.null import Null
from homsearch.calibration.statistic import Background
from homsearch.encoders import Embedding
from homsearch.encoders.windows import window_distance
from homsearch.hits import Hit
from homsearch.ranking import Ranker, Ranking
from homsearch.sequences import Protein

MOST_REGIONS = 10
SHORTEST_REGION = 25
REGION_PVALUE = 5e-5  # The pair is already known to be related, so this is not a database-wide test.
_UNMASKED = np.empty(0, np.int32)


def trace(profile: Profile, target: Embedding) -> np.ndarray:
    return best_path(profile, target.residues.view(np.int32), _UNMASKED, STRIP_CELLS)


def _further_regions(
    background: Background, null: Null, target: Embedding, path: np.ndarray
) -> Iterator[tuple[float, float, np.ndarray]]:
    """Score, p-value and path of each region that is left once the earlier ones are masked."""
    words, last = target.residues.view(np.int32), background.length - 1
    (top, left), (bottom, right) = path[0].tolist(), path[-1].tolist()
    if max(top, left, last - bottom, len(words) - 1 - right) < SHORTEST_REGION:
        return
    ahead, reverse, needed = background.ahead, background.reverse, null.needed(REGION_PVALUE)
    columns = mirrored = np.zeros(len(words), np.int32)
    for _ in range(MOST_REGIONS - 1):
        ahead, columns = mask(ahead, columns, path)
        score = forward(ahead, words, columns)
        if background.statistics(score, 0.0) < needed:
            return
        corners = [[last - path[-1, 0], path[0, 1]], [last - path[0, 0], path[-1, 1]]]
        reverse, mirrored = mask(reverse, mirrored, np.array(corners, np.int32))
        if (statistic := background.statistics(score, forward(reverse, words, mirrored))) < needed:
            return
        path = best_path(ahead, words, columns, STRIP_CELLS)
        yield score, float(null.pvalues(statistic, len(words))), path


def hits_of(ranker: Ranker, query: Protein, ranking: Ranking, rank: int) -> list[Hit]:
    """The rows of the ranking's `rank`-th target."""
    number, statistic = int(ranking.targets[rank]), float(ranking.statistics[rank])
    target, vectors = ranker.database.read(number)
    score, p, q = (float(column[rank]) for column in (ranking.scores, ranking.pvalues, ranking.qvalues))
    if ranking.letters_only[rank]:
        regions = [
            (
                score,
                p,
                best_path(letter_profile(query.sequence), one_hot(target.sequence), _UNMASKED, STRIP_CELLS),
            )
        ]
    else:
        path = trace(ranking.background.ahead, vectors)
        regions = [
            (score, p, path),
            *_further_regions(ranking.background, ranker.null(len(query.sequence)), vectors, path),
        ]
    size, distance = len(ranker.database), window_distance(ranking.query.windows, vectors.windows)
    return [
        Hit(query, target, part, max(p, own) * size, q, distance, statistic, number, path)
        for part, own, path in regions
    ]
