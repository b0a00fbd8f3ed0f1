"""Other programs' hit tables, as rankings."""

from collections.abc import Container

import numpy as np

from homsearch.evaluate.measures import Ranked
from homsearch.io.hit_tables import read_hits
from homsearch.io.sequences import Source


def read_hit_table(source: Source, names: Container[str]) -> dict[str, Ranked]:
    """Each query's rows are taken to come best first, so a target counts where it is first named."""
    rankings = {}
    for query, rows in read_hits(source, names).items():
        evalues: dict[str, float] = {}
        for row in rows:
            evalues.setdefault(row.target, row.evalue)
        rankings[query] = Ranked(list(evalues), np.array(list(evalues.values())))
    return rankings
