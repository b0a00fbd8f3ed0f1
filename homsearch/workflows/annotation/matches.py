"""A hit, reduced to what naming needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from homsearch.engine.hits import Hit
from homsearch.io.headers import parse_header
from homsearch.io.products import gene_symbol, tidied
from homsearch.report.tiling import tile

Kind = Literal["protein", "family", "domain"]  # What a database's targets are.
NAMING_COLUMNS = ("product", "gene")  # Of an index's annotations. They count before the header's names.


@dataclass(frozen=True)
class Match:
    """`name` is empty if the target's says nothing. `start` and `end` are 1-based, in the query."""

    database: str
    kind: Kind
    target: str
    accession: str
    name: str
    gene: str
    group: str
    is_reviewed: bool
    is_fragment: bool
    score: float
    evalue: float  # In all the run's databases together.
    identity: float
    start: int
    end: int
    qcov: float
    tcov: float
    annotations: dict[str, str] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, hit: Hit, database: str, kind: Kind, databases: int) -> Match:
        header = parse_header(hit.target)
        annotations = {name: cell for name, cell in hit.target.annotations.items() if cell}
        product, gene = map(annotations.get, NAMING_COLUMNS)
        header = replace(header, name=product or header.name, gene=gene or header.gene)
        if kind == "protein":
            name = tidied(header.name)
        else:
            name = (
                header.name if tidied(header.name) else header.group * header.is_classified or hit.target.id
            )
        return cls(
            database, kind, hit.target.id, header.accession, name, gene_symbol(header.gene), header.group,
            header.is_reviewed, header.is_fragment, hit.score, hit.evalue * databases, hit.identity,
            hit.qstart, hit.qend, hit.qcov, hit.tcov, annotations,
        )  # fmt: skip

    @property
    def span(self) -> int:
        return self.end - self.start + 1

    def overlap(self, other: Match) -> int:
        return max(0, min(self.end, other.end) - max(self.start, other.start) + 1)


def strongest_first(match: Match) -> tuple[float, float]:
    """A sorting key. E-values of close homologs underflow to 0, where scores still differ."""
    return match.evalue, -match.score


def without_overlaps(matches: Iterable[Match]) -> list[Match]:
    """The strongest match for each part of the query, in the sequence's order."""
    tiles = tile((match, match.start, match.end) for match in sorted(matches, key=strongest_first))
    return [replace(match, start=start, end=end) for match, start, end in tiles]


def run_qvalues(evalues: Sequence[float], proteins: int) -> list[float]:
    """Benjamini and Hochberg's q-values for the calls of a run that searched so many proteins.

    Each protein brings E chance calls with an E-value up to E.
    """
    order = np.argsort(evalues)
    rates = np.asarray(evalues, float)[order] * proteins / np.arange(1, len(order) + 1)
    qvalues = np.empty(len(order))
    qvalues[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return np.minimum(qvalues, 1).tolist()
