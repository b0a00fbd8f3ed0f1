"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from homsearch.io.sequences import Protein


@dataclass(frozen=True)
class Alignment:
    """Two sequences along a path of matched positions. Coordinates are 1-based and inclusive."""

    query: Protein
    target: Protein
    path: np.ndarray

    @property
    def qstart(self) -> int:
        return int(self.path[0, 0]) + 1

    @property
    def qend(self) -> int:
        return int(self.path[-1, 0]) + 1

    @property
    def tstart(self) -> int:
        return int(self.path[0, 1]) + 1

    @property
    def tend(self) -> int:
        return int(self.path[-1, 1]) + 1

    @property
    def length(self) -> int:
        """Alignment columns, gaps included."""
        return self.qend - self.qstart + self.tend - self.tstart + 2 - len(self.path)

    @cached_property
    def identities(self) -> int:
        query, target = (np.frombuffer(p.sequence.encode(), np.uint8) for p in (self.query, self.target))
        return int(np.count_nonzero(query[self.path[:, 0]] == target[self.path[:, 1]]))

    @property
    def identity(self) -> float:
        """Percent of the alignment's columns, as in BLAST."""
        return 100 * self.identities / self.length

    @property
    def qcov(self) -> float:
        """The share of the query that the region spans."""
        return (self.qend - self.qstart + 1) / len(self.query.sequence)

    @property
    def tcov(self) -> float:
        return (self.tend - self.tstart + 1) / len(self.target.sequence)

    @cached_property
    def operations(self) -> str:
        """A letter for each column: M for a pair, I for a query residue alone, D for a target one."""
        skips = (np.diff(self.path, axis=0) - 1).tolist()
        return "M" + "".join("I" * query + "D" * target + "M" for query, target in skips)

    @property
    def mismatches(self) -> int:
        return len(self.path) - self.identities

    @property
    def gap_openings(self) -> int:
        return int(np.count_nonzero(np.diff(self.path, axis=0) > 1))

    @property
    def cigar(self) -> str:
        return "".join(f"{len(list(run))}{operation}" for operation, run in groupby(self.operations))

    @property
    def aligned(self) -> tuple[str, str]:
        """The query's and the target's region, with `-` for gaps."""
        query, target = (
            iter(self.query.sequence[self.qstart - 1 :]),
            iter(self.target.sequence[self.tstart - 1 :]),
        )
        return (
            "".join("-" if operation == "D" else next(query) for operation in self.operations),
            "".join("-" if operation == "I" else next(target) for operation in self.operations),
        )


def _if_aligned(name: str) -> Any:
    return property(lambda hit: hit.alignment and getattr(hit.alignment, name))


@dataclass(frozen=True)
class Hit:
    """One aligned region of a query and a target. Disordered regions have None for all that needs a path.

    A pair's first hit has the figures of the pair as a whole. Its further regions have their own.
    """

    query: Protein
    target: Protein
    score: float  # Minus the natural logarithm of the p-value.
    evalue: float
    qvalue: float
    distance: float | None  # None if the target was not embedded.
    number: int  # The target's place in the index, from 0.
    path: np.ndarray | None = field(compare=False)  # Matched (query, target) positions, from 0.

    @cached_property
    def alignment(self) -> Alignment | None:
        return None if self.path is None else Alignment(self.query, self.target, self.path)

    qstart, qend, tstart, tend = map(_if_aligned, ("qstart", "qend", "tstart", "tend"))
    length, identities, identity = map(_if_aligned, ("length", "identities", "identity"))
    qcov, tcov, cigar, aligned = map(_if_aligned, ("qcov", "tcov", "cigar", "aligned"))

    def __repr__(self) -> str:
        region = f", {self.qstart}-{self.qend}, {self.identity:.0f}% identical" if self.alignment else ""
        return f"<Hit {self.query.id} to {self.target.id}: E={self.evalue:.2g}, q={self.qvalue:.2g}{region}>"


def first_rows(hits: Iterable[Hit]) -> dict[int, int]:
    """For each target's number, the place of its first hit, which has the figures of the pair."""
    places: dict[int, int] = {}
    for place, hit in enumerate(hits):
        places.setdefault(hit.number, place)
    return places


@dataclass(frozen=True)
class Result:
    """A query's hits, best first. `omitted` counts the significant targets that `max_hits` cut."""

    query: Protein
    hits: list[Hit]
    omitted: int = 0
    placed: bool = True  # False if ProtEmbed's search program finds nothing, so the query has no vector.

    def __repr__(self) -> str:
        best = f", best {self.hits[0].target.id} at E={self.hits[0].evalue:.2g}" if self.hits else ""
        return f"<Result for {self.query.id}: {len(self.hits):,} hit(s){best}>"
