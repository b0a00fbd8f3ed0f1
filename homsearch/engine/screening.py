"""The cheap pass. Long proteins are only compared around the two windows that made a target a candidate."""

from functools import lru_cache

import numpy as np

from homsearch.align import Scoring
from homsearch.align.ungapped import ungapped_many, ungapped_profile
from homsearch.index.database import Database
from homsearch.index.neighbours import Near
from homsearch.models.embedding import Embedding
from homsearch.models.windows import window_spans

MARGIN = 96  # A domain seldom ends where its window does.
LONGEST = 600  # Up to this length, a protein is compared whole.


@lru_cache(4096)
def _surroundings(length: int) -> np.ndarray:
    spans = (window_spans(length) + np.array([-MARGIN, MARGIN])).clip(0, length)
    spans[0] = (length - LONGEST) // 2, (length + LONGEST) // 2  # Of the whole, the middle.
    return spans


def cheap_scores(query: Embedding, near: Near, database: Database, scoring: Scoring) -> np.ndarray:
    lengths, length = database.lengths[near.targets], len(query.residues)
    spans, scores = np.stack([0 * lengths, lengths], 1), np.empty(len(lengths), np.float32)
    for k in np.flatnonzero(lengths > LONGEST).tolist():
        spans[k] = _surroundings(int(lengths[k]))[near.target_windows[k]]
    windows = near.query_windows * (length > LONGEST)
    for window in np.flatnonzero(np.bincount(windows)).tolist():
        start, end = _surroundings(length)[window] if length > LONGEST else (0, length)
        chosen, profile = windows == window, ungapped_profile(query.residues[start:end], scoring)
        scores[chosen] = database.align(ungapped_many, profile, near.targets[chosen], spans[chosen])
    return scores
