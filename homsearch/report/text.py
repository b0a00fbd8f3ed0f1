"""The text formats. Each yields pieces of text as the results come."""

import json
from collections.abc import Iterable, Iterator
from functools import cache

from homsearch.align.blosum import blosum62
from homsearch.engine.hits import Alignment, Hit, Result
from homsearch.io.sequences import Protein
from homsearch.report.columns import COLUMNS, Columns
from homsearch.report.provenance import Provenance
from homsearch.report.tables import cell, line
from homsearch.runtime.errors import InputError

LINE = 60
NO_ALIGNMENT = "disordered regions have no alignment to show; choose another --format"


def rows(results: Iterable[Result], columns: Columns, separator: str = "\t") -> Iterator[str]:
    for result in results:
        yield "".join(
            line([cell(column.value(hit), column.style) for _, column in columns], separator)
            for hit in result.hits
        )


def headed_rows(results: Iterable[Result], columns: Columns, separator: str = "\t") -> Iterator[str]:
    # The header waits for the first result, so that an early error prints nothing.
    header = line((name for name, _ in columns), separator)
    for text in rows(results, columns, separator):
        yield header + text
        header = ""
    yield header


def json_lines(results: Iterable[Result], columns: Columns) -> Iterator[str]:
    for result in results:
        for hit in result.hits:
            yield (
                json.dumps({name: column.rounded(hit) for name, column in columns}, ensure_ascii=False) + "\n"
            )


def described(protein: Protein) -> str:
    """Its description, then its annotations as NCBI writes them: `[ec=1.1.1.1]`."""
    notes = (f"[{name}={cell}]" for name, cell in protein.annotations.items() if cell)
    return " ".join([protein.description, *notes]).strip()


def title(protein: Protein) -> str:
    return f"{protein.id} {described(protein)}".rstrip()


def table(results: Iterable[Result], columns: Columns) -> Iterator[str]:
    """Aligned columns for a person to read, under a line for each query."""
    for result in results:
        cells = [[name for name, _ in columns]]
        cells += ([column.text(hit) for _, column in columns] for hit in result.hits)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = (
            ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
            if result.hits
            else ["no hits"]
        )
        yield "\n  ".join([f"{title(result.query)} ({len(result.query.sequence)} residues)", *lines]) + "\n\n"


def alignment_of(hit: Hit) -> Alignment:
    if not hit.alignment:
        raise InputError(NO_ALIGNMENT)
    return hit.alignment


@cache
def _mark(a: str, b: str) -> str:
    if a == b:
        return a
    return "+" if "-" not in (a, b) and blosum62()[ord(a) - ord("A"), ord(b) - ord("A")] > 0 else " "


def alignment_block(hit: Hit) -> str:
    """BLAST's three lines, with `+` where BLOSUM62 is positive."""
    if not hit.alignment:
        return f"Query  {hit.query.sequence}\nSbjct  {hit.target.sequence}\n"
    sides = hit.aligned
    starts = [hit.qstart, hit.tstart]
    blocks = []
    for at in range(0, hit.length, LINE):
        parts = [side[at : at + LINE] for side in sides]
        lines = []
        for k, name in enumerate(("Query", "Sbjct")):
            end = starts[k] + len(parts[k].replace("-", ""))
            lines.append(f"{name}  {starts[k]:<6} {parts[k]}  {end - 1}")
            starts[k] = end
        blocks.append(f"{lines[0]}\n{' ' * 14}{''.join(map(_mark, *parts, strict=True))}\n{lines[1]}\n")
    return "\n".join(blocks)


def pairwise(results: Iterable[Result], provenance: Provenance) -> Iterator[str]:
    """As in BLAST's report, the search is described at the end."""
    for result in results:
        yield f"Query= {title(result.query)}\nLength={len(result.query.sequence)}\n\n"
        if not result.hits:
            yield "***** No hits found *****\n\n"
        for before, hit in zip([None, *result.hits], result.hits, strict=False):
            if before is None or before.number != hit.number:
                yield f">{title(hit.target)}\nLength={len(hit.target.sequence)}\n\n"
            bits, evalue, qvalue = (COLUMNS[name].text(hit) for name in ("bits", "evalue", "qvalue"))
            yield (
                f" Score = {bits} bits,  Expect = {evalue},  q-value = {qvalue}\n"
                f" Identities = {alignment_of(hit).identities}/{hit.length} ({hit.identity:.0f}%), "
                f"Gaps = {hit.length - len(alignment_of(hit).path)}/{hit.length}\n\n{alignment_block(hit)}\n"
            )
    yield "".join(f"{key}: {value}\n" for key, value in provenance.items())


def fasta(results: Iterable[Result]) -> Iterator[str]:
    """Each target once, whole."""
    seen = set()
    for hit in (hit for result in results for hit in result.hits):
        if hit.number not in seen:
            seen.add(hit.number)
            yield f">{title(hit.target)}\n{hit.target.sequence}\n"
