"""Reading small tables, as spreadsheets and scripts save them."""

import csv
from collections.abc import Iterator

from homsearch.errors import InputError
from homsearch.sequences import Source, open_text


def read_rows(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place, for messages, and its cells. Blank lines and `#` comments are skipped.

    The first row decides whether tabs, commas, semicolons or spaces part the cells.
    """
    delimiter = None
    with open_text(source) as file:
        for number, line in enumerate(file, 1):
            if not line.strip(" \t\r\n,;") or line.startswith("#"):
                continue
            delimiter = delimiter or next((mark for mark in "\t,;" if mark in line.strip()), " ")
            try:
                cells = next(csv.reader([line.strip(" \r\n")], delimiter=delimiter, skipinitialspace=True))
            except csv.Error as error:
                raise InputError(f"line {number} of {source} is not a table's row: {error}") from None
            yield f"line {number} of {source}", [cell.strip() for cell in cells]
