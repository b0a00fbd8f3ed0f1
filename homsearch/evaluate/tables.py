"""Reading other programs' hit tables."""

import re
from collections import defaultdict
from collections.abc import Container

import numpy as np

from homsearch.errors import InputError
from homsearch.evaluate.measures import Ranked
from homsearch.sequences import Source, open_text

BLAST_EVALUE = 10  # Counted from 0.


def read_hit_table(source: Source, names: Container[str]) -> dict[str, Ranked]:
    """Read rows that start with a query and a target, each query's best first.

    E-values come from a column headed `evalue`, else from BLAST's eleventh. Of PSI-BLAST's
    `-outfmt 7`, only each query's last round counts.
    """
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    column, new_round = BLAST_EVALUE, False
    with open_text(source) as file:
        for number, line in enumerate(file, 1):
            new_round |= line.startswith("# Iteration:")
            cells = [cell.strip(' "') for cell in re.split(_separator(line), line.strip())]
            if not rows and "evalue" in (headings := [cell.lower().replace("-", "") for cell in cells]):
                column = headings.index("evalue")
            if len(cells) < 2 or cells[0] not in names or cells[1] not in names:
                continue
            if new_round:
                rows[cells[0]], new_round = {}, False
            try:
                rows[cells[0]].setdefault(
                    cells[1], float(cells[column].replace(",", ".")) if column < len(cells) else np.nan
                )
            except ValueError:
                raise InputError(f"line {number} of {source} has {cells[column]!r} for an E-value") from None
    if not rows:
        raise InputError(f"no row of {source} starts with two identifiers of the database")
    return {query: Ranked(list(targets), np.array(list(targets.values()))) for query, targets in rows.items()}


def _separator(line: str) -> str:
    return next((mark for mark in "\t;," if mark in line), r"\s+")
