"""Aligning candidates, and giving each region its evidence. The statistic is assembled here alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from homsearch.align.regions import (
    Boxes,
    find_regions,
)
from homsearch.engine.findings import Region
from homsearch.engine.measuring import Measurements
from homsearch.engine.probe import Probe
from homsearch.engine.ranking import Observer
from homsearch.engine.targets import Targets
from homsearch.index.database import Database
from homsearch.runtime.parallel import stop_if_cancelled
from homsearch.stats.calibration import Scorer, chances
from homsearch.stats.scorers import BY_LETTERS, BY_PREDICTION, BY_VECTORS, WEIGHED

FURTHER_REGION = 7.0  # Nats beyond chance that a pair's second region needs to be worth scoring.


class RegionScorer:
    """A region's evidence depends on the probe and the target alone: not on its batch, rank or database."""

    def __init__(self, database: Database, scorers: Mapping[str, Scorer], observer: Observer | None) -> None:
        self.database = database
        self.scorers = scorers
        self.observer = observer

    def _best_name(self, probe: Probe, targets: Targets) -> str:
        """That of the scorer which uses all that is known of the pair."""
        if targets.words.shape[1]:
            return BY_VECTORS
        return BY_PREDICTION if probe.predicted is not None and BY_PREDICTION in self.scorers else BY_LETTERS

    def _score(self, name: str, measured: Measurements) -> tuple[list[float], list[float]]:
        """Each region's evidence, and its trust."""
        scorer, numbers = self.scorers[name], measured.targets.numbers[measured.boxes[:, 0]]
        features = {key: measured[key] for key in scorer.curves}
        evidence = trusts = scorer.evidence(
            features, chances(len(measured.probe), self.database.lengths[numbers])
        )
        if self.observer:
            false = self.observer(name, numbers, features | {key: measured[key] for key in WEIGHED[name]})
            trusts = np.where(false, -np.inf, evidence)
        return evidence.tolist(), trusts.tolist()

    def regions(self, probe: Probe, targets: Targets, settled: Boxes) -> Iterator[Region]:
        """The regions outside the settled ones: by vectors if the batch has them, else by letters."""
        stop_if_cancelled()
        guide = probe.by_vectors if targets.words.shape[1] else probe.by_letters
        boxes, paths, ends = find_regions(
            guide, targets.words, targets.letters, targets.bounds, settled, FURTHER_REGION
        )
        measured = Measurements(probe, targets, boxes, paths, ends)
        scores = self._score(self._best_name(probe, targets), measured)
        letters = targets.letters[measured.target_places].astype(np.uint8)
        paths[:, 1] += targets.starts[boxes[:, 0]].repeat(np.diff(ends)).astype(np.int32)
        numbers, spans = targets.numbers[boxes[:, 0]].tolist(), pairwise(ends.tolist())
        for number, (start, end), evidence, trust in zip(numbers, spans, *scores, strict=True):
            yield Region(number, paths[start:end], letters[start:end], evidence, trust)

    def checked(self, probe: Probe, regions: Sequence[Region]) -> list[Region]:
        """BLOSUM62's regions, trusted as far as the profile's score bears them out."""
        if not regions:
            return []
        targets = Targets.read(self.database, np.array([region.target for region in regions]))
        boxes = np.array([(k, *r.path[0], *r.path[-1]) for k, r in enumerate(regions)], np.int32)
        paths = [region.path for region in regions]
        measured = Measurements(
            probe, targets, boxes, np.concatenate(paths), np.cumsum([0, *map(len, paths)])
        )
        _, trusts = self._score(BY_LETTERS, measured)
        return [replace(region, trust=trust) for region, trust in zip(regions, trusts, strict=True)]
