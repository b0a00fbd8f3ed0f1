"""A query and its hits, placed in a plane."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from homsearch.engine.hits import Hit
from homsearch.index.reader import Index
from homsearch.models.windows import window_distance


def neighbourhood(hits: Sequence[Hit], index: Index) -> np.ndarray:
    """Classical multidimensional scaling of the query, then the hits, by their distances."""
    vectors = [index.database.read(hit.number)[1].windows for hit in hits]
    metric = index.model.kind.metric
    apart = np.zeros((len(hits) + 1, len(hits) + 1))
    apart[0, 1:] = [hit.distance for hit in hits]
    for a, b in combinations(range(len(hits)), 2):
        apart[a + 1, b + 1] = window_distance(vectors[a], vectors[b], metric)
    centring = np.eye(len(apart)) - 1 / len(apart)
    halved_squares = apart if metric == "cosine" else apart**2 / 2  # 1 - cosine is already that.
    values, axes = np.linalg.eigh(-centring @ (halved_squares + halved_squares.T) @ centring)
    return (axes[:, -2:] * np.sqrt(values[-2:].clip(0)))[:, ::-1]
