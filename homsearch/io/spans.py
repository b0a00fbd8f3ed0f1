"""Where the regions of proteins lie."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from homsearch.io.sequences import Protein, Source, first_few
from homsearch.io.tables import IDENTIFIER, read_rows, whole_number
from homsearch.runtime.errors import InputError

_COLUMNS = (f"{IDENTIFIER}|name", "start|begin|from", "end|stop|to")


class Span(NamedTuple):
    """A 0-based, half-open stretch of a protein."""

    start: int
    end: int

    def name(self, protein: str) -> str:
        return f"{protein}/{self.start + 1}-{self.end}"


def read_spans(source: Source) -> dict[str, list[Span]]:
    """Read the columns protein, start and end, which count from 1. Without a header, in that order."""
    if ".bed" in Path(source).suffixes:
        raise InputError(f"{source} is BED, which counts from 0; add 1 to each start and save it as .tsv")
    spans: dict[str, list[Span]] = {}
    for place, cells in read_rows(source, _COLUMNS):
        bounds = [number for cell in cells[1:3] if (number := whole_number(cell)) is not None]
        if not spans and not any(cell[:1].isdigit() for cell in cells[1:]):  # A title or a header.
            continue
        if len(bounds) < 2 or not 1 <= bounds[0] <= bounds[1]:
            raise InputError(
                f"{place} should give, in this order: a protein, a start (from 1), "
                "and an end that is no smaller"
            )
        if (span := Span(bounds[0] - 1, bounds[1])) not in spans.setdefault(cells[0], []):
            spans[cells[0]].append(span)
    if not spans:
        raise InputError(f"{source} lists no region; give the columns protein, start and end")
    return spans


def spans_of(protein: Protein, spans: dict[str, list[Span]]) -> list[Span]:
    """The protein's regions, checked against its length."""
    for span in (found := spans.get(protein.id, [])):
        if span.end > len(protein.sequence):
            raise InputError(
                f"the region {span.name(protein.id)} ends past the protein's {len(protein.sequence)} "
                "residues; is the table from another release of the sequences?"
            )
    return found


def check_named(spans: dict[str, list[Span]], present: set[str]) -> None:
    if missing := [name for name in spans if name not in present]:
        raise InputError(
            f"the regions name {len(missing)} protein(s) that the sequences lack: {first_few(missing)}; "
            "a name must be the first word of a header"
        )


def cut(protein: Protein, span: Span) -> Protein:
    return Protein(span.name(protein.id), protein.sequence[span.start : span.end], protein.description)


def listed_regions(proteins: Iterable[Protein], table: Source) -> Iterator[Protein]:
    """Cut out the regions that a coordinate table lists."""
    spans = read_spans(table)
    present = set()
    for protein in proteins:
        present.add(protein.id)
        yield from (cut(protein, span) for span in spans_of(protein, spans))
    check_named(spans, present)
