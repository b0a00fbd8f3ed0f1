"""Pairs of proteins that share a seed, and align well around it without gaps.

A seed is a few letters at fixed spacings, with similar amino acids counted as one. The queries' seeds go into
a hash table, and the targets' letters are read once for all of them. So an index needs no table of its own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from homsearch.align.blosum import blosum62
from homsearch.align.profiles import LETTERS, Scores, codes
from homsearch.runtime.kernels import inline, kernel
from homsearch.runtime.simd_bytes import prefetch

GROUPS = ("ILMV", "C", "A", "G", "ST", "P", "FY", "W", "EQ", "DN", "KR", "H")
SHAPES = ("1101111", "11100101001", "110100010011", "1011001000101", "110011011", "10001101000011")
FEWEST_GROUPS = 3  # A seed with fewer different letters is of low complexity.
WINDOW = 64
FEWEST_IDENTITIES = 12  # In the WINDOW around a seed.
DROP = 16  # An extension ends this far below its best score, as BLAST's does.
LOWEST_SCORE = 48  # Of an extension, in BLOSUM62's units.
_BITS = 21  # Of a hash.
_OTHER = len(GROUPS) + 1  # The group of X and the rare letters. Groups count from 1, and take four bits.
_END = LETTERS  # The code that stands between queries, and ends any extension.
_A = ord("A")
Numbers = NDArray[np.int64]
Letters = NDArray[np.uint8]


def _group_of_code() -> Numbers:
    groups = np.full(_END + 1, _OTHER)
    for number, letters in enumerate(GROUPS, 1):
        groups[codes(letters)] = number
    return groups


@inline
def _hash(key: Any) -> Any:
    return (key * 0x2545F4914F6CDD1D >> (64 - _BITS)) & ((1 << _BITS) - 1)


def _seeds(groups: Numbers, shape: str) -> tuple[Numbers, Numbers]:
    """The key of each useful seed of this shape, and the place of its last letter."""
    lags = np.flatnonzero([mark == "1" for mark in reversed(shape)])
    places = np.arange(len(shape) - 1, len(groups))
    letters = groups[places[:, None] - lags]
    kinds = np.bitwise_count(np.bitwise_or.reduce(1 << letters, axis=1))
    useful = (letters != _OTHER).all(1) & (kinds >= FEWEST_GROUPS)
    return (letters[useful] << 4 * lags).sum(1), places[useful]


class SeedTable(NamedTuple):
    """Some queries laid end to end, and their seeds in the order of their hashes."""

    letters: Letters
    owners: NDArray[np.int32]  # Each letter's query.
    firsts: NDArray[np.int32]  # For each hash, where its seeds start.
    is_used: NDArray[np.uint8]  # A bit for each hash. It is small enough to stay in the processor's cache.
    keys: Numbers
    places: Numbers

    @classmethod
    def of(cls, sequences: Sequence[str]) -> Self:
        gap = chr(_A + _END) * WINDOW  # So that a query's pairs do not depend on its neighbours.
        letters = codes(gap + "".join(sequence + gap for sequence in sequences))
        sizes = [len(gap) + len(sequence) for sequence in sequences]
        owners = np.arange(len(sequences), dtype=np.int32).repeat(sizes)
        groups = _group_of_code()[letters]
        keys, places = map(np.concatenate, zip(*(_seeds(groups, shape) for shape in SHAPES), strict=True))
        hashes = _hash.py_func(keys)
        order = np.argsort(hashes, kind="stable")
        counts = np.bincount(hashes, minlength=1 << _BITS)
        firsts = np.append(0, counts.cumsum()).astype(np.int32)
        is_used = np.packbits(counts > 0, bitorder="little")
        return cls(letters, owners, firsts, is_used, keys[order], places[order])

    def pairs(self, letters: Letters, bounds: Numbers) -> Numbers:
        """Rows of a query, a target and their best score. Targets lie between `bounds` in ASCII `letters`."""
        margin = WINDOW // 2
        padded = np.pad(letters[bounds[0] : bounds[-1]], margin)  # Windows reach past the targets' ends.
        matrix = np.vstack([blosum62(), np.full(LETTERS, -100, np.int8)])
        masks = np.array([int(shape.replace("1", "f"), 16) for shape in SHAPES])
        return _pairs(self, matrix, _group_of_code(), masks, padded, bounds - bounds[0] + margin)


@inline
def _identities(query: Letters, i: int, target: Letters, j: int) -> np.uint8:
    """In the WINDOW around a seed. This takes a few vector instructions, and turns most chance seeds away."""
    ours = np.uint64(i - WINDOW // 2)
    theirs = np.uint64(j - WINDOW // 2)
    same = np.uint8(0)
    for k in range(WINDOW):
        same = np.uint8(same + (np.uint8(query[ours + np.uint64(k)] + _A) == target[theirs + np.uint64(k)]))
    return same


@inline
def _extend(
    matrix: Scores, query: Letters, i: int, target: Letters, j: int, end: int, step: int
) -> tuple[int, int]:
    """The best score from this pair of letters towards the target's `end`, and where the attempt stopped."""
    score = best = 0
    while j != end and score > best - DROP:
        score += matrix[query[np.uint64(i)], np.uint8(target[np.uint64(j)] - _A)]
        best = max(best, score)
        i += step
        j += step
    return best, j


