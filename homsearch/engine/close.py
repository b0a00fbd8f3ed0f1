"""Close homologs, by BLOSUM62 alone. Whatever a model makes of a protein, BLAST's hits are not missed."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from homsearch.align.blosum import (
    GAP_EXTEND,
    GAP_OPEN,
    LAMBDA,
    K,
    blosum62,
    blosum_profile,
    composition,
    path_scores,
)
from homsearch.align.profiles import BACKGROUND, codes
from homsearch.align.regions import MOST_REGIONS, NO_BOXES, find_regions
from homsearch.align.scan import SATURATED
from homsearch.engine.findings import Region
from homsearch.engine.scanning import Scanner
from homsearch.engine.targets import Targets
from homsearch.runtime.arrays import chunks
from homsearch.runtime.parallel import stop_if_cancelled

REACH = 0.1  # The E-value up to which BLOSUM62's alignments are traced.
SURE = 35.0  # Evidence that is significant in any database.
ALLOWANCE = math.log(20)  # This test is a safety net beside the model's, and gets a twentieth of the errors.
BATCH_CELLS = 1 << 28
VERBATIM = -math.log(BACKGROUND @ BACKGROUND)  # The evidence of each letter of an exact copy.


def _verbatim(query: str, target: str, number: int) -> Iterator[Region]:
    """Exact copies of the whole query. A short or biased one scores poorly, but its copies are no chance."""
    chances = len(target) - len(query) + 1
    evidence = SURE if query == target else min(SURE, VERBATIM * len(query) - math.log(chances))
    start = target.find(query)
    while start >= 0:
        path = (np.arange(len(query))[:, None] + [0, start]).astype(np.int32)
        yield Region(number, path, codes(query), evidence, -np.inf)
        start = target.find(query, start + len(query))


def blosum_scan(sequence: str, scanner: Scanner, among: np.ndarray | None = None) -> np.ndarray:
    """Each target's score. If only those `among` some numbers are scanned, the others get 0."""
    profile = blosum62()[codes(sequence)]
    if among is None:
        return scanner.scores(profile, GAP_OPEN, GAP_EXTEND)
    scores = np.zeros(len(scanner.database), np.uint8)
    scores[among] = scanner.scores_of(among, profile, GAP_OPEN, GAP_EXTEND)
    return scores


def close_homologs(sequence: str, scanner: Scanner, scanned: np.ndarray | None = None) -> Iterator[Region]:
    """`scanned` is the result of `blosum_scan`, if the caller has it."""
    database, letters = scanner.database, codes(sequence).astype(np.int32)
    matrix, guide, shares = blosum62(), blosum_profile(sequence), composition(letters)
    needed = math.log(len(database) / REACH)
    scores = blosum_scan(sequence, scanner) if scanned is None else scanned
    hopeful = LAMBDA * scores.astype(np.float32) - scanner.log_lengths >= needed + math.log(K * len(letters))
    numbers = np.flatnonzero(hopeful | (scores == SATURATED))
    for batch in chunks(numbers, database.lengths[numbers], BATCH_CELLS // len(letters)):
        stop_if_cancelled()
        targets = Targets.read(database, batch)
        boxes, paths, ends = find_regions(
            guide, targets.words, targets.letters, targets.bounds, NO_BOXES, needed + math.log(K)
        )
        for k, (start, end) in zip(boxes[:, 0].tolist(), pairwise(ends.tolist()), strict=True):
            target, path = targets.letters[targets.bounds[k] : targets.bounds[k + 1]], paths[start:end]
            chance = math.log(K * len(letters) * len(target)) + ALLOWANCE
            plain, adjusted = (score - chance for score in path_scores(matrix, letters, shares, target, path))
            # Among sure hits the adjustment would only blur which is the closest.
            evidence = plain if adjusted >= SURE else min(plain, adjusted)
            yield Region(int(batch[k]), path, target[path[:, 1]], evidence, -np.inf)

    own = min(SATURATED, matrix[letters, letters].sum(dtype=int))
    longest = np.inf if VERBATIM * len(letters) > needed else len(letters)
    lengths = database.lengths
    for number in np.flatnonzero((scores >= own) & (lengths >= len(letters)) & (lengths <= longest)).tolist():
        yield from islice(_verbatim(sequence, database.protein(number).sequence, number), MOST_REGIONS)
