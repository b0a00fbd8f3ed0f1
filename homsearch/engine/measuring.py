"""The measurements of aligned regions, which a scorer weighs. docs/statistics.md says why each counts."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from homsearch.align.regions import MARGIN, Boxes, composition_scores, letter_scores, vector_scores
from homsearch.engine.probe import Probe
from homsearch.engine.targets import Targets


class Measurements:
    """Of the regions `boxes` in one batch. Each is worked out when it is first asked for, by name."""

    def __init__(self, probe: Probe, targets: Targets, boxes: Boxes) -> None:
        self.probe = probe
        self.targets = targets
        self.boxes = boxes
        self.tops, self.bottoms = boxes[:, 1], boxes[:, 3] + 1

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

    def composition(self) -> np.ndarray:
        targets = self.targets
        return composition_scores(self.probe.running_odds, targets.letters, targets.bounds, self.boxes)

    def information(self) -> np.ndarray:
        running = self.probe.running_information
        return (running[self.bottoms] - running[self.tops]) / (self.bottoms - self.tops)

    def panel(self) -> np.ndarray:
        return self.probe.background.levels(self.boxes)


_BY_NAME: dict[str, Callable[[Measurements], np.ndarray]] = {
    "letters": lambda m: m.letters[0],
    "reversed letters": lambda m: m.letters[1],
    "composition": Measurements.composition,
    "information": Measurements.information,
    "span": lambda m: np.log(m.bottoms - m.tops + 2 * MARGIN),
    "panel": Measurements.panel,
    "predicted": lambda m: m.predicted[0],
    "reversed predicted": lambda m: m.predicted[1],
    "vectors": lambda m: m.vectors[0],
    "reversed vectors": lambda m: m.vectors[1],
}
