"""A user's table of further columns for some proteins."""

import logging
import re
from collections import Counter
from collections.abc import Container, Sequence

from homsearch.io.records import printable
from homsearch.io.tables import MISSING, Row, split_rows
from homsearch.io.text import Source, name_of, open_text
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _header_place(rows: Sequence[Row], key: int, names: Container[str], name: str) -> int:
    """Titles, and rows of other proteins, may come before the first known one. The header is the fullest."""
    first = next(place for place, row in enumerate(rows) if _cell(row, key) in names and len(row.cells) > 1)

    def fullness(place: int) -> tuple[int, bool]:
        """The identifiers' heading only breaks ties, as pandas leaves it empty."""
        row = rows[place]
        others = sum(bool(cell) for column, cell in enumerate(row.cells) if column != key)
        return others if row.delimiter == rows[first].delimiter else 0, bool(_cell(row, key))

    place = max(range(first), key=fullness, default=None)
    if place is None or not fullness(place)[0]:
        raise InputError(f"{name} needs a header row that names its columns")
    return place


def _headings(header: Row, key: int, name: str) -> dict[int, str]:
    """`Gene names (primary)` becomes `gene_names_primary`, which `--columns` can take."""
    words = ("_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in header.cells)
    headings = {column: word for column, word in enumerate(words) if word and column != key}
    if repeated := [word for word, count in Counter(headings.values()).items() if count > 1]:
        raise InputError(f"{name} has two columns called {repeated[0]}; rename one")
    return headings


def read_annotation_table(source: Source, names: Container[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The headings, and the cells of each of `names` that has a row. Several rows for one name are joined.

    The identifiers are in the column that has most of `names`.
    """
    name = name_of(source)
    with open_text(source) as file:
        rows = [row for row in split_rows(file, name) if not row.line.startswith(("# ", "##"))]
    known = Counter(
        column for row in rows if len(row.cells) > 1 for column, cell in enumerate(row.cells) if cell in names
    )
    if not known:
        raise InputError(f"no row of {name} has one of the proteins' identifiers and a further cell")
    key = max(sorted(known), key=known.__getitem__)
    place = _header_place(rows, key, names, name)
    headings = _headings(rows[place], key, name)
    values: dict[str, list[dict[str, None]]] = {}
    unknown = []
    for row in rows[place + 1 :]:
        if _cell(row, key) not in names:
            unknown += [] if row.is_comment or row.cells == rows[place].cells else [row]
            continue
        if any(cell and column != key and column not in headings for column, cell in enumerate(row.cells)):
            raise InputError(
                f"{row.place(name)} has a cell without a heading; name its column, or quote the cell"
            )
        own = values.setdefault(row.cells[key], [{} for _ in headings])
        for seen, column in zip(own, headings, strict=True):
            if (cell := printable(_cell(row, column))).lower() not in MISSING:
                seen[cell] = None
    if unknown:
        log.warning(
            "left out %d row(s) that name no protein, such as %s", len(unknown), unknown[0].place(name)
        )
    return list(headings.values()), {protein: list(map("; ".join, own)) for protein, own in values.items()}
