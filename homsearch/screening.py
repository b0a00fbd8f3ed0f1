"""A cheap pass for long proteins: align only around the two windows that made a target a candidate."""

from functools import lru_cache

import numpy as np

from homsearch.align import Scoring
from homsearch.encoders import Embedding
from homsearch.encoders.windows import window_spans
from homsearch.index.database import Database
from homsearch.index.neighbours import Near

MARGIN = 48  # A domain seldom ends where its window does.
LONGEST = 400  # Of a whole-protein window, only the middle is looked at.


@lru_cache(4096)
def _surroundings(length: int) -> list[tuple[int, int]]:
    spans = [(max(0, a - MARGIN), min(length, b + MARGIN)) for a, b in window_spans(length).tolist()]
    spare = max(0, length - LONGEST) // 2
    return [(spare, length - spare), *spans[1:]]


def window_scores(query: Embedding, near: Near, database: Database, scoring: Scoring) -> np.ndarray:
    """Each candidate's score on those stretches alone."""
    lengths = database.lengths[near.targets].tolist()
    pairs = zip(lengths, near.target_windows.tolist(), strict=True)
    spans = np.array([_surroundings(length)[window] for length, window in pairs])
    scores = np.empty(len(spans), np.float32)
    for window in np.unique(near.query_windows).tolist():
        start, end = _surroundings(len(query.residues))[window]
        chosen = near.query_windows == window
        profile = scoring.profile(query.residues[start:end])
        scores[chosen] = database.scores(profile, near.targets[chosen], spans=spans[chosen])
    return scores
