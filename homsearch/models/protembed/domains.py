"""Cutting proteins into domains, and turning their hits into sparse features.

A whole protein would tie its domains' unrelated families together in the embedding.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

SHORTEST = 60
MARGIN = 25  # A hit that reaches under MARGIN residues past a place does not cross it.
SIGNIFICANT = 1e-3
SMALLEST_WEIGHT = 1e-4  # Beside 1 for a certain hit.


def cut(length: int, links: np.ndarray) -> list[int]:
    """The first residue of each domain, and the protein's length.

    A cut falls where more hits lie wholly to each side than cross it.
    """
    spans = links["span"][links["evalue"] <= SIGNIFICANT]

    def inside(start: int, end: int) -> list[int]:
        starts, ends = spans.clip(start, end).T
        part = (ends - starts >= SHORTEST // 2) & (ends - starts < end - start - SHORTEST // 2)
        places = np.arange(start + SHORTEST, end - SHORTEST + 1)[:, None]
        if not len(places) or np.count_nonzero(part) < 2:
            return []
        left, right = ends[part] <= places + MARGIN, starts[part] >= places - MARGIN
        support = np.minimum(left.sum(1), right.sum(1)) - (~left & ~right).sum(1)
        if support.max() < 1:
            return []
        best = np.flatnonzero(support == support.max())
        place = int(places[best[len(best) // 2], 0])
        return [*inside(start, place), place, *inside(place, end)]

    return [0, *inside(0, length), length]


class Domains:
    """The references' domains, numbered in order. They are the columns of the features."""

    def __init__(self, bounds: np.ndarray, offsets: np.ndarray) -> None:
        """`bounds` has each domain's start in the references laid end to end; `offsets` each protein's."""
        self.bounds = bounds
        self.offsets = offsets

    @classmethod
    def of(cls, cuts: Sequence[Sequence[int]]) -> Domains:
        offsets = np.cumsum([0, *(own[-1] for own in cuts)])
        starts = [offset + np.array(own[:-1]) for offset, own in zip(offsets, cuts, strict=False)]
        return cls(np.concatenate(starts), offsets)

    def __len__(self) -> int:
        return len(self.bounds)

    def at(self, proteins: np.ndarray, positions: np.ndarray | int = 0) -> np.ndarray:
        return np.searchsorted(self.bounds, self.offsets[proteins] + positions, "right") - 1

    def evalues(self, cuts: Sequence[int], links: np.ndarray) -> list[dict[int, float]]:
        """For each of a protein's domains, its best E-value with each reference domain."""
        rows = []
        links = links[np.argsort(-links["evalue"], kind="stable")]  # The best is written last.
        for start, end in pairwise(cuts):
            span, shared = links["span"], links["span"].clip(start, end)
            kept = 2 * np.diff(shared)[:, 0] >= np.minimum(np.diff(span)[:, 0], end - start)
            share = (shared.mean(1) - span[:, 0]) / np.diff(span)[:, 0]
            middle = links["target_span"][:, 0] + share * np.diff(links["target_span"])[:, 0]
            columns = self.at(links["target"][kept], middle[kept].astype(int))
            rows.append(dict(zip(columns.tolist(), links["evalue"][kept].tolist(), strict=True)))
        return rows


def sparse(rows: Sequence[dict[int, float]], columns: int) -> csr_array:
    values = np.fromiter((value for row in rows for value in row.values()), float)
    places = np.fromiter((column for row in rows for column in row), np.int64)
    return csr_array((values, places, np.cumsum([0, *map(len, rows)])), shape=(len(rows), columns))


def weigh(evalues: csr_array, sigma: float) -> csr_array:
    """exp(-E / sigma), not yet scaled to sum to 1."""
    weights = evalues.copy()
    weights.data = np.exp(-evalues.data / sigma)
    weights.data[weights.data < SMALLEST_WEIGHT] = 0
    weights.eliminate_zeros()
    return weights
