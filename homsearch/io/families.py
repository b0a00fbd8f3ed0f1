"""Reading the input of an index, in which an alignment may stand for one family."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from homsearch.io.alignments import columns_of
from homsearch.io.formats import holds_proteins
from homsearch.io.records import Batch, Protein, Skipped, one_word
from homsearch.io.sequences import first_few, inspected, usable
from homsearch.io.sources import batches_of
from homsearch.io.text import Source, stem_of
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignedFamily:
    """`columns` has a row for each sequence, with the number of its residue in each column, or -1."""

    name: str
    description: str
    sequences: list[str]
    columns: np.ndarray


def _is_folder(source: object) -> TypeGuard[Source]:
    return isinstance(source, str | os.PathLike) and str(source) != "-" and os.path.isdir(source)


def files_of(source: Any) -> list[Any]:
    """A folder's files that are not hidden, or else the source itself."""
    if not _is_folder(source):
        return [source]
    try:
        return sorted(p for p in Path(source).iterdir() if p.is_file() and not p.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None


def _description(batch: Batch) -> str:
    """Pfam's accessions have a version, such as PF00001.24, which changes with its releases."""
    accession = re.sub(r"\.\d+$", "", batch.notes.get("AC", ""))
    tags = {"AC": accession, "CL": batch.notes.get("CL", "")}
    words = batch.notes.get("DE", "").split() + [f"{tag}={value}" for tag, value in tags.items() if value]
    return " ".join(map(one_word, words))


def _families(batches: Iterator[tuple[str, Batch]], skipped: list[Skipped]) -> Iterator[AlignedFamily]:
    """Each batch comes with the name that it gets if it states none."""
    dropped: list[Skipped] = []
    failure: InputError | None = None
    found = False
    for spare_name, batch in batches:
        name = one_word(batch.notes.get("ID") or batch.notes.get("AC") or spare_name)
        records = list(batch.records)
        try:
            rows = list(usable(inspected(Batch(batch.name, records, aligned=True))))
        except InputError as error:  # One family that looks like nucleotides must not stop a whole library.
            failure = error
            dropped.append(Skipped(name, "no protein sequence"))
            continue
        if (columns := columns_of([text for _, text in rows])) is None:
            raise InputError(
                f"the rows of {batch.name} differ in length, so it is not one family; "
                "align them, or take them singly with --each"
            )
        found = True
        sequences = [protein.sequence for protein, _ in rows]
        yield AlignedFamily(name, _description(batch), sequences, np.array(columns, np.int32))
    if failure and not found:
        raise failure
    if dropped:
        skipped += dropped
        names = first_few([family.id for family in dropped])
        log.warning("skipped %d alignment(s) without a protein sequence: %s", len(dropped), names)


def _named(batches: Iterator[Batch]) -> Iterator[tuple[str, Batch]]:
    """One file's alignments are `stem`, `stem_2` and so on."""
    for number, batch in enumerate(batches, 1):
        yield stem_of(batch.name) + f"_{number}" * (number > 1), batch


def _proteins(batch: Batch, skipped: list[Skipped]) -> Iterator[Protein]:
    return (protein for protein, _ in usable(batch, skipped))


def _read_folder(folder: Path, families: bool, skipped: list[Skipped]) -> Iterator[Protein | AlignedFamily]:
    readable = {path: holds_proteins(path) for path in files_of(folder)}
    if not any(readable.values()):
        raise InputError(f"{folder} is a folder without alignments or sequences")
    if others := [path.name for path, holds in readable.items() if not holds]:
        skipped += [Skipped(one_word(name), "not a file of sequences") for name in others]
        log.warning("skipped %d file(s) of %s without sequences: %s", len(others), folder, first_few(others))
    batches = (named for path, holds in readable.items() if holds for named in _named(batches_of(path)))
    if families:
        yield from _families(batches, skipped)
    else:
        for _, batch in batches:
            yield from _proteins(inspected(batch), skipped)


def _read_file(
    source: Any, families: bool | None, for_library: bool, skipped: list[Skipped]
) -> Iterator[Protein | AlignedFamily]:
    batches = batches_of(source)
    first = next(batches, None)
    if first is None:
        return
    # Only a Stockholm batch, whose rows are in memory, can be kept while the next is read.
    following = list(islice(batches, 1)) if first.is_stockholm else []
    if families is None and not following:
        first = inspected(first)
        families = for_library and bool(first.aligned)
        if first.aligned and not families:
            log.info("%s is an alignment: taking its rows singly (--families makes one target)", first.name)
    batches = chain([first], following, batches)
    if families is False:
        for batch in batches:
            yield from _proteins(inspected(batch), skipped)
    else:
        yield from _families(_named(batches), skipped)


def read_targets(
    sources: list[Any], *, families: bool | None, for_library: bool = False, skipped: list[Skipped]
) -> Iterator[Protein | AlignedFamily]:
    """Stream proteins and families. What is unusable is logged, and added to `skipped`.

    Unless `families` says which, a folder and a Stockholm file of several alignments hold families. So does
    any other alignment `for_library`.
    """
    for are_proteins, group in groupby(sources, lambda source: isinstance(source, Protein)):
        for source in [list(group)] if are_proteins else group:
            if _is_folder(source):
                yield from _read_folder(Path(source), families is not False, skipped)
            else:
                yield from _read_file(source, families, for_library, skipped)
