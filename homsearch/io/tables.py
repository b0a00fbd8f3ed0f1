"""Reading tables, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from homsearch.io.text import Source, name_of, open_text
from homsearch.runtime.errors import InputError

MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")  # In lower case.
Rows = list[dict[str, Any]]  # A table that the program makes.
_QUOTED = re.compile('"[^"]*"')
_SAMPLE = 100  # Lines that decide the delimiter.


class Row(NamedTuple):
    number: int
    line: str
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.line.startswith("#")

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
        line = line.strip(" \r\n\ufeff\0\x1a")
        if not line.strip(' \t\xa0,;"') or (number == 1 and line.startswith("sep=")):
            continue
        bare = _QUOTED.sub("", line) if '"' in line else line
        delimiter = next((mark for mark in delimiters if mark in bare), " ")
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
        yield Row(number, line, [cell.strip() for cell in cells])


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


def _rows(source: Source) -> Iterator[Row]:
    with open_text(source) as file:
        yield from split_rows(file, name_of(source))


def read_rows(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place, for messages, and its cells. Blank lines and `#` comments are skipped."""
    name = name_of(source)
    return ((row.place(name), row.cells) for row in _rows(source) if not row.is_comment)


def whole_number(cell: str) -> int | None:
    """Data frames write 12 as 12.0. But 1.200 may mean 1,200, so it is no number."""
    return int(found[1]) if (found := re.fullmatch(r"(\d+)(\.00?)?", cell)) else None


def hit_rows(source: Source, names: Container[str]) -> tuple[list[str], dict[str, list[list[str]]]]:
    """The header row, if any, and each query's rows that start with two of `names`.

    Of PSI-BLAST's `-outfmt 7`, only each query's last round counts.
    """
    header: list[str] = []
    rows: dict[str, list[list[str]]] = {}
    new_round = False
    for _, line, cells in _rows(source):
        new_round |= line.startswith("# Iteration:")
        if len(cells) < 2 or line.startswith("# "):
            continue
        if cells[0] in names and cells[1] in names:
            if new_round:
                rows[cells[0]] = []
                new_round = False
            rows.setdefault(cells[0], []).append(cells)
        elif not rows and not any(cell in names for cell in cells[:2]):
            header = cells
    if not rows:
        raise InputError(f"no row of {source} starts with two identifiers of the database")
    return header, rows
