"""Reverse homology's query: the average of a set of homologs."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from homsearch.models.embedding import Embedding
from homsearch.models.windows import products, round_windows, window_spans

DEPTH = 24  # Homologs averaged at one position, about.
MOST_MEMBERS = 96


def spread_out(count: int) -> np.ndarray:
    """Up to MOST_MEMBERS of `count` ranks, in an order whose every prefix spans near and far homologs."""
    return np.argsort(np.arange(count) * 0.6180339887 % 1)[:MOST_MEMBERS]


def mean_vectors(own: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each residue's average, from the sum of its `own` vector and its homologs'."""
    # Averaging shortens a vector where the homologs differ. Half of that is undone: less loses true
    # hits, and more makes unrelated targets score higher than the null allows for.
    mean = sums / counts[:, None]
    mean *= np.sqrt(np.linalg.norm(own, axis=1) / (np.linalg.norm(mean, axis=1) + 1e-6))[:, None]
    return np.rint(mean).clip(-127, 127).astype(np.int8)


def average(query: Embedding, members: Iterable[tuple[Embedding, np.ndarray]]) -> Embedding:
    """Add each member's vectors to the query's, along its path of (query, member) positions."""
    members = iter(members)
    if (first := next(members, None)) is None:
        return query
    residues = query.residues.astype(np.float32)
    spans = window_spans(len(residues))
    residue_sum, window_sum = residues.copy(), query.windows.astype(np.float32)
    depth = np.zeros(len(residues))
    for member, path in chain([first], members):
        rows = path[:, 0]
        if not len(rows) or depth[rows].mean() > DEPTH:
            continue
        residue_sum[rows] += member.residues[path[:, 1]]
        depth[rows] += 1
        # A window takes the member's most similar one, as far as the alignment covers it.
        covered = np.diff(np.searchsorted(rows, spans)) / np.diff(spans)
        window_sum += covered * member.windows[products(query.windows, member.windows).argmax(1)]
    return Embedding(mean_vectors(residues, residue_sum, 1 + depth), round_windows(window_sum))
