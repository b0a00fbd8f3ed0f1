"""The measurements of aligned regions, which a scorer weighs. docs/statistics.md says why each counts."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from homsearch.align import UNIT
from homsearch.align.profiles import STEP
from homsearch.align.regions import MARGIN, Boxes, composition_scores, letter_scores, vector_scores
from homsearch.engine.probe import Probe
from homsearch.engine.targets import Targets


class Measurements:
    """Of the regions `boxes` in one batch. Each is worked out when it is first asked for, by name.

    `paths` are the regions' matches, end to end, and `ends` their bounds.
    """

    def __init__(
        self, probe: Probe, targets: Targets, boxes: Boxes, paths: np.ndarray, ends: np.ndarray
    ) -> None:
        self.probe = probe
        self.targets = targets
        self.boxes = boxes
        self.tops, self.bottoms = boxes[:, 1], boxes[:, 3] + 1
        self.ends = ends
        self.query_places = paths[:, 0]
        self.target_places = targets.bounds[boxes[:, 0].repeat(np.diff(ends))] + paths[:, 1]

    def __getitem__(self, name: str) -> np.ndarray:
        return _BY_NAME[name](self)

    @cached_property
    def letters(self) -> np.ndarray:
        """Two rows, like `predicted` and `vectors`: the query's scores, and the reversed query's."""
        return letter_scores(self.probe.profile, self.targets.letters, self.targets.bounds, self.boxes).T

    @cached_property
    def predicted(self) -> np.ndarray:
        return letter_scores(self.probe.guide, self.targets.letters, self.targets.bounds, self.boxes).T

    @cached_property
    def vectors(self) -> np.ndarray:
        residues, costs = self.probe.embedding.residues.copy(), self.probe.scoring.costs
        return vector_scores(residues, costs, self.targets.words, self.targets.bounds, self.boxes).T

    def in_register(self) -> np.ndarray:
        """The letters' scores along the path, each weighted by how alike the two residues' vectors are."""
        ours = self.probe.embedding.residues[self.query_places]
        theirs = self.targets.words[self.target_places].view(np.int8)
        likeness = np.einsum("ij,ij->i", ours, theirs, dtype=np.int32).clip(0)
        scores = self.probe.profile[self.query_places, self.targets.letters[self.target_places]]
        running = np.append(0, np.cumsum(likeness * scores))  # In whole numbers, so alike in every batch.
        return np.diff(running[self.ends]) * (STEP / UNIT**2)

    def composition(self) -> np.ndarray:
        targets = self.targets
        return composition_scores(self.probe.running_odds, targets.letters, targets.bounds, self.boxes)

    def mean_of(self, running: np.ndarray) -> np.ndarray:
        """Over each region, of a value that is given as its running sum along the query."""
        return (running[self.bottoms] - running[self.tops]) / (self.bottoms - self.tops)

    def panel(self) -> np.ndarray:
        return self.probe.background.levels(self.boxes)


_BY_NAME: dict[str, Callable[[Measurements], np.ndarray]] = {
    "letters": lambda m: m.letters[0],
    "reversed letters": lambda m: m.letters[1],
    "letters in register": Measurements.in_register,
    "composition": Measurements.composition,
    "information": lambda m: m.mean_of(m.probe.running_information),  # Stored calibrations may weigh it.
    "diversity": lambda m: m.mean_of(m.probe.running_diversity),
    "span": lambda m: np.log(m.bottoms - m.tops + 2 * MARGIN),
    "matches": lambda m: np.diff(m.ends),
    "panel": Measurements.panel,
    "predicted": lambda m: m.predicted[0],
    "reversed predicted": lambda m: m.predicted[1],
    "vectors": lambda m: m.vectors[0],
    "reversed vectors": lambda m: m.vectors[1],
}
