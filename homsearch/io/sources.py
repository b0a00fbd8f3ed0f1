"""What Python callers may give in place of a path."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from homsearch.io.flatfiles import sequence_of
from homsearch.io.formats import read_batches
from homsearch.io.records import Batch, Protein, one_word
from homsearch.io.text import Readable
from homsearch.runtime.errors import InputError

if TYPE_CHECKING:
    from Bio.SeqRecord import SeqRecord

type Sources = Readable | Protein | SeqRecord | Mapping[str, Any] | Iterable[Readable | Protein | SeqRecord]


# Biopython's and pandas's objects are known by their attributes, since importing either is slow.
def _is_record(item: Any) -> bool:
    return hasattr(item, "seq") and hasattr(item, "letter_annotations")


def _is_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) or hasattr(item, "readline")


def _named(name: object, value: Any) -> Protein:
    if _is_record(value):
        description = value.description.removeprefix(f"{value.id} ")
        unset = description in (value.id, "<unknown description>")
        return Protein(one_word(name), sequence_of(value), "" if unset else description)
    if isinstance(value, Protein):
        return Protein(one_word(name), value.sequence, value.description)
    if isinstance(value, str) or hasattr(value, "defined"):
        return Protein(one_word(name), str(value))
    if value is None or str(value) in ("nan", "<NA>"):
        return Protein(one_word(name), "")
    raise InputError(f"the sequence of {name!r} should be text, not {type(value).__name__}")


def _flattened(item: Any) -> Iterator[Any]:
    if isinstance(item, Protein) or _is_file(item):
        yield item
    elif hasattr(item, "items"):
        yield from (_named(name, value) for name, value in item.items())
    elif _is_record(item):
        yield _named("query" if item.id in (None, "<unknown id>") else item.id, item)
    elif hasattr(item, "defined"):  # A Biopython `Seq`.
        yield _named("query", item)
    elif isinstance(item, Iterable) and not isinstance(item, bytes):
        for part in item:
            yield from _flattened(part)
    else:
        raise InputError(
            f"cannot read proteins from {type(item).__name__}; give paths, open files, "
            "Proteins, SeqRecords, or a dictionary of names and sequences"
        )


def as_list(sources: Sources) -> list[Any]:
    """Paths, open files and `Protein`s. A generator is used up, so pass the list on in its place."""
    return list(_flattened(sources))


def batches_of(sources: Sources) -> Iterator[Batch]:
    """The records of each file, and of each run of `Protein`s."""
    for are_proteins, group in groupby(_flattened(sources), lambda source: isinstance(source, Protein)):
        if are_proteins:
            yield Batch("the input", ((f"{p.id} {p.description}", p.sequence) for p in group))
        else:
            for source in group:
                yield from read_batches(source)
