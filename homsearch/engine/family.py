"""A query's homologs as rows under its residues, and the profile that they make."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from homsearch.align.blosum import substitutions
from homsearch.align.profiles import LETTERS, STANDARD
from homsearch.runtime.kernels import kernel

ABSENT = LETTERS  # In a row, where the homolog has no residue.
NEAR_COPY = 0.6  # The identity from which one protein says little that the other does not.
PRIOR_WEIGHT = 4.0  # In sequences as unlike each other as unrelated ones.
LEARNING = 1.2  # How far the prior itself moves towards the letters that the family's resemble.
REACH = 10  # A position's diversity is averaged over this many neighbours on each side.
Rows = NDArray[np.uint8]


def rows_of(length: int, members: Sequence[tuple[np.ndarray, np.ndarray]]) -> Rows:
    """From each member's path, and its letters along that path."""
    rows = np.full((len(members), length), ABSENT, np.uint8)
    for row, (path, letters) in zip(rows, members, strict=True):
        row[path[:, 0]] = letters
    return rows


@kernel
def representatives(rows: Rows, identity: float, most: int) -> NDArray[np.int64]:
    """For each row, the first kept row that it is a near copy of, or itself if it is kept.

    Once `most` are kept, rows that are no copies get -1.
    """
    heads, kept, count = np.full(len(rows), -1), np.empty(len(rows), np.int64), 0
    for k, row in enumerate(rows):
        size = 0
        for letter in row:
            size += letter != ABSENT
        for head in kept[:count]:
            other, same = rows[head], np.int32(0)
            for i in range(len(row)):
                same += np.int32((row[i] == other[i]) & (row[i] != ABSENT))
            if same >= identity * size:
                heads[k] = head
                break
        if heads[k] < 0 and count < most:
            heads[k] = kept[count] = k
            count += 1
    return heads


@kernel
def _weighted_counts(rows: Rows) -> np.ndarray:
    """Each position's letters, with rows weighted against redundancy (Henikoff and Henikoff 1994)."""
    length = rows.shape[1]
    shares, counts = np.zeros((length, LETTERS + 1)), np.zeros((length, LETTERS + 1))
    for row in rows:
        for i in range(length):
            shares[i, row[i]] += 1
    for i in range(length):
        kinds = 0
        for letter in range(LETTERS):
            kinds += shares[i, letter] > 0
        for letter in range(LETTERS):
            shares[i, letter] = 1 / max(1.0, kinds * shares[i, letter])
        shares[i, ABSENT] = 0
    for row in rows:
        weight, size = 0.0, 1e-9
        for i in range(length):
            weight += shares[i, row[i]]
            size += row[i] != ABSENT
        for i in range(length):
            counts[i, row[i]] += weight / size
    return counts


class Columns:
    """What a query and the homologs in `rows` have at each position.

    `diversity` counts the homologs as sequences that are as unlike each other as unrelated ones.
    """

    def __init__(self, query: np.ndarray, rows: Rows) -> None:
        self.own = substitutions()[query]
        counts = _weighted_counts(np.vstack([query.astype(np.uint8), rows]))[:, STANDARD] + 1e-9 * self.own
        self.seen = counts / counts.sum(1, keepdims=True)
        entropy = np.pad(-(self.seen * np.log(self.seen + 1e-12)).sum(1), REACH, "edge")
        smoothed = np.convolve(entropy, np.full(2 * REACH + 1, 1 / (2 * REACH + 1)), "valid")
        self.diversity = np.exp(smoothed) - 1

    def profile(self, prior: np.ndarray) -> np.ndarray:
        """Each position's probabilities of the 20 amino acids: `prior`, as the homologs change it."""
        resembling = np.einsum("ia,ab->ib", self.seen, substitutions()[STANDARD])
        moved = prior * (resembling / self.own) ** LEARNING
        mixed = self.diversity[:, None] * self.seen + PRIOR_WEIGHT * moved / moved.sum(1, keepdims=True)
        return mixed / mixed.sum(1, keepdims=True)
