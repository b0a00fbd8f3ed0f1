"""Aligning one round's candidates for as long as they bring hits."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from homsearch.engine.findings import Findings
from homsearch.engine.probe import Probe
from homsearch.engine.scoring import RegionScorer
from homsearch.engine.targets import Targets

PROMISING, PROMISING_SHARE = 10.0, 0.1  # So many hits at this E-value call for another batch.


class Examination:
    """`read` gives a batch its letters and perhaps its vectors. What it holds goes into `findings`."""

    def __init__(
        self,
        probe: Probe,
        batches: Iterable[np.ndarray],
        read: Callable[[np.ndarray], Targets],
        scorer: RegionScorer,
        findings: Findings,
    ) -> None:
        self.probe = probe
        self.batches = iter(batches)
        self.read = read
        self.scorer = scorer
        self.findings = findings
        self.examined: list[int] = []

    def align(self, batch: np.ndarray) -> None:
        if len(batch):
            targets = self.read(batch)
            self.findings.add(self.scorer.regions(self.probe, targets, self.findings.settled_in(targets)))
            self.examined += batch.tolist()

    def _step(self) -> np.ndarray:
        self.align(batch := next(self.batches, np.empty(0, int)))
        return batch

    def run(self) -> Self:
        """Take the known homologs, then the batches. Stop after one whose end holds few promising targets."""
        self.align(self.findings.settled_targets())  # For their further regions.
        needed = self.findings.needed(PROMISING)
        while len(batch := self._step()):
            if np.mean(self.findings.best(batch[-max(8, len(batch) // 4) :]) >= needed) < PROMISING_SHARE:
                break
        return self

    def go_on(self, count: int) -> None:
        """Align about `count` more, whatever they bring."""
        wanted = len(self.examined) + count
        while len(self.examined) < wanted and len(self._step()):
            pass
