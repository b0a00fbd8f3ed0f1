"""Reading other programs' hit tables."""

from collections.abc import Container

import numpy as np

from homsearch.evaluate.measures import Ranked
from homsearch.io.sequences import Source
from homsearch.io.tables import hit_rows
from homsearch.runtime.errors import InputError

BLAST_EVALUE = 10  # Counted from 0.


def read_hit_table(source: Source, names: Container[str]) -> dict[str, Ranked]:
    """Read rows that start with a query and a target, each query's best first.

    E-values come from a column headed `evalue`, else from BLAST's eleventh.
    """
    header, queries = hit_rows(source, names)
    headings = [cell.lower().replace("-", "") for cell in header]
    column, hits = headings.index("evalue") if "evalue" in headings else BLAST_EVALUE, {}
    for query, rows in queries.items():
        targets: dict[str, float] = {}
        for cells in rows:
            try:
                evalue = float(cells[column].replace(",", ".")) if column < len(cells) else np.nan
            except ValueError:
                raise InputError(
                    f"a row of {query} in {source} has {cells[column]!r} for an E-value"
                ) from None
            targets.setdefault(cells[1], evalue)
        hits[query] = Ranked(list(targets), np.array(list(targets.values())))
    return hits
