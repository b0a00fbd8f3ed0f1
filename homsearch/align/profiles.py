"""Letter profiles: for each query residue, a score for each letter that a target may have there."""

import math

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import Floats, Profile, Words, forward, stripe_letters
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.runtime.kernels import kernel
from homsearch.runtime.simd import LANES

LETTERS = 26  # A profile's columns are the letters A to Z.
STEP = 1 / 16  # Of a profile's whole numbers, in nats.
AMBIGUOUS = -0.3  # The score of B, J, O, U, X and Z, in nats.
# Swiss-Prot's composition, in the order of AMINO_ACIDS.
BACKGROUND = np.array(
    [8.3, 1.4, 5.5, 6.7, 3.9, 7.1, 2.3, 5.9, 5.8, 9.7, 2.4, 4.1, 4.7, 3.9, 5.5, 6.6, 5.4, 6.9, 1.1, 2.9]
)
BACKGROUND /= BACKGROUND.sum()
Scores = NDArray[np.int8]


def codes(sequence: str) -> NDArray[np.uint8]:
    """0 for A, up to 25 for Z."""
    return np.frombuffer(sequence.encode(), np.uint8) - ord("A")


STANDARD = codes(AMINO_ACIDS)


def costs(step: float, gap_open: float, gap_extend: float) -> Floats:
    """From nats to the form that `stripe_letters` takes."""
    return (np.array([step, 0, gap_open, gap_extend]) / math.log(2)).astype(np.float32)


# A sum over all alignments must pay more for a gap than the best alignment alone, as it tries every place.
SUMMED_COSTS = costs(STEP, 4.5, 0.45)
BEST_COSTS = costs(STEP, 3.5, 0.3)


def log_odds(probabilities: np.ndarray) -> Scores:
    """A profile from each position's probabilities of the 20 amino acids."""
    nats = np.full((len(probabilities), LETTERS), AMBIGUOUS)
    nats[:, STANDARD] = np.log(probabilities / BACKGROUND + 1e-3)
    return np.rint(nats / STEP).clip(-127, 127).astype(np.int8)


def with_letters(profile: Profile, nats: np.ndarray) -> Profile:
    """Add a score for each query position and target letter to a profile of vectors."""
    padded = np.zeros((LETTERS, profile.offsets.shape[1]), np.float32)
    padded[:, : profile.length] = nats.T / (math.log(2) * profile.gain)
    striped = padded.reshape(LETTERS, LANES, -1).transpose(0, 2, 1).reshape(LETTERS, -1)
    return profile._replace(offsets=profile.offsets + striped.astype(np.int32))


@kernel
def summed_score(profile: Profile, letters: Words) -> float:
    """As `sweep.forward`, for a profile of letters alone."""
    return forward(profile, np.empty((len(letters), 0), np.int32), letters)


@kernel
def screen_letters(scores: Scores, letters: Words, bounds: NDArray[np.int64]) -> Floats:
    """Each target's summed score, less what the reversed profile earns from biased composition alone."""
    ahead = stripe_letters(scores, SUMMED_COSTS)
    reverse = stripe_letters(scores[::-1].copy(), SUMMED_COSTS)
    out = np.empty(len(bounds) - 1, np.float32)
    for k in range(len(out)):
        target = letters[bounds[k] : bounds[k + 1]]
        out[k] = summed_score(ahead, target)
        if out[k] > 0:
            out[k] -= max(0.0, summed_score(reverse, target)) * 0.7
    return out
