"""Drawing batches of homolog sets."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from homsearch.training.examples import BACKGROUND, Examples
from homsearch.training.features import Crop
from homsearch.training.structures import Structures

PER_SET = 4
LONGEST_CROP = 300


@dataclass
class Batch:
    crops: list[Crop]
    tokens: list[np.ndarray]
    windows: np.ndarray  # The first and end rows of each stretch to pool.

    def rows(self, crop: int) -> slice:
        first = sum(map(len, self.tokens[:crop]))
        return slice(first, first + len(self.tokens[crop]))


@dataclass
class LabelledBatch(Batch):
    """The first `anchors` crops have a homolog among the first `len(sets)`; structure pairs follow."""

    anchors: int
    members: list[int]  # Their numbers among the examples.
    sets: np.ndarray
    folds: np.ndarray
    states: np.ndarray  # For each row.
    aligned: np.ndarray  # Rows of both residues, then the number and the fold of their alignment.


class Sampler:
    """A batch holds sets from one source, lone domains and background as negatives."""

    def __init__(self, examples: Examples, structures: Structures, size: int) -> None:
        self.examples, self.structures, self.size = examples, structures, size
        members = examples.members
        self.sets = np.unique([f"{m.source} {m.label.superfamily}" for m in members], return_inverse=True)[1]
        self.folds = np.unique([f"{m.source} {m.label.fold}" for m in members], return_inverse=True)[1]
        families: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for k, member in enumerate(members):
            families[self.sets[k]][member.label.family].append(k)
        self.families = [list(families[k].values()) for k in range(len(families))]
        self.sources = np.array([members[group[0][0]].source for group in self.families])
        self.lone = np.bincount(self.sets) == 1
        # Diverse sets are drawn more often, but far less than in proportion.
        self.weights = np.sqrt([sum(len(f) ** 0.5 for f in group) for group in self.families]) * ~self.lone

    def _choose(self, weights: np.ndarray, count: int, rng: np.random.Generator) -> list[int]:
        """Up to PER_SET members of `count` sets, from as many families as possible."""
        chosen: list[int] = []
        if count := min(count, int(np.count_nonzero(weights))):
            for number in rng.choice(len(weights), count, replace=False, p=weights / weights.sum()):
                group = self.families[number]
                picks = [rng.permutation(group[k]) for k in rng.permutation(len(group))[:PER_SET]]
                chosen += [pick[turn] for turn in range(PER_SET) for pick in picks if turn < len(pick)][
                    :PER_SET
                ]
        return chosen

    def draw(self, rng: np.random.Generator) -> LabelledBatch:
        labelled, background = self.weights * (self.sources != BACKGROUND), self.sources == BACKGROUND
        source = self.sources == rng.choice(self.sources, p=labelled / labelled.sum())
        chosen = self._choose(self.weights * source, self.size, rng)
        chosen += self._choose(self.weights * background, self.size // 6, rng)
        anchors = len(chosen)
        chosen += self._choose(1.0 * (self.lone & source), self.size // 3, rng)
        chosen += self._choose(1.0 * (self.lone & background), self.size // 8, rng)

        crops, windows, aligned, row = [], [], [], 0
        for k in chosen:
            member = self.examples.members[k]
            length = member.end - member.start
            keep = min(
                length if rng.random() < 0.75 else max(30, int(length * rng.uniform(0.6, 1))), LONGEST_CROP
            )
            keep = min(keep, length)
            a = member.start + int(rng.integers(length - keep + 1))
            start, end = (0, len(member.sequence)) if keep == length else (a, a + keep)
            start, end = max(start, a - 80), min(end, a + keep + 80)
            left, right = (rng.integers(min(room, keep // 3) + 1) for room in (a - start, end - a - keep))
            windows.append((row + a - start - left, row + a - start + keep + right))
            crops.append(Crop(self.examples.slots[k], start, end))
            row += end - start
        alignments = self.structures.alignments
        for number in rng.integers(len(alignments), size=self.size // 4) if alignments else ():
            *both, pairs = alignments[number]
            pairs = pairs[:LONGEST_CROP]
            columns = []
            for k, positions in zip(both, pairs.T, strict=True):
                crops.append(Crop(self.examples.slots[k], positions[0], positions[-1] + 1))
                columns.append(row + positions - positions[0])
                row += positions[-1] + 1 - positions[0]
            aligned.append(np.stack(np.broadcast_arrays(*columns, number, self.folds[both[0]]), 1))
        known = self.structures.states
        return LabelledBatch(
            crops=crops,
            tokens=[self.examples.tokens[slot][a:b] for slot, a, b in crops],
            anchors=anchors,
            members=chosen,
            sets=self.sets[chosen],
            folds=self.folds[chosen],
            windows=np.array(windows),
            states=np.concatenate([known[s][a:b] if s in known else np.full(b - a, -1) for s, a, b in crops]),
            aligned=np.concatenate(aligned) if aligned else np.empty((0, 4), int),
        )
