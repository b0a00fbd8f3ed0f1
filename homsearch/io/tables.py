"""Reading small tables, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Container, Iterator
from typing import Any

from homsearch.io.sequences import Source, open_text
from homsearch.runtime.errors import InputError

MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "none")  # In lower case.
Rows = list[dict[str, Any]]  # A table that the program makes.


def read_rows(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place, for messages, and its cells. Blank lines and `#` comments are skipped."""
    with open_text(source) as file:
        for number, line in enumerate(file, 1):
            if not line.strip(" \t\r\n,;") or line.startswith("#"):
                continue
            delimiter = next((mark for mark in "\t;," if mark in re.sub('".*?"', "", line)), " ")
            try:
                cells = next(csv.reader([line.strip(" \r\n")], delimiter=delimiter, skipinitialspace=True))
            except csv.Error as error:
                raise InputError(f"line {number} of {source} is not a table's row: {error}") from None
            yield f"line {number} of {source} ({line.strip()[:60]!r})", [cell.strip() for cell in cells]


def whole_number(cell: str) -> int | None:
    """Data frames write 12 as 12.0. But 1.200 may mean 1,200, so it is no number."""
    return int(found[1]) if (found := re.fullmatch(r"(\d+)(\.00?)?", cell)) else None


def hit_rows(source: Source, names: Container[str]) -> tuple[list[str], dict[str, list[list[str]]]]:
    """The header row, if any, and each query's rows that start with two of `names`.

    Of PSI-BLAST's `-outfmt 7`, only each query's last round counts.
    """
    header, rows, new_round = list[str](), dict[str, list[list[str]]](), False
    with open_text(source) as file:
        for line in file:
            new_round |= line.startswith("# Iteration:")
            separator = next((mark for mark in "\t;," if mark in line), r"\s+")
            cells = [cell.strip(' "') for cell in re.split(separator, line.strip())]
            if len(cells) < 2 or cells[0] not in names or cells[1] not in names:
                header = header if rows or line.startswith("# ") or len(cells) < 2 else cells
                continue
            if new_round:
                rows[cells[0]], new_round = [], False
            rows.setdefault(cells[0], []).append(cells)
    if not rows:
        raise InputError(f"no row of {source} starts with two identifiers of the database")
    return header, rows
