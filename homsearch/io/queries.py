"""What a search starts from: single proteins, or a set of homologs."""

import logging
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.io.names import distinct_names
from homsearch.io.sequences import (
    Protein,
    Skipped,
    Source,
    Sources,
    as_list,
    as_proteins,
    make_protein,
    read_records,
    record_groups,
)
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_TYPED = re.compile(r"[A-Z\s\d*\-]{3,}|[A-Za-z\s\d*\-]{30,}")  # Short lower-case words are mistyped paths.


@dataclass(frozen=True)
class HomologSet:
    """The first member is the query that coordinates refer to.

    `paths`, from an alignment, has the 0-based (first member, member) positions that share a column.
    """

    members: list[Protein]
    paths: list[np.ndarray] | None = None


def _columns(rows: list[str]) -> list[np.ndarray] | None:
    """For each row, the residue in each column or -1; None if the rows are not aligned."""
    rows = [re.sub(r"[\s\d]", "", row).rstrip("*") for row in rows]
    letters = [np.frombuffer(row.encode("ascii", "replace"), np.uint8) for row in rows]
    residues = [(row != ord("-")) & (row != ord(".")) for row in letters]
    # In A3M, lower case marks insertions that take no column.
    for kept in ([row > 0 for row in letters], [(row < ord("a")) & (row != ord(".")) for row in letters]):
        if len({int(mask.sum()) for mask in kept}) == 1 and (kept[0] & residues[0]).any():
            return [np.where(r, r.cumsum() - 1, -1)[mask] for r, mask in zip(residues, kept, strict=True)]
    return None


def _is_annotation(header: str) -> bool:
    """HH-suite keeps secondary structure and consensus rows among the members."""
    return bool(re.match(r"(ss_(dssp|pred|conf)|sa_dssp|aa_\S*|\S*_consensus)(\s|$)", header))


def _read(source: Source, records: list[tuple[str, str]], as_set: bool | None) -> HomologSet | list[Protein]:
    declared = any(
        suffix in (".a3m", ".a2m", ".sto", ".sth", ".stockholm") for suffix in Path(source).suffixes
    )
    gapped = len(records) > 1 and any("-" in text for _, text in records)
    if as_set is False or not (as_set or declared or gapped):
        return list(as_proteins(records, source))
    rows = [
        (h, text)
        for h, text in records
        if not _is_annotation(h) and not isinstance(make_protein(h, text), Skipped)
    ]
    columns = _columns([text for _, text in rows]) if rows and (declared or gapped) else None
    if columns is None and not as_set:
        if declared and rows:
            raise InputError(f"the rows of {source} differ in length; mend the alignment, or pass --as-set")
        return list(as_proteins(records, source))
    members = list(as_proteins((record for record in records if not _is_annotation(record[0])), source))
    if columns is None or len(columns) != len(members):
        return HomologSet(members)
    paths = [np.stack([columns[0], row], 1) for row in columns]
    return HomologSet(members, [path[path.min(1) >= 0] for path in paths])


def read_set(source: Source) -> HomologSet:
    """Read an alignment (A3M, Stockholm or aligned FASTA) or unaligned homologs."""
    found = _read(source, list(read_records(source)), as_set=True)
    assert isinstance(found, HomologSet)
    return found


def read_queries(sources: Sources, *, as_set: bool | None = None) -> list[Protein | HomologSet]:
    """Read files, `Protein`s or typed sequences. An alignment is one query unless `as_set` is False.

    The second query called `x` becomes `x#2`, as targets do.
    """
    queries: list[Protein | HomologSet] = []
    for source, records in record_groups([_typed(source) for source in as_list(sources)]):
        found = _read(source, list(records), as_set)
        if isinstance(found, HomologSet) and as_set is None:
            log.info("%s is an alignment: searching with its average (--each takes its rows singly)", source)
        queries += [found] if isinstance(found, HomologSet) else found
    return list(map(_renamed, queries, distinct_names([first_of(query).id for query in queries])))


def _renamed(query: Protein | HomologSet, name: str) -> Protein | HomologSet:
    if isinstance(query, Protein):
        return replace(query, id=name)
    return replace(query, members=[replace(query.members[0], id=name), *query.members[1:]])


def first_of(query: Protein | HomologSet) -> Protein:
    return query.members[0] if isinstance(query, HomologSet) else query


def _typed(source: Any) -> Any:
    if not isinstance(source, str) or not _TYPED.fullmatch(source) or os.path.exists(source):
        return source
    if len(source) < 30:
        log.info("there is no file %s, so it is read as a sequence", source)
    return Protein("query", source)
