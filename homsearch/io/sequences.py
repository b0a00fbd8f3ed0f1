"""Reading proteins, the same way for every command."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from homsearch.io.alignments import looks_aligned, without_annotations
from homsearch.io.formats import nucleotides_error, read_records
from homsearch.io.records import (
    AMINO_ACIDS,
    MAX_LENGTH,
    Batch,
    Protein,
    Skipped,
    looks_like_nucleotides,
    make_protein,
    split_chains,
)
from homsearch.io.sources import Sources, as_list, batches_of
from homsearch.io.text import Source, open_text
from homsearch.runtime.errors import InputError

__all__ = [
    "AMINO_ACIDS",
    "MAX_LENGTH",
    "Protein",
    "Skipped",
    "Source",
    "Sources",
    "as_list",
    "first_few",
    "open_text",
    "read_proteins",
    "read_records",
]
log = logging.getLogger(__name__)
_SAMPLE = 200  # Records inspected before a file is accepted as protein.
_SAMPLE_LETTERS = 1_000_000


def inspected(batch: Batch) -> Batch:
    """From its first records, refuse a batch of nucleotides, drop annotation rows, and settle `aligned`."""
    records = iter(batch.records)
    sample = []
    letters = 0
    for record in records:
        sample.append(record)
        letters += len(record[1])
        if len(sample) == _SAMPLE or letters > _SAMPLE_LETTERS:
            break
    sample = without_annotations(sample)
    if looks_like_nucleotides("".join(text[:2000] for _, text in sample)):
        raise nucleotides_error(batch.name)
    aligned = looks_aligned(sample) if batch.aligned is None else batch.aligned
    return replace(batch, records=chain(sample, records), aligned=aligned)


def usable(batch: Batch, skipped: list[Skipped] | None = None) -> Iterator[tuple[Protein, str]]:
    """Each usable protein of an inspected batch, with its text as written. The rest is logged."""
    dropped: list[Skipped] = []
    found = False
    for record in batch.records:
        for header, text in split_chains(*record) if ":" in record[1] else (record,):
            protein = make_protein(header, text, aligned=bool(batch.aligned))
            if isinstance(protein, Skipped):
                dropped.append(protein)
            elif len(protein.sequence) >= 60 and not protein.sequence.lstrip("ACGTUN"):
                dropped.append(Skipped(protein.id, "nucleotides"))
            else:
                found = True
                yield protein, text
    if not found:
        cause = "".join(f" ({s.id}: {s.reason})" for s in dropped[:1])
        raise InputError(f"{batch.name} holds no protein sequence{cause}")
    if skipped is not None:
        skipped += dropped
    if dropped:
        names = first_few([f"{record.id} ({record.reason})" for record in dropped])
        log.warning("skipped %d unusable record(s) of %s: %s", len(dropped), batch.name, names)


def read_proteins(sources: Sources, *, skipped: list[Skipped] | None = None) -> Iterator[Protein]:
    """Stream the proteins of files of any supported format, or of Python objects.

    Unusable records are logged, and added to `skipped`.

    Raises:
        InputError: If a file is unreadable, holds nucleotides, or has no usable protein.
    """
    for batch in batches_of(sources):
        for protein, _ in usable(inspected(batch), skipped):
            yield protein


def first_few(names: Sequence[str], count: int = 5) -> str:
    return ", ".join(names[:count]) + (", ..." if len(names) > count else "")
