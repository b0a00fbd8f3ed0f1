"""What a round knows of its targets: their letters alone, or their vectors too."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from homsearch.align.blosum import LAMBDA
from homsearch.align.choice import Kernel
from homsearch.engine.candidates import NeighbourCandidates, ScanCandidates, batches, highest
from homsearch.engine.examining import Examination
from homsearch.engine.findings import Findings, Region
from homsearch.engine.probe import Probe
from homsearch.engine.scanning import Scanner
from homsearch.engine.scoring import RegionScorer
from homsearch.engine.targets import Targets
from homsearch.index.reader import Index
from homsearch.models.averaging import spread_out
from homsearch.models.embedding import Embedding

LISTED_SHARE, FEWEST_LISTED = 0.04, 20_000
FEWEST_BESIDE_VECTORS = 1000  # There the scan only adds what lies in no near window.
OUTGROWN = 2  # The factor by which a family may grow before its shortlist is made afresh.


def _shortlist(scanner: Scanner, scanned: np.ndarray, fewest: int) -> np.ndarray:
    """The targets that did best in BLOSUM62's scan."""
    return highest(LAMBDA * scanned - scanner.log_lengths, max(fewest, int(LISTED_SHARE * len(scanned))))


class TargetVectors(Protocol):
    """The vectors of one query's targets."""

    def examine(self, probe: Probe, scorer: RegionScorer, findings: Findings, *, last: bool) -> Examination:
        """Choose one round's candidates, and add their regions to `findings`."""

    def averaged(self, members: Sequence[Region]) -> Iterable[tuple[Embedding, np.ndarray]]:
        """The vectors and paths of those members that the query's vectors should be averaged with."""

    def windows(self, number: int) -> np.ndarray | None:
        """A target's pooled vectors, if they are at hand."""


class NoVectors:
    """Letters alone: the scan's candidates, scored by the profile.

    A scan of a large database is dear. While a family grows, rounds read only the shortlist of the last
    whole scan, which is at first BLOSUM62's, `scanned`.
    """

    def __init__(self, scanner: Scanner, scanned: np.ndarray) -> None:
        self.scanner = scanner
        self.database = scanner.database
        self.shortlist = _shortlist(scanner, scanned, FEWEST_LISTED)
        self.listed = len(self.shortlist)
        self.is_large = len(self.database) > 2 * self.listed
        self.family_at_scan = 0  # The rows of the profile that made the shortlist.

    def _examine(self, source: ScanCandidates, scorer: RegionScorer, findings: Findings) -> Examination:
        candidates = batches(source, source.probe, self.database, findings.settled_targets())
        read = partial(Targets.read, self.database)
        return Examination(source.probe, candidates, read, scorer, findings).run()

    def examine(self, probe: Probe, scorer: RegionScorer, findings: Findings, *, last: bool) -> Examination:
        family = 1 + (0 if probe.rows is None else len(probe.rows))
        outgrown = family >= OUTGROWN * self.family_at_scan
        if self.is_large and not (outgrown and last):
            examination = self._examine(ScanCandidates(probe, self.scanner, self.shortlist), scorer, findings)
            if not outgrown or findings.is_growing():
                return examination
        everyone = ScanCandidates(probe, self.scanner)
        if self.is_large:
            self.shortlist = np.unique(everyone.choose(self.listed))
            self.family_at_scan = family
        return self._examine(everyone, scorer, findings)

    def averaged(self, members: Sequence[Region]) -> Iterable[tuple[Embedding, np.ndarray]]:
        return ()

    def windows(self, number: int) -> np.ndarray | None:
        return None


class StoredVectors:
    """The index's vectors: for its nearest neighbours and the shortlist's best or, if asked, `everyone`."""

    def __init__(
        self, index: Index, scanner: Scanner, scanned: np.ndarray, kernel: Kernel, *, everyone: bool
    ) -> None:
        self.index = index
        self.database = index.database
        self.scanner = scanner
        self.kernel = kernel
        self.everyone = everyone
        self.scanned = scanned

    @cached_property
    def shortlist(self) -> np.ndarray:
        return _shortlist(self.scanner, self.scanned, FEWEST_BESIDE_VECTORS)

    def examine(self, probe: Probe, scorer: RegionScorer, findings: Findings, *, last: bool) -> Examination:
        assert self.index.neighbours
        # Without homologs the profile is plain BLOSUM62, whose hits are in already.
        scans = probe.rows is not None and not self.everyone
        scan = ScanCandidates(probe, self.scanner, self.shortlist) if scans else None
        known = findings.settled_targets()
        source = NeighbourCandidates(
            probe, self.database, self.index.neighbours, self.kernel, scan, known, everyone=self.everyone
        )
        candidates = batches(source, probe, self.database, known)
        return Examination(probe, candidates, self._read, scorer, findings).run()

    def _read(self, numbers: np.ndarray) -> Targets:
        return Targets.read(self.database, numbers, vectors=True)

    def averaged(self, members: Sequence[Region]) -> Iterator[tuple[Embedding, np.ndarray]]:
        for rank in spread_out(len(members)).tolist():
            yield self.database.read(members[rank].target)[1], members[rank].path

    def windows(self, number: int) -> np.ndarray:
        return self.database.read(number)[1].windows