@inline
def _look_up(
    table: SeedTable, groups: Numbers, masks: Numbers, letters: Letters, start: int, end: int, out: Numbers
) -> int:
    """Fill `out` with the key, place and range in the table of a target's seeds that some query may share."""
    window = count = 0
    for j in range(start, end):  # No branch here, as the processor could not predict it.
        window = window << 4 | groups[np.uint8(letters[np.uint64(j)] - _A)]
        for mask in masks:
            slot = np.uint64(_hash(window & mask))
            out[np.uint64(count), 0] = window & mask
            out[np.uint64(count), 1] = j
            count += int(np.int64(table.is_used[slot >> 3]) >> np.int64(slot & 7) & 1)
    for k in range(count):  # In a loop of their own, the reads of far memory overlap.
        slot = _hash(out[k, 0])
        out[k, 2] = table.firsts[slot]
        out[k, 3] = table.firsts[slot + 1]
        prefetch(table.keys, out[k, 2])
        prefetch(table.places, out[k, 2])
    return count


@kernel
def _lengthened(rows: Numbers, count: int) -> Numbers:
    """The same rows, with room for `count` more."""
    more = np.empty((len(rows) + count, 3), np.int64)
    for k in range(len(rows)):
        more[k, 0], more[k, 1], more[k, 2] = rows[k, 0], rows[k, 1], rows[k, 2]
    return more


@kernel
def _pairs(
    table: SeedTable, matrix: Scores, groups: Numbers, masks: Numbers, letters: Letters, bounds: Numbers
) -> Numbers:
    query = table.letters
    queries = int(table.owners[-1]) + 1
    found = np.empty((0, 3), np.int64)
    size = 0
    rows = np.full(queries, -1)  # Each query's latest row in `found`.
    # Seeds within a query's latest extension would only repeat it.
    diagonals = np.zeros(queries, np.int64)
    reached = np.zeros(queries, np.int64)
    longest = 0
    for target in range(len(bounds) - 1):
        longest = max(longest, bounds[target + 1] - bounds[target])
    seeds = np.empty((len(masks) * longest + 1, 4), np.int64)
    for target in range(len(bounds) - 1):
        start, end = bounds[target], bounds[target + 1]
        if size + queries > len(found):
            found = _lengthened(found, size + queries)
        for k in range(_look_up(table, groups, masks, letters, start, end, seeds)):
            j = seeds[k, 1]
            for entry in range(seeds[k, 2], seeds[k, 3]):
                i = table.places[entry]
                if table.keys[entry] != seeds[k, 0] or _identities(query, i, letters, j) < FEWEST_IDENTITIES:
                    continue
                owner = table.owners[i]
                if diagonals[owner] == j - i and j < reached[owner]:
                    continue
                diagonals[owner] = j - i
                after, reached[owner] = _extend(matrix, query, i + 1, letters, j + 1, end, 1)
                score = after + _extend(matrix, query, i, letters, j, start - 1, -1)[0]
                if score >= LOWEST_SCORE:
                    if rows[owner] < 0 or found[rows[owner], 1] != target:
                        rows[owner] = size
                        found[size, 0], found[size, 1], found[size, 2] = owner, target, 0
                        size += 1
                    found[rows[owner], 2] = max(found[rows[owner], 2], score)
    return found[:size]
