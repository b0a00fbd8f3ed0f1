"""Tables as text, in which a user's text stays text."""

import json
from collections.abc import Iterable
from itertools import chain
from numbers import Integral, Real

from homsearch.io.tables import Rows
from homsearch.report.destination import Destination


def line(cells: Iterable[str], separator: str) -> str:
    def quoted(cell: str) -> str:
        # A quote inside a TSV cell is harmless, but a leading one would swallow the following cells.
        needed = cell.startswith('"') if separator == "\t" else '"' in cell or separator in cell
        return '"' + cell.replace('"', '""') + '"' if needed else cell

    return separator.join(map(quoted, cells)) + "\n"


def cell(value: object, style: str = "") -> str:
    if isinstance(value, str):
        text = " ".join(value.split())
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text  # Or a spreadsheet would run it.
    return "NA" if value is None else format(value, style)


def _is_fraction(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral)


def _shown(value: object) -> str:
    return cell(value, ".4g" if _is_fraction(value) else "")


def write_table(rows: Rows, destination: Destination, *, header: bool = True) -> None:
    """TSV, unless the destination's name asks for CSV or JSON lines."""
    if destination.suffix in (".json", ".jsonl"):
        destination.write(
            json.dumps(row, ensure_ascii=False, default=lambda x: x.item()) + "\n" for row in rows
        )
    else:
        separator = "," if destination.suffix == ".csv" else "\t"
        lines = chain(rows[:1] if header else [], (row.values() for row in rows))
        destination.write(line(map(_shown, values), separator) for values in lines)
