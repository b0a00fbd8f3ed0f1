"""The search with a language model: candidates, vectors, scores and rounds."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from homsearch.align.choice import full_kernel
from homsearch.align.profiles import codes
from homsearch.align.regions import NO_BOXES
from homsearch.align.traceback import STRIP_CELLS, best_path, letter_path
from homsearch.engine.close import SURE, blosum_scan, close_homologs
from homsearch.engine.family import NEAR_COPY, rows_of
from homsearch.engine.findings import NEARLY_ALL, Findings, Region
from homsearch.engine.on_demand import Embed, OnDemandVectors
from homsearch.engine.probe import Homolog, Probe, Query
from homsearch.engine.ranking import Observer, Ranking
from homsearch.engine.scanning import Scanner
from homsearch.engine.scoring import RegionScorer
from homsearch.engine.targets import Targets
from homsearch.engine.vectors import NoVectors, StoredVectors, TargetVectors
from homsearch.index.reader import Index
from homsearch.models.windows import window_distance
from homsearch.options import Effort, Options
from homsearch.runtime.devices import Device
from homsearch.stats.background import Panel
from homsearch.stats.scorers import scorers_of

LISTED = 128  # Candidates that are aligned beyond the promising ones, when weak hits are asked for.
WEAK = 0.05  # The q-value past which hits also turn up among the unpromising candidates.


class AligningRanker:
    def __init__(self, index: Index, embed: Embed, threads: int, device: Device) -> None:
        self.index = index
        self.database = index.database
        self.embed = embed
        self.scanner = Scanner(index.database, threads)
        self.kernel = full_kernel(device, threads)
        self.panel = Panel.stored_in(index.model)
        self.scoring = index.model.scoring
        self.scorers = scorers_of(index.model)

    def rank(self, query: Query, options: Options, observer: Observer | None = None) -> Ranking:
        """The whole search for one query."""
        findings = Findings(codes(query.protein.sequence), len(self.database))
        scorer = RegionScorer(self.database, self.scorers, observer)
        scanned = blosum_scan(query.protein.sequence, self.scanner)
        vectors = self._target_vectors(query, options.effort, scanned)
        alone = Probe(query, self.scoring, self.panel)
        given = list(map(partial(_with_path, alone), query.homologs))
        probe = _with_family(alone, given, [], vectors)
        self._add_close_homologs(probe, scanned, scorer, findings)
        for rounds_left in reversed(range(options.iterations)):
            examination = vectors.examine(probe, scorer, findings, last=not rounds_left)
            if not rounds_left or not findings.is_growing():
                break
            probe = _with_family(alone, given, findings.next_round(), vectors)
        if options.limit > WEAK:
            examination.go_on(LISTED)

        def distance(number: int) -> float | None:
            windows = vectors.windows(number)
            return None if windows is None else window_distance(query.embedding.windows, windows)

        return Ranking(self.database, findings.by_target, distance)

    def measure(self, query: Query, numbers: np.ndarray, observer: Observer) -> None:
        scorer = RegionScorer(self.database, self.scorers, observer)
        plain = query.without_profile()
        for version, vectors in ((plain, True), (plain, False), (query, False)):
            probe = Probe(version, self.scoring, self.panel)
            list(scorer.regions(probe, Targets.read(self.database, numbers, vectors=vectors), NO_BOXES))

    def _target_vectors(self, query: Query, effort: Effort, scanned: np.ndarray) -> TargetVectors:
        if effort == "quick":
            return NoVectors(self.scanner, scanned)
        if self.index.has_vectors:
            return StoredVectors(self.index, self.scanner, scanned, self.kernel, everyone=effort == "full")
        return OnDemandVectors(self.scanner, scanned, self.embed, len(query.protein.sequence))

    def _add_close_homologs(
        self, probe: Probe, scanned: np.ndarray, scorer: RegionScorer, findings: Findings
    ) -> None:
        close = list(close_homologs(probe.query.protein.sequence, self.scanner, scanned))
        findings.add(scorer.checked(probe, close))
        lengths = np.minimum(len(probe), self.database.lengths[[region.target for region in close]])
        findings.settle(
            region
            for region, shorter in zip(close, lengths.tolist(), strict=True)
            if _is_complete(region, probe, shorter)
        )


def _with_path(alone: Probe, homolog: Homolog) -> Homolog:
    """Align a homolog that came unaligned: by vectors if it has them, else by letters."""
    if homolog.path is not None:
        return homolog
    letters = codes(homolog.protein.sequence)
    if homolog.embedding is None:
        return homolog._replace(path=letter_path(alone.by_letters, letters))
    words = homolog.embedding.residues.view(np.int32)
    return homolog._replace(path=best_path(alone.by_vectors, words, letters.astype(np.int32), STRIP_CELLS))


def _with_family(
    alone: Probe, given: Sequence[Homolog], members: Sequence[Region], vectors: TargetVectors
) -> Probe:
    """The query, with the homologs that it came with and those that were found."""
    aligned = [(protein, path, embedding) for protein, path, embedding in given if path is not None]
    letters = [(path, codes(protein.sequence)[path[:, 1]]) for protein, path, _ in aligned]
    letters += [(member.path, member.letters) for member in members]
    embedded = [(embedding, path) for _, path, embedding in aligned if embedding]
    rows = rows_of(len(alone), letters) if letters else None
    found = vectors.averaged(members) if members else ()
    return Probe(alone.query, alone.scoring, alone.panel, rows, chain(embedded, found))


def _is_complete(region: Region, probe: Probe, shorter_length: int) -> bool:
    """Whether a model could only stretch BLOSUM62's alignment into unrelated flanks."""
    identity = np.mean(region.letters == probe.letters[region.path[:, 0]])
    return region.evidence >= SURE and (region.span >= NEARLY_ALL * shorter_length or identity >= NEAR_COPY)
