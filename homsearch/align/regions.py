"""The separate regions in which a query aligns with its targets, and the scores of each."""

import math

import numpy as np
from numpy.typing import NDArray

from homsearch.align.profiles import LETTERS, SUMMED_COSTS, Scores, summed_score
from homsearch.align.sweep import (
    BEST,
    Floats,
    Profile,
    Words,
    forward,
    start_state,
    stripe,
    stripe_letters,
    sweep,
)
from homsearch.align.traceback import STRIP_CELLS, best_path, mask
from homsearch.runtime.kernels import kernel

MOST_REGIONS = 10  # For one pair.
SHORTEST_REGION = 20
MARGIN = 12  # A region's score sums over the alignments that stay this near its ends.
# A row for each region: its target's place in the batch, then the first and last matched residue, from 0,
# as query, target, query, target.
Boxes = NDArray[np.int32]
NO_BOXES = np.empty((0, 5), np.int32)


@kernel
def _leaves_room(corners: Words, query_length: int, target_length: int) -> bool:
    before = max(corners[0, 0], corners[0, 1])
    after = max(query_length - 1 - corners[-1, 0], target_length - 1 - corners[-1, 1])
    return max(before, after) >= SHORTEST_REGION


@kernel
def find_regions(
    guide: Profile, words: Words, letters: Words, bounds: NDArray[np.int64], known: Boxes, bar: float
) -> tuple[Boxes, Words, NDArray[np.int64]]:
    """Each target's best alignment outside its `known` regions, then the best outside that too, and so on.

    All but a target's first must score `bar` nats beyond the logarithm of both lengths. `known` is sorted
    by target. The paths come back end to end, with their bounds.
    """
    nothing = np.empty((0, 0, 0), np.float32)
    boxes = np.empty((MOST_REGIONS * len(bounds), 5), np.int32)
    ends = np.zeros(len(boxes) + 1, np.int64)
    paths = np.empty((MOST_REGIONS * min(len(letters), guide.length * len(bounds)), 2), np.int32)
    found = 0
    row = 0
    for k in range(len(bounds) - 1):
        target, variants = words[bounds[k] : bounds[k + 1]], letters[bounds[k] : bounds[k + 1]]
        profile, count, room = guide, 0, True
        while row < len(known) and known[row, 0] == k:
            corners = known[row, 1:].copy().reshape(2, 2)
            room &= _leaves_room(corners, guide.length, len(target))
            if room:
                profile, variants = mask(profile, variants, corners)
            count += 1
            row += 1
        needed = bar / math.log(2) + math.log2(guide.length * len(target))
        while room and count < MOST_REGIONS:
            if (
                count
                and sweep(BEST, profile, target, variants, start_state(BEST, profile), nothing)[0] < needed
            ):
                break
            path = best_path(profile, target, variants, STRIP_CELLS)
            boxes[found, 0], boxes[found, 1], boxes[found, 2] = k, path[0, 0], path[0, 1]
            boxes[found, 3], boxes[found, 4] = path[-1, 0], path[-1, 1]
            for step in range(len(path)):
                paths[ends[found] + step, 0], paths[ends[found] + step, 1] = path[step, 0], path[step, 1]
            ends[found + 1] = ends[found] + len(path)
            found += 1
            room = _leaves_room(path, guide.length, len(target))
            if room:
                profile, variants = mask(profile, variants, path)
            count += 1
    return boxes[:found], paths[: ends[found]].copy(), ends[: found + 1]


@kernel
def _surroundings(box: Words, bounds: NDArray[np.int64]) -> tuple[int, int, int, int]:
    """The start and end of a region with its margins: in the query, and in the batch."""
    first, last = bounds[box[0]], bounds[box[0] + 1]
    return (
        max(0, box[1] - MARGIN),
        box[3] + 1 + MARGIN,
        max(first, first + box[2] - MARGIN),
        min(last, first + box[4] + 1 + MARGIN),
    )


@kernel
def letter_scores(scores: Scores, letters: Words, bounds: NDArray[np.int64], boxes: Boxes) -> Floats:
    """For each region, in nats: the profile's score, and that of the same profile in reverse order."""
    out = np.empty((len(boxes), 2), np.float32)
    for k, box in enumerate(boxes):
        top, bottom, left, right = _surroundings(box, bounds)
        part, target = scores[top:bottom], letters[left:right]
        area = math.log(len(part) * len(target))
        out[k, 0] = summed_score(stripe_letters(part, SUMMED_COSTS), target) + area
        out[k, 1] = summed_score(stripe_letters(part[::-1].copy(), SUMMED_COSTS), target)
    return out


@kernel
def composition_scores(
    running_odds: np.ndarray, letters: Words, bounds: NDArray[np.int64], boxes: Boxes
) -> Floats:
    """For each region, what the target's letters earn from the profile's mean over that region.

    Row i of `running_odds` has each letter's odds, summed over the profile's first i positions.
    """
    out, mean = np.zeros(len(boxes), np.float32), np.empty(LETTERS)
    for k, box in enumerate(boxes):
        top, bottom = box[1], box[3] + 1
        for letter in range(LETTERS):
            mean[letter] = math.log(
                (running_odds[bottom, letter] - running_odds[top, letter]) / (bottom - top)
            )
        for j in range(box[2], box[4] + 1):
            out[k] += mean[letters[bounds[box[0]] + j]]
    return out


@kernel
def vector_scores(
    vectors: NDArray[np.int8], costs: Floats, words: Words, bounds: NDArray[np.int64], boxes: Boxes
) -> Floats:
    """For each region, in nats: the score of the query's vectors, and of the same in reverse order."""
    out, unmasked = np.empty((len(boxes), 2), np.float32), np.empty(0, np.int32)
    for k, box in enumerate(boxes):
        top, bottom, left, right = _surroundings(box, bounds)
        part, target = vectors[top:bottom], words[left:right]
        out[k, 0] = forward(stripe(part, costs), target, unmasked)
        out[k, 1] = forward(stripe(part[::-1].copy(), costs), target, unmasked)
    return out
