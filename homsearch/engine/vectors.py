"""What a round knows of its targets: their letters alone, or their vectors too."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from homsearch.align.choice import Kernel
from homsearch.engine.candidates import NeighbourCandidates, ScanCandidates, batches
from homsearch.engine.examining import Examination
from homsearch.engine.findings import Findings, Region
from homsearch.engine.probe import Probe
from homsearch.engine.scanning import Scanner
from homsearch.engine.scoring import RegionScorer
from homsearch.engine.targets import Targets
from homsearch.index.reader import Index
from homsearch.models.averaging import spread_out
from homsearch.models.embedding import Embedding


class TargetVectors(Protocol):
    """The vectors of one query's targets."""

    def examine(
        self, probe: Probe, scorer: RegionScorer, findings: Findings, rounds_left: int
    ) -> Examination:
        """Choose one round's candidates, and add their regions to `findings`."""

    def averaged(self, members: Sequence[Region]) -> Iterable[tuple[Embedding, np.ndarray]]:
        """The vectors and paths of those members that the query's vectors should be averaged with."""

    def windows(self, number: int) -> np.ndarray | None:
        """A target's pooled vectors, if they are at hand."""


class NoVectors:
    """Letters alone: the scan's candidates, scored by the profile."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner

    def examine(
        self, probe: Probe, scorer: RegionScorer, findings: Findings, rounds_left: int
    ) -> Examination:
        database = self.scanner.database
        candidates = batches(ScanCandidates(probe, self.scanner), probe, database, findings.settled_targets())
        return Examination(probe, candidates, partial(Targets.read, database), scorer, findings).run()

    def averaged(self, members: Sequence[Region]) -> Iterable[tuple[Embedding, np.ndarray]]:
        return ()

    def windows(self, number: int) -> np.ndarray | None:
        return None


class StoredVectors:
    """The index's vectors: for its nearest neighbours and the scan's candidates or, if asked, `everyone`."""

    def __init__(self, index: Index, scanner: Scanner, kernel: Kernel, *, everyone: bool) -> None:
        self.index = index
        self.database = index.database
        self.scanner = scanner
        self.kernel = kernel
        self.everyone = everyone

    def examine(
        self, probe: Probe, scorer: RegionScorer, findings: Findings, rounds_left: int
    ) -> Examination:
        assert self.index.neighbours
        # Without homologs the profile is plain BLOSUM62, whose hits are in already.
        scan = None if probe.rows is None or self.everyone else ScanCandidates(probe, self.scanner)
        source = NeighbourCandidates(
            probe, self.database, self.index.neighbours, self.kernel, scan, everyone=self.everyone
        )
        return Examination(
            probe,
            batches(source, probe, self.database, findings.settled_targets()),
            self._read,
            scorer,
            findings,
        ).run()

    def _read(self, numbers: np.ndarray) -> Targets:
        return Targets.read(self.database, numbers, vectors=True)

    def averaged(self, members: Sequence[Region]) -> Iterator[tuple[Embedding, np.ndarray]]:
        for rank in spread_out(len(members)).tolist():
            yield self.database.read(members[rank].target)[1], members[rank].path

    def windows(self, number: int) -> np.ndarray:
        return self.database.read(number)[1].windows
