"""Reading search programs' tables of hits."""

import logging
import math
from collections.abc import Container, Iterable
from typing import NamedTuple

from homsearch.io.tables import Row, by_headings, split_rows
from homsearch.io.text import Source, name_of, open_text
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
BLAST_EVALUE = 10  # The column, counted from 0.


class HitRow(NamedTuple):
    target: str
    evalue: float  # NaN if the table has none.
    cells: list[str]


def _hit(row: Row, column: int, name: str) -> HitRow:
    try:
        evalue = float(row.cells[column].replace(",", ".")) if column < len(row.cells) else math.nan
    except ValueError:
        raise InputError(f"{row.place(name)} has {row.cells[column]!r} for an E-value") from None
    return HitRow(row.cells[1], evalue, row.cells)


def parse_hits(lines: Iterable[str], name: str, identifiers: Container[str]) -> dict[str, list[HitRow]]:
    """Each query's rows that start with two of `identifiers`, in their order. `name` is for messages.

    E-values come from a column headed `evalue`, else from BLAST's eleventh. Of PSI-BLAST's `-outfmt 7`,
    only each query's last round counts.
    """
    hits: dict[str, list[HitRow]] = {}
    column = BLAST_EVALUE
    unknown: Row | None = None
    new_round = False
    for row in by_headings(split_rows(lines, name), ("query|qseqid", "target|subject|sseqid")):
        new_round |= row.line.startswith("# Iteration:")
        if len(row.cells) < 2 or row.line.startswith("# "):
            continue
        query, target = row.cells[:2]
        if query in identifiers and target in identifiers:
            if new_round:
                hits[query] = []
                new_round = False
            hits.setdefault(query, []).append(_hit(row, column, name))
        elif query in identifiers or target in identifiers:
            unknown = unknown or row
        elif not hits:
            column = row.column("evalue") or column
    if hits and unknown:
        log.warning(
            "left out rows that name a protein which the database lacks, such as %s", unknown.place(name)
        )
    return hits


def read_hits(source: Source, identifiers: Container[str]) -> dict[str, list[HitRow]]:
    with open_text(source) as file:
        hits = parse_hits(file, name_of(source), identifiers)
    if not hits:
        raise InputError(f"no row of {source} starts with two identifiers of the database")
    return hits
