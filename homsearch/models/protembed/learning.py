"""Learning W by stochastic gradient descent on the margin ranking loss, under L1 distance."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from homsearch.runtime.kernels import inline, kernel
from homsearch.runtime.parallel import Progress

Floats = NDArray[np.float32]
Numbers = NDArray[np.int64]
Rows = tuple[Numbers, Numbers, Floats]  # A sparse matrix: row starts, columns and values.
Task = Callable[[np.random.Generator, int], Numbers]  # Draws rows of (query, nearer, farther); -1 voids one.
EPOCH = 20_000  # Tuples of each task.
# For each dimension, in which two random columns of W start 1.13 apart. The paper's margin of 1 in all is
# met by 98% of the tuples before any training.
MARGIN = 0.4


@inline
def _embed(weights: Floats, rows: Rows, row: int, out: Floats) -> None:
    starts, columns, values = rows
    out[:] = 0
    for k in range(starts[row], starts[row + 1]):
        vector, value = weights[columns[k]], values[k]
        for d in range(len(out)):
            out[d] += value * vector[d]


@inline
def _move(weights: Floats, rows: Rows, row: int, step: Floats) -> None:
    starts, columns, values = rows
    for k in range(starts[row], starts[row + 1]):
        vector, value = weights[columns[k]], values[k]
        for d in range(len(step)):
            vector[d] += value * step[d]


@kernel
def descend(weights: Floats, rows: Rows, tuples: Numbers, rate: float, margin: float) -> None:
    """One step for each tuple whose nearer protein is not nearer by `margin`."""
    points = np.empty((3, weights.shape[1]), np.float32)
    query, near, far = points[0], points[1], points[2]
    for chosen in tuples:
        for k in range(3):
            _embed(weights, rows, chosen[k], points[k])
        loss = np.float32(margin)
        for d in range(len(query)):
            loss += abs(query[d] - near[d]) - abs(query[d] - far[d])
        if loss > 0:
            for d in range(len(query)):
                near[d], far[d] = rate * np.sign(query[d] - near[d]), rate * np.sign(far[d] - query[d])
                query[d] = -near[d] - far[d]
            for k in range(3):
                _move(weights, rows, chosen[k], points[k])


def ranking_task(related: csr_array, rivals: Numbers) -> Task:
    """A random row, one of its related columns, and a random one of `rivals` that is not related.

    Where a family fills much of the database, pushing its members apart would distort all the rest.
    """
    queries, counts = np.flatnonzero(np.diff(related.indptr)), np.diff(related.indptr)

    def draw(rng: np.random.Generator, size: int) -> Numbers:
        query = rng.choice(queries, size)
        near = related.indices[related.indptr[query] + rng.integers(counts[query])]
        far = rng.choice(rivals, size)
        kin = (related[query, far] + related[far, query] > 0) | (far == query)
        return np.stack([query, near, np.where(kin, -1, far)], 1)

    return draw


def class_task(members: Numbers, classes: Numbers, centroids: int | None) -> Task:
    """A labelled protein must be nearer to one of its class than to a random labelled one.

    With `centroids`, the row of the first class's centroid, the two are replaced by their centroids.
    """
    order = np.argsort(classes, kind="stable")
    sizes = np.bincount(classes)
    firsts = np.cumsum(sizes) - sizes

    def draw(rng: np.random.Generator, size: int) -> Numbers:
        query, other = rng.integers(len(members), size=(2, size))
        own = classes[query]
        near, far = members[order[firsts[own] + rng.integers(sizes[own])]], members[other]
        if centroids is not None:
            near, far = centroids + own, centroids + classes[other]
        return np.stack([members[query], near, np.where(own == classes[other], -1, far)], 1)

    return draw


def learn(
    features: csr_array, tasks: Sequence[Task], dimensions: int, rate: float, epochs: int, progress: Progress
) -> Floats:
    """W, with a row for each column of `features`. The tasks take turns, tuple by tuple."""
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((features.shape[1], dimensions), np.float32)
    rows = (
        features.indptr.astype(np.int64),
        features.indices.astype(np.int64),
        features.data.astype(np.float32),
    )
    for epoch in range(epochs if tasks else 0):
        tuples = np.stack([task(rng, EPOCH) for task in tasks], 1).reshape(-1, 3)
        descend(weights, rows, tuples[tuples[:, 2] >= 0], rate, MARGIN * dimensions)
        progress(epoch + 1, epochs)
    return weights
