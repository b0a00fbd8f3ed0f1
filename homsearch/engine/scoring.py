"""Aligning candidates, and giving each region its evidence. The statistic is assembled here alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from homsearch.align.regions import Boxes, find_regions, letter_scores, vector_scores
from homsearch.engine.findings import Region
from homsearch.engine.probe import Probe
from homsearch.engine.ranking import Observer
from homsearch.engine.targets import Targets
from homsearch.index.database import Database
from homsearch.runtime.parallel import stop_if_cancelled
from homsearch.stats.calibration import Features, Scorer, chances
from homsearch.stats.scorers import scorer_name

FURTHER_REGION = 7.0  # Nats beyond chance that a pair's second region needs to be worth scoring.


def _measure(probe: Probe, targets: Targets, boxes: Boxes) -> Features:
    levels = [probe.background.level(top, bottom + 1) for top, bottom in boxes[:, 1::2].tolist()]
    ahead, reverse, composition = letter_scores(probe.profile, targets.letters, targets.bounds, boxes).T
    features = {
        "letters": ahead,
        "reversed letters": reverse,
        "composition": composition,
        "panel": np.array(levels),
    }
    if targets.words.shape[1]:
        residues, costs = probe.embedding.residues, probe.scoring.costs
        ahead, reverse = vector_scores(residues.copy(), costs, targets.words, targets.bounds, boxes).T
        features |= {"vectors": ahead, "reversed vectors": reverse}
    return features


class RegionScorer:
    """A region's evidence depends on the probe and the target alone: not on its batch, rank or database."""

    def __init__(self, database: Database, scorers: Mapping[str, Scorer], observer: Observer | None) -> None:
        self.database = database
        self.scorers = scorers
        self.observer = observer

    def _evidence(
        self, probe: Probe, targets: Targets, boxes: Boxes, observer: Observer | None
    ) -> list[float]:
        name = scorer_name(predicted=probe.predicted, vectors=targets.words.shape[1] > 0)
        features, numbers = _measure(probe, targets, boxes), targets.numbers[boxes[:, 0]]
        if observer:
            observer(name, numbers, features)
        return (
            self.scorers[name]
            .evidence(features, chances(len(probe), self.database.lengths[numbers]))
            .tolist()
        )

    def regions(self, probe: Probe, targets: Targets, settled: Boxes) -> Iterator[Region]:
        """The regions outside the settled ones: by vectors if the batch has them, else by letters."""
        stop_if_cancelled()
        guide = probe.by_vectors if targets.words.shape[1] else probe.by_letters
        boxes, paths, ends = find_regions(
            guide, targets.words, targets.letters, targets.bounds, settled, FURTHER_REGION
        )
        owners = boxes[:, 0].repeat(np.diff(ends))
        letters = targets.letters[targets.bounds[owners] + paths[:, 1]].astype(np.uint8)
        paths[:, 1] += targets.starts[owners].astype(np.int32)
        numbers, evidence = (
            targets.numbers[boxes[:, 0]].tolist(),
            self._evidence(probe, targets, boxes, self.observer),
        )
        for number, (start, end), own in zip(numbers, pairwise(ends.tolist()), evidence, strict=True):
            yield Region(number, paths[start:end], letters[start:end], own, own)

    def checked(self, probe: Probe, regions: Sequence[Region]) -> list[Region]:
        """BLOSUM62's regions, trusted as far as the profile's score bears them out."""
        if not regions:
            return []
        targets = Targets.read(self.database, np.array([region.target for region in regions]))
        boxes = np.array([(k, *r.path[0], *r.path[-1]) for k, r in enumerate(regions)], np.int32)
        trusts = self._evidence(probe, targets, boxes, None)
        return [replace(region, trust=trust) for region, trust in zip(regions, trusts, strict=True)]
