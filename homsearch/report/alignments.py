"""A query and its hits as a multiple alignment: A3M, aligned FASTA or Stockholm."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from homsearch.engine.hits import Hit, Result
from homsearch.io.names import distinct_names
from homsearch.io.sequences import Protein
from homsearch.report.provenance import Provenance, program
from homsearch.report.text import alignment_of, described, title

_INSERTION = re.compile("[a-z]+")
_GAP = ord("-")


def _a3m_row(hit: Hit) -> str:
    """A column for each query residue, and insertions in lower case."""
    pairs = zip(*alignment_of(hit).aligned, strict=True)
    region = "".join(target.lower() if query == "-" else target for query, target in pairs)
    return "-" * (hit.qstart - 1) + region + "-" * (len(hit.query.sequence) - hit.qend)


def _a3m_rows(result: Result) -> list[Protein]:
    regions = (
        Protein(f"{hit.target.id}/{hit.tstart}-{hit.tend}", _a3m_row(hit), described(hit.target))
        for hit in result.hits
    )
    return [result.query, *regions]


def without_redundant(result: Result, max_identity: float) -> Result:
    """Leave out each hit of which over `max_identity` percent repeats the query or a better hit that stays.

    The percentage is of the hit's residues in the query's columns, so a fragment cannot displace a whole
    protein.
    """
    rows = np.array([list(_INSERTION.sub("", row.sequence).encode()) for row in _a3m_rows(result)], np.uint8)
    kept = [0]
    for number, row in enumerate(rows[1:], 1):
        residues = row != _GAP
        same = np.count_nonzero((rows[kept] == row) & residues, axis=1)
        if 100 * same.max() <= max_identity * residues.sum():
            kept.append(number)
    return replace(result, hits=[result.hits[number - 1] for number in kept[1:]])


def _padded(rows: list[Protein], filler: str) -> list[Protein]:
    """A3M rows at one length: where any row has an insertion, the others get `filler`."""
    columns = [re.findall("[A-Z-][a-z]*", row.sequence) for row in rows]
    widths = [max(map(len, column)) for column in zip(*columns, strict=True)]
    return [
        replace(row, sequence="".join(c.ljust(width, filler) for c, width in zip(cells, widths, strict=True)))
        for row, cells in zip(rows, columns, strict=True)
    ]


def a3m(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield from (f">{title(row)}\n{row.sequence}\n" for row in _a3m_rows(result))


def aligned_fasta(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield from (f">{title(row)}\n{row.sequence.upper()}\n" for row in _padded(_a3m_rows(result), "-"))


def stockholm(results: Iterable[Result], provenance: Provenance) -> Iterator[str]:
    """An alignment for each query. Its RF line marks the query's columns, for `hmmbuild --hand`."""
    for result in results:
        rows = _padded(_a3m_rows(result), ".")
        # Readers would take a leading # or // for markup, and join two rows of one name.
        names = distinct_names([re.sub("^(?=#|//)", "_", row.id) for row in rows])
        width = max(map(len, [*names, "#=GC RF"]))
        named = list(zip(names, rows, strict=True))
        lines = [
            "# STOCKHOLM 1.0",
            f"#=GF ID {names[0]}",
            f"#=GF AU {program()}",
            *(f"#=GF CC {key}: {value}" for key, value in provenance.items() if key != "Program"),
            *(f"#=GS {name:{width}} DE {row.description}" for name, row in named if row.description),
            "",
            *(f"{name:{width}} {row.sequence}" for name, row in named),
            f"{'#=GC RF':{width}} {re.sub('[A-Z]', 'x', rows[0].sequence)}",
            "//\n",
        ]
        yield "\n".join(lines)
