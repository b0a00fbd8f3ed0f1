"""Which targets deserve a full alignment, and in what order."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from homsearch.align.choice import Kernel
from homsearch.align.profiles import STEP, screen_letters
from homsearch.align.ungapped import ungapped_many, ungapped_profile
from homsearch.engine.probe import Probe
from homsearch.engine.scanning import Scanner
from homsearch.engine.targets import Targets
from homsearch.index.database import Database
from homsearch.index.neighbours import Near, Neighbours
from homsearch.models.embedding import spread
from homsearch.models.windows import window_spans
from homsearch.runtime.arrays import chunks
from homsearch.runtime.parallel import stop_if_cancelled

DOMAIN = 300  # A query gets more candidates for each stretch of this length.
BATCH = 16
SCREEN_CELLS = 1 << 29
SCAN_STEP, SCAN_OPEN, SCAN_EXTEND = 0.25, 13, 1  # A byte's step in nats, and the gap costs in such steps.
PIECE, OVERLAP = 640, 128  # A longer query is scanned in pieces, so that each domain has its own candidates.
SCANNED_SHARE, FEWEST_SCANNED = 1 / 400, 96  # Of the database, that the scan passes on at first.
NEIGHBOURS_ALIGNED, NEIGHBOURS_EACH, NEAREST = 56, 9, 16
MARGIN, LONGEST = 96, 600  # The cheap pass compares longer proteins only around their nearest windows.


class CandidateSource(Protocol):
    """One round's candidates. `first` is how many to begin with for a query of one domain."""

    first: int
    size: int  # Of all the targets that it can choose.

    def choose(self, count: int) -> np.ndarray:
        """About the `count` most hopeful targets."""

    def screen(self, numbers: np.ndarray) -> np.ndarray:
        """A score for each whole target, higher for the more hopeful."""


def batches(
    source: CandidateSource, probe: Probe, database: Database, known: np.ndarray
) -> Iterator[np.ndarray]:
    """The candidates other than the `known` homologs, the most hopeful first.

    As the reader nears the end of them, twice as many are screened.
    """
    count = int(source.first * min(max(1, len(probe) / DOMAIN), 16))
    count += len(known)
    seen, queue, scores = known, np.empty(0, int), np.empty(0)
    taken = 0
    while True:
        new = np.setdiff1d(source.choose(min(count, source.size)), seen)
        screened = []
        for part in chunks(new, database.lengths[new], SCREEN_CELLS // len(probe)):
            stop_if_cancelled()
            screened.append(source.screen(part))
        seen, queue, scores = np.append(seen, new), np.append(queue, new), np.concatenate([scores, *screened])
        order = np.argsort(-scores, kind="stable")
        queue, scores = queue[order], scores[order]
        while len(queue) and (taken < (count - len(known)) / 2 or count >= source.size):
            size = BATCH + taken // 4
            yield queue[:size]
            queue, scores, taken = queue[size:], scores[size:], taken + size
        if count >= source.size:
            return
        count *= 2


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-scores, count - 1)[:count] if count < len(scores) else np.arange(len(scores))


class ScanCandidates:
    """The targets whose letters fit the profile best: of all, or of those `among` some numbers."""

    def __init__(self, probe: Probe, scanner: Scanner, among: np.ndarray | None = None) -> None:
        self.probe = probe
        self.scanner = scanner
        self.among = among
        self.size = len(scanner.database if among is None else among)
        self.first = max(FEWEST_SCANNED, int(SCANNED_SHARE * self.size))
        steps = np.rint(probe.guide * (STEP / SCAN_STEP))
        scan = scanner.scores if among is None else partial(scanner.scores_of, among)
        self.scores = [
            scan(steps[piece], SCAN_OPEN, SCAN_EXTEND) for piece in spread(len(probe), PIECE, OVERLAP)
        ]

    def choose(self, count: int) -> np.ndarray:
        share = count if count == self.size else -(-count // len(self.scores))
        lengths = self.scanner.log_lengths if self.among is None else self.scanner.log_lengths[self.among]
        # Cheap gaps let chance scores grow faster with length than a true log-odds score would.
        chance = (1.5 / SCAN_STEP) * lengths
        places = np.concatenate([highest(scores - chance, share) for scores in self.scores])
        return places if self.among is None else self.among[places]

    def screen(self, numbers: np.ndarray) -> np.ndarray:
        targets = Targets.read(self.scanner.database, numbers)
        return screen_letters(self.probe.guide, targets.letters, targets.bounds)


@lru_cache(4096)
def _surroundings(length: int) -> np.ndarray:
    spans = (window_spans(length) + np.array([-MARGIN, MARGIN])).clip(0, length)
    spans[0] = (length - LONGEST) // 2, (length + LONGEST) // 2  # For the whole protein's window, its middle.
    return spans


class NeighbourCandidates:
    """The targets whose pooled vectors lie nearest, thinned by a cheap pass, and the `scan`'s best.

    The `known` homologs need no such pass.
    """

    first = NEIGHBOURS_ALIGNED

    def __init__(
        self,
        probe: Probe,
        database: Database,
        neighbours: Neighbours,
        kernel: Kernel,
        scan: ScanCandidates | None,
        known: np.ndarray,
        *,
        everyone: bool,
    ) -> None:
        self.probe = probe
        self.database = database
        self.neighbours = neighbours
        self.kernel = kernel
        self.scan = scan
        self.everyone = everyone
        self.size = len(database)
        self._cheap = np.full(self.size, np.nan, np.float32)  # Of the targets that have been near.
        self._cheap[known] = np.inf

    def _cheap_scores(self, near: Near) -> np.ndarray:
        lengths, length = self.database.lengths[near.targets], len(self.probe)
        spans = np.stack([np.zeros_like(lengths), lengths], 1)
        for k in np.flatnonzero(lengths > LONGEST).tolist():
            spans[k] = _surroundings(int(lengths[k]))[near.target_windows[k]]
        windows = near.query_windows * (length > LONGEST)
        scores = np.empty(len(lengths), np.float32)
        for window in np.unique(windows).tolist():
            stop_if_cancelled()
            start, end = _surroundings(length)[window] if length > LONGEST else (0, length)
            profile = ungapped_profile(self.probe.embedding.residues[start:end], self.probe.scoring)
            chosen = windows == window
            scores[chosen] = self.database.align(ungapped_many, profile, near.targets[chosen], spans[chosen])
        return scores

    def choose(self, count: int) -> np.ndarray:
        if self.everyone or count == len(self.database):
            return np.arange(len(self.database))
        near = self.neighbours.nearest(self.probe.embedding.windows, NEIGHBOURS_EACH * count)
        new = np.isnan(self._cheap[near.targets])
        self._cheap[near.targets[new]] = self._cheap_scores(Near(*(column[new] for column in near)))
        scores = self._cheap[near.targets]
        scores[:NEAREST] = np.inf
        chosen = near.targets[highest(scores, count)]
        return np.append(chosen, self.scan.choose(count // 4)) if self.scan else chosen

    def screen(self, numbers: np.ndarray) -> np.ndarray:
        scores = self.database.align(self.kernel, self.probe.ahead, numbers)
        # Coiled coils and membrane helices score about as well backwards, and would crowd out the rest.
        if (high := scores > 15).any():
            scores[high] -= self.database.align(self.kernel, self.probe.reverse, numbers[high]).clip(0) / 2
        return scores
