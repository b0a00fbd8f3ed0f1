"""Reading GenBank, EMBL and UniProt text: proteins, or the translations of a genome's genes."""

import io
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from homsearch.io.records import Record
from homsearch.io.text import entries_of, parsing

_UNIPROT = re.compile(r"ID +\S+ +(Reviewed|Unreviewed|STANDARD|PRELIMINARY);")
_PROTEIN = re.compile(r"\d+ +aa\b", re.IGNORECASE)
_NO_NAME = "_"


def sequence_of(record: Any) -> str:
    """A `SeqRecord`'s letters. One that only points to other records has none."""
    return str(record.seq) if record.seq is not None and record.seq.defined else ""


def _without_nucleotides(lines: Iterator[str]) -> Iterator[str]:
    """Drop the DNA, which is most of a genome's file and is not needed."""
    protein = dropping = False
    for line in lines:
        if dropping and line[0] == " ":
            continue
        if line.startswith(("LOCUS ", "ID   ")):
            protein = bool(_PROTEIN.search(line))
        dropping = not protein and line.startswith(("ORIGIN", "SQ   "))
        yield line


def _records(entry: list[str], name: str) -> Iterator[Record]:
    from Bio import SeqIO

    first = entry[0]
    protein = bool(_PROTEIN.search(first))
    kind = "genbank" if first.startswith("LOCUS") else "swiss" if _UNIPROT.match(first) else "embl"
    if kind == "genbank":
        # Biopython reads this line by column, and assemblers' long names push its fields out of place.
        entry[0] = f"LOCUS       {_NO_NAME:<27}1 {'aa' if protein else 'bp'}{'':20}UNK 01-JAN-1980\n"
    with parsing(name, {"genbank": "GenBank", "swiss": "UniProt", "embl": "EMBL"}[kind]):
        record = SeqIO.read(io.StringIO("".join(entry)), kind)
    identifier = [*first.split(), "unnamed"][1] if record.id == _NO_NAME else record.id
    if protein:
        yield f"{identifier} {record.description}", sequence_of(record)
        return
    for number, feature in enumerate((f for f in record.features if f.type == "CDS"), 1):
        notes = {key: values[0] for key, values in feature.qualifiers.items()}
        gene = notes.get("protein_id") or notes.get("locus_tag") or f"{identifier}_{number}"
        yield f"{gene} {notes.get('product', '')}", notes.get("translation", "")


def read_flat_file(lines: Iterator[str], name: str) -> Iterator[Record]:
    for entry in entries_of(_without_nucleotides(lines), name):
        # GenBank's releases start with a banner.
        if entry := list(dropwhile(lambda line: not line.startswith(("LOCUS ", "ID   ")), entry)):
            yield from _records(entry, name)
