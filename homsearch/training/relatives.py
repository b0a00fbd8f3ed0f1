"""What a residue's relatives say of it: their average vector, and the letters that they have in its place."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from homsearch.align import Scoring
from homsearch.align.blosum import substitutions
from homsearch.align.profiles import LETTERS, STANDARD
from homsearch.align.sweep import WIDTH, Floats, stripe
from homsearch.align.traceback import STRIP_CELLS, best_path
from homsearch.models.averaging import mean_vectors
from homsearch.runtime.kernels import Const, kernel

# The nearest proteins are tried first, then ever farther ones: a large family's far members teach the most.
RANKS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 180, 256)
MOST_MISSES = 3  # After so many unrelated candidates in a row, the family has ended.
RELATED = 25.0  # The score, in nats, from which an alignment of two unlabelled proteins is trusted.
DISTANT, CLOSE = 0.25, 0.5  # Between these identities, the weight of a relative's letters falls away.
LEAST_WEIGHT = 0.05
PSEUDOCOUNT = 0.3  # Of BLOSUM62, which is all that a residue without relatives should predict.
HALF_TRUSTED = 1.5  # A residue with this many relatives' letters counts half.
COMPARED = 1 << 28  # Pairs of pooled vectors at a time.


class Residues(NamedTuple):
    """Proteins end to end."""

    vectors: NDArray[np.int8]
    letters: NDArray[np.uint8]  # As `codes` gives them.
    bounds: NDArray[np.int64]


def candidates(pooled: NDArray[np.int8], device: torch.device) -> NDArray[np.int64]:
    """For each protein, those at RANKS among the nearest by their pooled vectors."""
    rows = F.normalize(torch.from_numpy(pooled).to(device).float(), dim=1)
    ranks = [rank for rank in RANKS if rank < len(rows)]  # Rank 0 is the protein itself.
    parts = rows.split(max(1, COMPARED // len(rows)))
    nearest = [(part @ rows.T).topk(max(ranks, default=0) + 1).indices[:, ranks] for part in parts]
    return torch.cat(nearest).cpu().numpy()


@kernel
def _path_bits(
    ours: Const[NDArray[np.int8]], theirs: Const[NDArray[np.int8]], path: np.ndarray, costs: Floats
) -> float:
    bits = 0.0
    last = path[0, 0] + path[0, 1] - 2
    for i, j in path:
        product = 0
        for axis in range(WIDTH):
            product += int(ours[i, axis]) * int(theirs[j, axis])
        bits += costs[0] * product - costs[1]
        gap = i + j - last - 2
        if gap:
            bits -= costs[2] + costs[3] * (gap - 1)
        last = i + j
    return bits


@kernel
def _add_up(
    residues: Residues, first: int, others: NDArray[np.int64], costs: Floats, least_bits: float
) -> tuple[Floats, Floats, Floats]:
    """For each residue: the sum of the vectors in its place, their number, and the weight of each letter."""
    vectors, letters, bounds = residues
    top = bounds[first]
    sums = vectors[top : bounds[first + len(others)]].astype(np.float32)
    depths = np.ones(len(sums), np.float32)
    counts = np.zeros((len(sums), LETTERS), np.float32)
    for k in range(len(others)):
        start = bounds[first + k]
        ours = vectors[start : bounds[first + k + 1]]
        profile = stripe(ours, costs)
        misses = 0
        for other in others[k]:
            if other < 0 or misses == MOST_MISSES:
                break
            at = bounds[other]
            theirs = vectors[at : bounds[other + 1]]
            path = best_path(profile, theirs.view(np.int32), np.empty(0, np.int32), STRIP_CELLS)
            if _path_bits(ours, theirs, path, costs) < least_bits:
                misses += 1
                continue
            misses = same = 0
            for i, j in path:
                same += letters[start + i] == letters[at + j]
            weight = min(1.0, max(LEAST_WEIGHT, (CLOSE - same / len(path)) / (CLOSE - DISTANT)))
            for i, j in path:
                row = start - top + i
                for axis in range(WIDTH):
                    sums[row, axis] += theirs[j, axis]
                depths[row] += 1
                counts[row, letters[at + j]] += weight
    return sums, depths, counts


def consensus(
    residues: Residues, first: int, others: NDArray[np.int64], scoring: Scoring, least: float
) -> tuple[NDArray[np.int8], Floats]:
    """Average vectors and letter frequencies, for the residues of the proteins from number `first` on.

    `others` has a row of candidates for each, padded with -1. Those count that align with `least` nats.
    A residue's frequencies sum to less than 1, and the less the fewer distant relatives it has.
    """
    sums, depths, counts = _add_up(residues, first, others, scoring.costs, least / np.log(2))
    own = slice(residues.bounds[first], residues.bounds[first + len(others)])
    counts = counts[:, STANDARD] + (PSEUDOCOUNT * substitutions()).astype(np.float32)[residues.letters[own]]
    frequencies = counts / (counts.sum(1, keepdims=True) + HALF_TRUSTED)
    return mean_vectors(residues.vectors[own], sums, depths), frequencies
