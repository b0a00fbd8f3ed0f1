"""Choosing the relatives of a protein in a large database, and averaging their vectors into its own."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter

import numpy as np

from homsearch.align.profiles import codes
from homsearch.engine.family import representatives, rows_of
from homsearch.engine.findings import Region
from homsearch.engine.letters import SEED_BATCH, rank_close
from homsearch.engine.ranking import Ranking
from homsearch.engine.scanning import Scanner
from homsearch.index.database import Database
from homsearch.index.library import Members, StreamEncoder, embed_averaged
from homsearch.index.reader import Index
from homsearch.io.sequences import Protein
from homsearch.models.averaging import spread_out
from homsearch.models.embedding import Embedding
from homsearch.runtime.parallel import in_batches, ordered_map

GATHERED = 0.001  # A relative's E-value. It is strict, as all homologs of a wrong relative would be hits.
MOST_RELATIVES = 1000
SEEDED = 500  # The most proteins that are aligned to a target, to choose its relatives from.
DIVERSE = 0.8  # Relatives that are embedded are under this identity to the protein and to each other.
DEPTH = 5  # Relatives that are embedded for each position of the protein, about.
MARGIN = 16  # Residues on each side of a relative's aligned stretch, which the model reads as context.


def sure_regions(ranking: Ranking, evidence: Callable[[Region], float]) -> list[Region]:
    """Those that reach the E-value GATHERED by this measure, the strongest first."""
    needed = math.log(len(ranking.database) / GATHERED)
    sure = (
        region for regions in ranking.regions.values() for region in regions if evidence(region) >= needed
    )
    return sorted(sure, key=lambda region: (-region.evidence, region.target))


def unlike_each_other(sequence: str, regions: Sequence[Region], identity: float) -> list[Region]:
    """The regions that are under this identity to the sequence and to every earlier one that is kept."""
    letters = codes(sequence)
    rows = np.vstack([letters, rows_of(len(letters), [(region.path, region.letters) for region in regions])])
    heads = representatives(rows, identity, 1 + MOST_RELATIVES)
    return [regions[row - 1] for row in np.unique(heads[heads > 0]).tolist()]


def to_embed(sequence: str, relatives: Sequence[Region]) -> list[int]:
    """The numbers of a few diverse relatives for each of the protein's domains."""
    numbers = {id(region): number for number, region in enumerate(relatives)}
    diverse = unlike_each_other(sequence, relatives, DIVERSE)
    depth = np.zeros(len(sequence))
    chosen = []
    for rank in spread_out(len(diverse)).tolist():
        covered = diverse[rank].path[:, 0]
        if 2 * np.count_nonzero(depth[covered] < DEPTH) > len(covered):
            depth[covered] += 1
            chosen.append(numbers[id(diverse[rank])])
    return chosen


def stretch_of(region: Region, database: Database) -> tuple[Protein, np.ndarray]:
    """A relative's aligned part with its margins, and the path into that."""
    protein = database.protein(region.target)
    first, last = region.path[[0, -1], 1].tolist()
    start = max(0, first - MARGIN)
    return replace(protein, sequence=protein.sequence[start : last + 1 + MARGIN]), region.path - [0, start]


class EnrichingEncoder:
    """Gives each sequence the average of its own vectors and those of its relatives in `large`.

    BLOSUM62 finds the relatives, so that the model reads only those that are averaged. They reach `encoder`
    as one stream, which it cuts into batches that suit its device.
    """

    def __init__(self, encoder: StreamEncoder, large: Index) -> None:
        self._encoder = encoder
        self._large = large  # Keeps a temporary index alive.
        self._scanner = Scanner(large.database, threads=1)

    def _gather(self, sequences: list[str]) -> list[tuple[str, Members]]:
        families = []
        for sequence, ranking in zip(sequences, rank_close(sequences, self._scanner, SEEDED, 1), strict=True):
            relatives = sure_regions(ranking, attrgetter("evidence"))
            stretches = (stretch_of(relatives[k], ranking.database) for k in to_embed(sequence, relatives))
            families.append((sequence, [(protein.sequence, path) for protein, path in stretches]))
        return families

    def encode(self, sequences: Iterable[str], threads: int) -> Iterator[Embedding]:
        batches = ordered_map(self._gather, in_batches(sequences, len, SEED_BATCH), threads)
        return embed_averaged(self._encoder, chain.from_iterable(batches), threads)
