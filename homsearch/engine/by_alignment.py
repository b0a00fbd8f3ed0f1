"""The search with a language model: candidates, vectors, scores and rounds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from homsearch.align.choice import full_kernel
from homsearch.align.profiles import codes
from homsearch.align.regions import NO_BOXES
from homsearch.align.traceback import STRIP_CELLS, best_path
from homsearch.engine.close import SURE, close_homologs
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
        vectors = self._target_vectors(query, options.effort)
        query = self._with_paths(query)
        probe = self._probe(query, [], vectors)
        self._add_close_homologs(probe, scorer, findings)
        for rounds_left in reversed(range(options.iterations)):
            examination = vectors.examine(probe, scorer, findings, rounds_left)
            if not rounds_left or not findings.is_growing():
                break
            probe = self._probe(query, findings.next_round(), vectors)
        if options.limit == 1:
            examination.go_on(LISTED)

        def distance(number: int) -> float | None:
            windows = vectors.windows(number)
            return None if windows is None else window_distance(query.embedding.windows, windows)

        return Ranking(self.database, findings.by_target, distance)

    def measure(self, query: Query, numbers: np.ndarray, observer: Observer) -> None:
        scorer = RegionScorer(self.database, self.scorers, observer)
        probe = Probe(query, self.scoring, self.panel)
        for vectors in (False, True):
            list(scorer.regions(probe, Targets.read(self.database, numbers, vectors=vectors), NO_BOXES))

    def _target_vectors(self, query: Query, effort: Effort) -> TargetVectors:
        if effort == "quick":
            return NoVectors(self.scanner)
        if self.index.has_vectors:
            return StoredVectors(self.index, self.scanner, self.kernel, everyone=effort == "full")
        return OnDemandVectors(self.scanner, self.embed, len(query.protein.sequence))

    def _with_paths(self, query: Query) -> Query:
        """Align the homologs that came unaligned: by vectors where they have them, else by letters."""
        alone, homologs = Probe(query, self.scoring, self.panel), []
        for protein, path, embedding in query.homologs:
            if path is None:
                letters = codes(protein.sequence).astype(np.int32)
                words = (
                    embedding.residues.view(np.int32) if embedding else np.empty((len(letters), 0), np.int32)
                )
                path = best_path(
                    alone.by_vectors if embedding else alone.by_letters, words, letters, STRIP_CELLS
                )
            homologs.append(Homolog(protein, path, embedding))
        return replace(query, homologs=homologs)

    def _probe(self, query: Query, members: Sequence[Region], vectors: TargetVectors) -> Probe:
        """The query, with the homologs that it came with and those that were found."""
        given = [
            (protein, path, embedding) for protein, path, embedding in query.homologs if path is not None
        ]
        letters = [(path, codes(protein.sequence)[path[:, 1]]) for protein, path, _ in given]
        letters += [(member.path, member.letters) for member in members]
        embedded = [(embedding, path) for _, path, embedding in given if embedding]
        rows = rows_of(len(query.protein.sequence), letters) if letters else None
        found = vectors.averaged(members) if members else ()
        return Probe(query, self.scoring, self.panel, rows, chain(embedded, found))

    def _add_close_homologs(self, probe: Probe, scorer: RegionScorer, findings: Findings) -> None:
        close = list(close_homologs(probe.query.protein.sequence, self.scanner))
        findings.add(scorer.checked(probe, close))
        lengths = np.minimum(len(probe), self.database.lengths[[region.target for region in close]])
        findings.settle(
            region
            for region, shorter in zip(close, lengths.tolist(), strict=True)
            if _is_complete(region, probe, shorter)
        )


def _is_complete(region: Region, probe: Probe, shorter_length: int) -> bool:
    """Whether a model could only stretch BLOSUM62's alignment into unrelated flanks."""
    identity = np.mean(region.letters == probe.letters[region.path[:, 0]])
    return region.evidence >= SURE and (region.span >= NEARLY_ALL * shorter_length or identity >= NEAR_COPY)
