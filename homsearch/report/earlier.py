"""Telling an earlier output from a user's own sequences, so that a command can be run again."""

import re
from collections.abc import Iterator
from itertools import batched, islice
from pathlib import Path

import numpy as np

from homsearch.index.reader import Index
from homsearch.index.shard import record_hash
from homsearch.io.sequences import Protein
from homsearch.io.text import open_text

_TARGET = re.compile(r">(\S+).*\n([A-Z]+)\n")
_ALIGNED_QUERY = re.compile(r">\S+.*\n[A-Z-]+\n")
_ALIGNED_REGION = re.compile(r">\S+/\d+-\d+( .*)?\n[A-Za-z-]+\n")
_SET_MEMBER = re.compile(r">\S+ [^\s/]+/([^\s/]+)/\1\n[A-Z]+\n")
LONGEST_RUN = 10  # More neighbours than this are not hit in the order of the database by chance.


def _records(path: Path) -> Iterator[str]:
    """homsearch writes each record as two lines."""
    with open_text(path) as file:
        yield from map("".join, batched(file, 2, strict=False))


def is_homolog_sets(path: Path) -> bool:
    return all(map(_SET_MEMBER.fullmatch, _records(path)))


def is_alignment_of_hits(path: Path, *, may_be_empty: bool) -> bool:
    """An alignment without hits looks like any file of one protein, so `may_be_empty` must vouch for it."""
    query, *regions = _records(path)
    return bool(_ALIGNED_QUERY.fullmatch(query) and (regions or may_be_empty)) and all(
        map(_ALIGNED_REGION.fullmatch, regions)
    )


def is_stockholm_of_hits(path: Path) -> bool:
    with open_text(path) as file:
        return any(line.startswith("#=GF AU homsearch ") for line in islice(file, 3))


def could_be_targets(path: Path) -> bool:
    return all(map(_TARGET.fullmatch, _records(path)))


def is_list_of_targets(path: Path, index: Index | None, *, of_any_index: bool) -> bool:
    """Whether a file that `could_be_targets` is hits, and not a file of proteins that was indexed."""
    if index is None:
        return of_any_index
    records = filter(None, map(_TARGET.fullmatch, _records(path)))
    # The second protein called x is reported as x#2.
    hashes = [[record_hash(Protein(name, r[2])) for name in (r[1], r[1].rsplit("#")[0])] for r in records]
    stored = index.database.table("record_hashes")
    listed = np.array(hashes, stored.dtype)
    if len(listed) > min(LONGEST_RUN, max(len(stored) - 1, 1)):
        for start in np.flatnonzero(stored == listed[0, 0]):
            if np.array_equal(stored[start : start + len(listed)], listed[:, 0]):
                return False
    return of_any_index or bool(np.isin(listed, stored).any(1).all())
