"""Smith-Waterman with BLOSUM62, scored as BLAST scores it."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from homsearch.align.profiles import BACKGROUND, LETTERS, STANDARD, Scores, codes, costs
from homsearch.align.sweep import Profile, Words, stripe_letters
from homsearch.runtime.kernels import kernel

GAP_OPEN, GAP_EXTEND = 12, 1  # BLAST's 11 and 1: a gap's first residue pays both.
LAMBDA, K = 0.267, 0.041  # Karlin and Altschul's parameters with those gaps.
UNGAPPED_LAMBDA = 0.3176
WINDOW, LOW_ENTROPY = 10, 1.8  # As BLAST masks its targets: so few bits in so many letters.
PSEUDOCOUNTS = 20  # Of the usual composition, added to a protein's own.


@cache
def blosum62() -> Scores:
    """Indexed by `codes`. J, O and U score as X."""
    from Bio.Align import substitution_matrices

    matrix = substitution_matrices.load("BLOSUM62")
    letters = map(chr, range(ord("A"), ord("A") + LETTERS))
    order = [matrix.alphabet.index(letter if letter in matrix.alphabet else "X") for letter in letters]
    return np.array(matrix)[np.ix_(order, order)].astype(np.int8, order="C")


@cache
def substitutions() -> np.ndarray:
    """For each letter, the probability of each of the 20 amino acids in its place in a homolog."""
    odds = BACKGROUND * np.exp(UNGAPPED_LAMBDA * blosum62()[:, STANDARD])
    return odds / odds.sum(1, keepdims=True)


def blosum_profile(sequence: str) -> Profile:
    return stripe_letters(blosum62()[codes(sequence)], costs(LAMBDA, GAP_OPEN * LAMBDA, GAP_EXTEND * LAMBDA))


@kernel
def composition(letters: Words) -> np.ndarray:
    """The share of each of the 20 amino acids."""
    counts = np.zeros(LETTERS)
    for letter in letters:
        counts[letter] += 1
    shares = np.empty(20)
    for k in range(20):
        shares[k] = counts[STANDARD[k]] + PSEUDOCOUNTS * BACKGROUND[k]
    return shares / shares.sum()


@kernel
def _bias_factor(matrix: Scores, ours: np.ndarray, theirs: np.ndarray) -> float:
    """What a score is worth between these compositions, from 0.5 to 1 (Schaffer et al. 2001)."""
    chances = np.zeros(16)  # Of the scores from -4 to 11.
    for a in range(20):
        for b in range(20):
            chances[matrix[STANDARD[a], STANDARD[b]] + 4] += ours[a] * theirs[b]
    low, high = 0.5, 1.0
    for _ in range(8):  # Bisect for the lambda at which a random pair's odds average 1.
        middle = (low + high) / 2
        base, mean = math.exp(middle * UNGAPPED_LAMBDA), 0.0
        for k in range(15, -1, -1):
            mean = mean * base + chances[k]
        low, high = (middle, high) if mean < base**4 else (low, middle)
    return high


@kernel
def _low_complexity(letters: Words) -> NDArray[np.bool_]:
    """Which residues lie in a window of few different letters."""
    low, counts = np.zeros(len(letters), np.bool_), np.zeros(LETTERS, np.int64)
    terms = np.zeros(WINDOW + 2)
    for count in range(1, WINDOW + 2):
        terms[count] = -count / WINDOW * math.log2(count / WINDOW)
    entropy = 0.0
    for k, letter in enumerate(letters):
        entropy += terms[counts[letter] + 1] - terms[counts[letter]]
        counts[letter] += 1
        if k >= WINDOW - 1:
            first = k - WINDOW + 1
            if entropy <= LOW_ENTROPY:
                low[first : k + 1] = True
            counts[letters[first]] -= 1
            entropy += terms[counts[letters[first]]] - terms[counts[letters[first]] + 1]
    return low


@kernel
def path_scores(
    matrix: Scores, query: Words, query_composition: np.ndarray, target: Words, path: Words
) -> tuple[float, float]:
    """An alignment's score in nats: as it is, and less what biased composition explains."""
    low = _low_complexity(target)
    plain = running = best = 0
    for k in range(len(path)):
        i, j = path[k, 0], path[k, 1]
        skipped = i - path[k - 1, 0] + j - path[k - 1, 1] - 2 if k else 0
        gap = GAP_OPEN + GAP_EXTEND * (skipped - 1) if skipped else 0
        match = int(matrix[query[i], target[j]])
        plain += match - gap
        running = max(0, running - gap) + (0 if low[j] else match)
        best = max(best, running)
    return LAMBDA * plain, LAMBDA * best * _bias_factor(matrix, query_composition, composition(target))
