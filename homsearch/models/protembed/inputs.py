"""The tables that a user gives ProtEmbed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from homsearch.io.hit_tables import read_hits
from homsearch.io.sequences import Source
from homsearch.io.tables import read_rows
from homsearch.models.protembed.search_program import LINK, links_of
from homsearch.runtime.errors import InputError


def read_links(source: Source, numbers: Mapping[str, int], lengths: Sequence[int]) -> list[np.ndarray]:
    """Each protein's hits, from an all-against-all table with BLAST's twelve columns."""
    links = [np.empty(0, LINK)] * len(lengths)
    for query, rows in read_hits(source, numbers).items():
        try:
            found = links_of(rows, numbers.__getitem__)
        except ValueError:
            raise InputError(
                f"{source} has a row of {query} without BLAST's 12 usual columns and whole coordinates"
            ) from None
        spans = np.c_[found["span"], found["target_span"]]
        sizes = [lengths[k] for k in found["target"]]
        fits = (spans >= 0).all() and (spans[:, 1::2] > spans[:, ::2]).all() and (found["evalue"] >= 0).all()
        if not fits or (spans[:, 1] > lengths[numbers[query]]).any() or (spans[:, 3] > sizes).any():
            raise InputError(
                f"a hit of {query} in {source} does not fit the sequences; was it made from these?"
            )
        links[numbers[query]] = found
    return links


def read_structure_pairs(source: Source, numbers: Mapping[str, int], cutoff: float) -> np.ndarray:
    """The pairs of proteins whose score, in the third column, passes `cutoff`."""
    pairs = []
    for place, cells in read_rows(source):
        try:
            score = float(cells[2].replace(",", "."))
        except IndexError, ValueError:
            score = math.nan
        if math.isnan(score) and any(cell in numbers for cell in cells):
            raise InputError(f"{place} should give, in this order: two identifiers and a score")
        if score > cutoff and cells[0] in numbers and cells[1] in numbers:
            pairs.append((numbers[cells[0]], numbers[cells[1]]))
    if not pairs:
        raise InputError(f"no row of {source} has two identifiers of the database and a score above {cutoff}")
    return np.array(pairs)
