"""Telling a file's format from its start, and handing it to that format's reader."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from homsearch.io.alignments import read_alignments, read_stockholm
from homsearch.io.fasta import HEADER, read_fasta
from homsearch.io.flatfiles import read_flat_file
from homsearch.io.headerless import holds_sequences, read_headerless
from homsearch.io.records import Batch, Record, looks_like_nucleotides
from homsearch.io.structures import read_chains
from homsearch.io.text import HEAD, Readable, Source, lines_of, name_of, open_text, parsing, visible
from homsearch.runtime.errors import InputError

_ALIGNED_SUFFIXES = {".a3m", ".a2m", ".sto", ".sth", ".stockholm"}
# The first that matches decides. Those with `\A` look at the first line, the others at any line.
_SIGNATURES = {
    "PIR": r"\A>[PFDRNX][1LC3X];.*\n.*\n[^>]*\*\s*(>|\Z)",
    "FASTA": r'\A([;#].*\n\s*)*"?>',
    "Stockholm": r"^# STOCKHOLM",
    "NEXUS": r"\A(?i:#NEXUS)",
    "Clustal": r"\A(CLUSTAL|.*multiple sequence alignment)",
    "PHYLIP": r"\A\d+[ \t]+\d+( +[A-Z])? *\n",
    "FASTQ": r"\A@",
    "GenBank or EMBL": r"^(LOCUS +\S.*(?i:bp|aa)\b|ID   \S.*;)",
    "mmCIF": r"^data_\S*\s+(#.*\s+)*(_|loop_)",
    "PDB": r"^(HEADER {4}|REMARK [ \d]{3}|SEQRES [ \d]{3} |(ATOM  |HETATM)[ \d]{5} )",
    "MSF": r"MSF: +\d+ +Type:",
    "search report": r"\A(<|Query=|T?BLAST[PNX] )",
}


def _format(head: str) -> str | None:
    head = visible(head).lstrip()
    for kind, signature in _SIGNATURES.items():
        if re.search(signature, head, re.MULTILINE):
            return kind
    return "FASTA" if HEADER.search(head) else None


def _pir(text: str, name: str) -> list[Record]:
    from Bio import SeqIO

    with parsing(name, "PIR"):
        return [(f"{r.id} {r.description}", str(r.seq)) for r in SeqIO.parse(io.StringIO(text), "pir")]


def nucleotides_error(name: str) -> InputError:
    return InputError(f"{name} holds nucleotides; translate it to protein first (with Prodigal, say)")


def read_batches(source: Readable) -> Iterator[Batch]:
    """One batch for the file, or one for each alignment. Read each before asking for the next."""
    name = name_of(source)
    declared = bool(_ALIGNED_SUFFIXES & set(Path(name.lower()).suffixes))
    with open_text(source) as file:
        head = file.read(HEAD).lstrip("\ufeff")
        match kind := _format(head):
            case "FASTA":
                yield Batch(name, read_fasta(head, file, name), declared or None)
            case "PIR":
                yield Batch(name, _pir(visible(head + file.read()), name))
            case "GenBank or EMBL":
                yield Batch(name, read_flat_file(lines_of(head, file), name), aligned=False)
            case "PDB" | "mmCIF":
                yield Batch(name, read_chains(visible(head + file.read()), name, kind), aligned=False)
            case "Stockholm":
                yield from read_stockholm(lines_of(head, file), name)
            case "Clustal" | "MSF" | "NEXUS" | "PHYLIP":
                yield from read_alignments(visible(head + file.read()), name, kind)
            case "FASTQ":
                raise InputError(f"{name} is FASTQ (sequencing reads); give protein sequences as FASTA")
            case "search report":
                raise InputError(f"{name} is a web page or a search's report; give the proteins as FASTA")
            case _ if looks_like_nucleotides(head):
                raise nucleotides_error(name)
            case _:
                yield Batch(name, read_headerless(lines_of(head, file), name))


def read_records(source: Readable) -> Iterator[Record]:
    """Yield (header, sequence text as written), whatever the format."""
    for batch in read_batches(source):
        yield from batch.records


def holds_proteins(path: Source) -> bool:
    """Whether a regular file starts like sequences, an alignment or a structure. It never raises."""
    if not os.path.isfile(path):  # Reading a pipe would take its data away.
        return False
    try:
        with open_text(os.path.abspath(path)) as file:
            head = file.read(HEAD)
        kind = _format(head)
        return holds_sequences(head) if kind is None else kind != "search report"
    except InputError:
        return False
