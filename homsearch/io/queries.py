"""What a search starts from: single proteins, or a set of homologs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from homsearch.io.alignments import columns_of
from homsearch.io.formats import read_batches
from homsearch.io.names import distinct_names
from homsearch.io.records import Batch, Protein
from homsearch.io.sequences import inspected, usable
from homsearch.io.sources import Sources, as_list, batches_of
from homsearch.io.text import Source
from homsearch.io.typed import typed_query
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HomologSet:
    """The first member is the query that coordinates refer to.

    `paths`, from an alignment, has the 0-based (first member, member) positions that share a column.
    `averaged` numbers the members to embed, from 0 for the one after the first. Else the search chooses.
    """

    members: list[Protein]
    paths: Sequence[np.ndarray | None] | None = None
    averaged: list[int] | None = None


def _aligned_set(members: list[Protein], columns: list[np.ndarray]) -> HomologSet:
    paths = [np.stack([columns[0], row], 1) for row in columns]
    return HomologSet(members, [path[path.min(1) >= 0] for path in paths])


def _queries(batch: Batch, as_set: bool | None) -> list[Protein] | list[HomologSet]:
    checked = inspected(batch)
    found = list(usable(checked))
    proteins = [protein for protein, _ in found]
    if as_set is False:
        return proteins
    if checked.aligned and (columns := columns_of([text for _, text in found])):
        return [_aligned_set(proteins, columns)]
    if as_set:
        return [HomologSet(proteins)]
    if batch.aligned:
        raise InputError(f"the rows of {batch.name} differ in length; mend the alignment, or pass --as-set")
    return proteins


def read_set(source: Source) -> HomologSet:
    """Read an alignment, or unaligned homologs."""
    first, *others = (query for batch in read_batches(source) for query in _queries(batch, as_set=True))
    if others:
        raise InputError(f"{source} holds {len(others) + 1} alignments; give each a file of its own")
    assert isinstance(first, HomologSet)
    return first


def read_queries(sources: Sources, *, as_set: bool | None = None) -> list[Protein | HomologSet]:
    """Read files, Python objects or typed sequences. An alignment is one query unless `as_set` is False.

    The second query called `x` becomes `x#2`, as targets do.
    """
    queries: list[Protein | HomologSet] = []
    averaged: dict[str, None] = {}
    for batch in batches_of([typed_query(source) for source in as_list(sources)]):
        records = iter(batch.records)
        if (first := next(records, None)) is None:  # A pipeline that splits its input may leave such a part.
            log.warning("%s is empty, so it adds no queries", batch.name)
            continue
        queries += _queries(replace(batch, records=chain([first], records)), as_set)
        if isinstance(queries[-1], HomologSet) and as_set is None:
            averaged[batch.name] = None
    for name in averaged:
        log.info("%s is an alignment: searching with its average (--each takes its rows singly)", name)
    names = distinct_names([first_of(query).id for query in queries])
    return list(map(_renamed, queries, names, strict=True))


def _renamed(query: Protein | HomologSet, name: str) -> Protein | HomologSet:
    if isinstance(query, Protein):
        return replace(query, id=name)
    return replace(query, members=[replace(query.members[0], id=name), *query.members[1:]])


def first_of(query: Protein | HomologSet) -> Protein:
    return query.members[0] if isinstance(query, HomologSet) else query
