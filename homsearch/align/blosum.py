"""Smith-Waterman with BLOSUM62 on the same kernel: a query holds matrix rows, a target one-hot vectors."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import BEST, WIDTH, Floats, Profile, Words, start_state, stripe, sweep
from homsearch.align.traceback import STRIP_CELLS, best_path
from homsearch.runtime.kernels import kernel
from homsearch.runtime.simd import LANES

BITS, K = 0.267 / math.log(2), 0.041  # Karlin and Altschul's lambda and K for gap costs 11 and 1.
NOISE = 8  # Bits beyond chance that random pairs reach now and then.
BLEND = 0.5  # The weight of letters beside vectors in a reported alignment.
_COSTS = np.array([BITS, 0, 12 * BITS, BITS], np.float32)
_ONE_HOT = np.eye(WIDTH, dtype=np.int8).view(np.int32)


def codes(sequence: str) -> NDArray[np.uint8]:
    return np.frombuffer(sequence.encode(), np.uint8) - ord("A")


@cache
def blosum62() -> NDArray[np.int8]:
    """Indexed by `codes`. J, O and U score as X."""
    from Bio.Align import substitution_matrices

    matrix = substitution_matrices.load("BLOSUM62")
    order = [
        matrix.alphabet.index(c if c in matrix.alphabet else "X") for c in map(chr, range(65, 65 + WIDTH))
    ]
    return np.array(matrix)[np.ix_(order, order)].astype(np.int8)


def letter_profile(sequence: str) -> Profile:
    return stripe(blosum62()[codes(sequence)], _COSTS)


class Letters:
    """A query's BLOSUM62 profiles, forwards and backwards."""

    def __init__(self, sequence: str) -> None:
        self.ahead, self.reverse = letter_profile(sequence), letter_profile(sequence[::-1])

    def path(self, target: str) -> NDArray[np.int32]:
        return best_path(self.ahead, one_hot(target), np.empty(0, np.int32), STRIP_CELLS)


def with_letters(profile: Profile, sequence: str) -> Profile:
    """Add BLOSUM62 to a profile of vectors, as a variant for each target letter.

    Neighbouring residues have similar vectors, so alone they can leave a stretch out of register.
    """
    scores = np.zeros((WIDTH, profile.offsets.shape[1]), np.float32)
    scores[:, : profile.length] = blosum62()[:, codes(sequence)]
    striped = scores.reshape(WIDTH, LANES, -1).transpose(0, 2, 1).reshape(WIDTH, -1)
    return profile._replace(
        offsets=profile.offsets + (striped * (BLEND * BITS / profile.gain)).astype(np.int32)
    )


def one_hot(sequence: str) -> Words:
    return _ONE_HOT[codes(sequence)]


@kernel
def _best_bits(profile: Profile, target: Words) -> float:
    unmasked, nothing = np.empty(0, np.int32), np.empty((0, 0, 0), np.float32)
    return sweep(BEST, profile, target, unmasked, start_state(BEST, profile), nothing)[0]


@kernel
def surplus_bits(
    ahead: Profile,
    reverse: Profile,
    letters: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
) -> Floats:
    """Each target's bits beyond both chance and the reversed query, so biased composition earns none.

    The reversed query's score is noisy among near-identical targets, so only what it has clearly beyond
    chance counts.
    """
    surplus = np.zeros(len(starts), np.float32)
    for k in range(len(starts)):
        target = _ONE_HOT[letters[starts[k] : ends[k]] - 65]
        bits, chance = _best_bits(ahead, target), math.log2(K * ahead.length * len(target))
        biased = _best_bits(reverse, target) - NOISE if bits > chance + NOISE else 0.0
        surplus[k] = max(0, bits - max(chance, biased))
    return surplus
