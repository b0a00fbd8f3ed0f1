"""A query and its hits, placed in a plane."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from homsearch.engine.hits import Hit
from homsearch.index.reader import Index
from homsearch.models.windows import window_distance


def neighbourhood(hits: Sequence[Hit], index: Index) -> np.ndarray:
    """Classical multidimensional scaling of the query, then the hits, by their distances."""
    from sklearn.manifold import ClassicalMDS

    vectors = [index.database.read(hit.number)[1].windows for hit in hits]
    metric = index.model.kind.metric
    apart = np.zeros((len(hits) + 1, len(hits) + 1))
    apart[0, 1:] = [hit.distance for hit in hits]
    for a, b in combinations(range(len(hits)), 2):
        apart[a + 1, b + 1] = window_distance(vectors[a], vectors[b], metric)
    apart += apart.T
    if metric == "cosine":
        apart = np.sqrt(2 * apart)  # The straight distance between unit vectors.
    with np.errstate(invalid="ignore"):  # Points on a line have no second axis.
        places = ClassicalMDS(metric="precomputed").fit_transform(apart)
    return np.nan_to_num(places) if hits else np.zeros((1, 2))
