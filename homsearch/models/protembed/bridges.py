"""Recruiting unlabelled domains that bridge a database's families, from a much larger database."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from homsearch.align.blosum import (
    GAP_EXTEND,
    GAP_OPEN,
    LAMBDA,
    K,
    blosum62,
    blosum_profile,
    composition,
    path_scores,
)
from homsearch.align.profiles import codes
from homsearch.align.scan import scan, scan_table
from homsearch.align.traceback import letter_path
from homsearch.io.sequences import Protein
from homsearch.models.protembed.cache import cached_map
from homsearch.models.protembed.domains import MARGIN, SHORTEST, SIGNIFICANT
from homsearch.runtime.parallel import Progress

RECRUITS = 3  # For each protein.
TRIED = 20  # Of its hits, as some owe their score to biased composition or to a short motif.


class Bridges:
    """Holds the letters of the large database."""

    def __init__(self, proteins: Iterable[Protein]) -> None:
        sequences = sorted({protein.sequence for protein in proteins}, key=lambda text: (-len(text), text))
        self.letters = np.frombuffer(bytearray("".join(sequences), "ascii"), np.uint8)
        self.offsets = np.cumsum([0, *map(len, sequences)])
        self.digest = hashlib.sha256(self.offsets.tobytes() + self.letters.data).hexdigest()[:32]

    def _of_one(self, sequence: str) -> list[str]:
        """The stretches that match the protein least while still surely its homologs. They reach furthest."""
        matrix = blosum62()
        query = codes(sequence).astype(np.int32)
        table = scan_table(matrix[query])
        scores = scan(table, GAP_OPEN, GAP_EXTEND, self.letters, self.offsets[:-1], self.offsets[1:])
        needed = math.log(K * len(query) * len(self.letters) / SIGNIFICANT)
        hits = np.flatnonzero(scores >= needed / LAMBDA)
        profile = blosum_profile(sequence)
        stretches: list[str] = []
        for number in hits[np.argsort(scores[hits], kind="stable")[:TRIED]]:
            text = self.letters[self.offsets[number] : self.offsets[number + 1]].tobytes().decode()
            target = codes(text).astype(np.int32)
            path = letter_path(profile, target)
            _, adjusted = path_scores(matrix, query, composition(query), target, path)
            if adjusted >= needed and len(path) >= min(SHORTEST, len(query) // 2):
                # A distant alignment stops short of the domain's ends.
                before = min(MARGIN, *path[0])
                after = min(MARGIN, len(query) - 1 - path[-1, 0])
                stretches.append(text[path[0, 1] - before : path[-1, 1] + 1 + after])
            if len(stretches) == RECRUITS:
                break
        return stretches

    def recruit(self, sequences: Sequence[str], cache: Path, threads: int, progress: Progress) -> list[str]:
        """The different stretches that the `sequences` recruit, less any that is one of them."""

        def work(batch: Sequence[str]) -> list[np.ndarray]:
            return [np.array(self._of_one(sequence), str) for sequence in batch]

        found = cached_map(work, sequences, cache, threads, progress)
        return sorted({stretch for stretches in found for stretch in stretches.tolist()} - set(sequences))
