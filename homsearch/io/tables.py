"""Reading tables, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from homsearch.io.text import Source, name_of, open_text, visible
from homsearch.runtime.errors import InputError

MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")  # In lower case.
Rows = list[dict[str, Any]]  # A table that the program makes.
_QUOTED = re.compile('"[^"]*"')
_SAMPLE = 100  # Lines that decide the delimiter and the columns.
# The headings that a column of identifiers may have.
IDENTIFIER = "(protein|seq|sequence|gene)?(id|identifier)|entry|accession|protein"


class Row(NamedTuple):
    number: int
    line: str
    cells: list[str]
    delimiter: str

    @property
    def is_comment(self) -> bool:
        return self.line.startswith("#")

    def column(self, pattern: str) -> int | None:
        """The first cell that matches as a heading. Case, spaces and punctuation do not count."""
        headings = (re.sub(r"[\W_]", "", cell.lower()) for cell in self.cells)
        return next((k for k, heading in enumerate(headings) if re.fullmatch(pattern, heading)), None)

    def place(self, name: str) -> str:
        return f"line {self.number} of {name} ({self.line.strip()[:60]!r})"


def _delimiters(lines: list[str]) -> list[str]:
    """Tab, semicolon and comma, with the one that most lines have first. The others may be part of a cell."""
    bare = [_QUOTED.sub("", line).strip() for line in lines if not line.startswith("#")]
    return sorted("\t;,", key=lambda mark: -sum(mark in line for line in bare))


def _split(lines: Iterable[str], name: str) -> Iterator[Row]:
    """Split each line that is not blank into cells. Where there is no delimiter, spaces separate them."""
    lines = iter(lines)
    sample = list(islice(lines, _SAMPLE))
    delimiters = _delimiters(sample)
    numbered = enumerate(chain(sample, lines), 1)
    for number, line in numbered:
        line = visible(line).strip(" \r\n")
        if not line.strip(' \t,;"') or (number == 1 and line.startswith("sep=")):
            continue
        bare = _QUOTED.sub("", line) if '"' in line else line
        delimiter = next((mark for mark in delimiters if mark in bare), delimiters[0] if '"' in bare else " ")
        if '"' not in line or line.startswith("#"):
            cells = line.split() if delimiter == " " else line.split(delimiter)
        else:
            # A quoted cell can go on over the next lines. Strict mode keeps a stray quote from doing so.
            more = chain([line + "\n"], (text for _, text in numbered))
            try:
                cells = next(csv.reader(more, delimiter=delimiter, skipinitialspace=True, strict='"' in bare))
            except csv.Error as error:
                raise InputError(
                    f"line {number} of {name} has an unmatched quotation mark ({error})"
                ) from None
        yield Row(number, line, [cell.strip() for cell in cells], delimiter)


def _without_row_numbers(rows: Iterator[Row]) -> Iterator[Row]:
    """pandas and R write row numbers first, under an empty heading. A sheet may have an empty margin."""
    sample = list(islice(rows, _SAMPLE))
    firsts = [row.cells[0] for row in sample if not row.is_comment and any(row.cells[1:])]
    numbered = firsts[:1] == [""] and firsts[1:2] in ([""], ["0"], ["1"])
    if numbered and all(not first or first.isdigit() for first in firsts):
        return (row._replace(cells=row.cells[1:] or row.cells) for row in chain(sample, rows))
    return chain(sample, rows)


def split_rows(lines: Iterable[str], name: str) -> Iterator[Row]:
    return _without_row_numbers(_split(lines, name))


def by_headings(rows: Iterator[Row], columns: Sequence[str]) -> Iterator[Row]:
    """If a header row has all of `columns`, bring those to the front, in that order."""
    sample = list(islice(rows, _SAMPLE))
    order: list[int] = []
    for row in sample:
        found = [k for pattern in columns if (k := row.column(pattern)) is not None]
        if len(set(found)) == len(columns) and not row.line.startswith("# "):
            order = found
            break
    for row in chain(sample, rows):
        if order != list(range(len(order))) and len(row.cells) > 1:
            cells = dict(enumerate(row.cells))
            front = [cells.pop(k, "") for k in order]
            row = row._replace(cells=[*front, *cells.values()])
        yield row


def _rows(source: Source, columns: Sequence[str]) -> Iterator[Row]:
    with open_text(source) as file:
        yield from by_headings(split_rows(file, name_of(source)), columns)


def read_rows(source: Source, columns: Sequence[str] = ()) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place, for messages, and its cells. Blank lines and `#` comments are skipped.

    `columns` are patterns for the headings of the first cells, which a header row may have in any order.
    """
    name = name_of(source)
    return ((row.place(name), row.cells) for row in _rows(source, columns) if not row.is_comment)


def whole_number(cell: str) -> int | None:
    """Data frames write 12 as 12.0. But 1.200 may mean 1,200, so it is no number."""
    return int(found[1]) if (found := re.fullmatch(r"(\d+)(\.00?)?", cell)) else None
