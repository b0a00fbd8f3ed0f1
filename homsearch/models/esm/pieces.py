"""Cutting proteins of any length into pieces for the trunk, and putting its results together again."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from homsearch.models.embedding import Embedding, spread
from homsearch.models.esm.network import tokenise
from homsearch.models.windows import round_windows, window_spans
from homsearch.runtime.arrays import ranges

PIECE, OVERLAP = 768, 128


def split_pieces(length: int) -> list[tuple[slice, slice]]:
    """Equal overlapping pieces, each with the part of it that is kept. The kept parts tile the protein."""
    count = max(1, -(-(length - OVERLAP) // (PIECE - OVERLAP)))
    pieces = spread(length, -(-(length - OVERLAP) // count) + OVERLAP, OVERLAP)
    cuts = [0, *((a.stop + b.start) // 2 for a, b in pairwise(pieces)), length]
    return [(p, slice(a - p.start, b - p.start)) for p, (a, b) in zip(pieces, pairwise(cuts), strict=True)]


class Pieces:
    """A batch of proteins. A row is a token of `tokens`, counted through all pieces."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self.tokens = []
        kept = []
        row = 0
        for sequence in sequences:
            for piece, part in split_pieces(len(sequence)):
                self.tokens.append(tokenise(sequence[piece]))
                kept.append((row + part.start, row + part.stop))
                row += len(self.tokens[-1])
        self.rows = ranges(*np.array(kept).T)  # Of each residue.
        self.firsts = np.cumsum([0, *map(len, sequences)])
        spans = [window_spans(len(sequence)) for sequence in sequences]
        self.window_counts = list(map(len, spans))
        starts, ends = np.concatenate(spans).T + np.repeat(self.firsts[:-1], self.window_counts)
        self.window_rows = self.rows[ranges(starts, ends)]  # Of one window after another.
        self.window_starts = np.cumsum(ends - starts) - (ends - starts)  # In `window_rows`.

    def embeddings(self, vectors: np.ndarray, logits: np.ndarray, pooled: np.ndarray) -> list[Embedding]:
        """From each row's rounded vector and logits, and each window's vector. Logits may have no width."""
        vectors, logits = vectors[self.rows], logits[self.rows]
        windows = np.split(round_windows(pooled), np.cumsum(self.window_counts)[:-1])
        return [
            Embedding(vectors[a:b], own, logits[a:b] if logits.shape[1] else None)
            for (a, b), own in zip(pairwise(self.firsts), windows, strict=True)
        ]
