"""Reading proteins, the same way for every command."""

import io
import logging
import lzma
import re
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import IO, Any

from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
Source = str | Path
MAX_LENGTH = 100_000  # Titin has 35,000 residues; the longest known protein 45,000.
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_DECORATION = re.compile(r"[\s\d.\-]+")
_NOT_RESIDUE = re.compile(r"[^A-Z]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # A terminal would act on these.
_NUCLEOTIDES = re.compile(r"[ACGTUN]")
_SAMPLE = 200  # Records inspected before a file is accepted as protein.


@dataclass(frozen=True)
class Protein:
    """`id` is the header's first word, `description` the rest, `sequence` upper-case letters."""

    id: str
    sequence: str
    description: str = ""


Sources = Source | Protein | Sequence[Source | Protein]


@dataclass(frozen=True)
class Skipped:
    """A record that holds no usable protein."""

    id: str
    reason: str


@contextmanager
def open_text(source: Source) -> Iterator[IO[str]]:
    """Open a plain or compressed UTF-8 file, or standard input for `-`."""
    from xopen import xopen

    try:
        file: Any = sys.stdin.buffer if str(source) == "-" else source
        with xopen(file, "rb", threads=0) as raw:
            yield io.TextIOWrapper(raw, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text; save it as plain UTF-8") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from None


def _translations(lines: Iterable[str], kind: str, source: Source) -> Iterator[tuple[str, str]]:
    from Bio import BiopythonParserWarning, SeqIO

    try:
        with warnings.catch_warnings(action="ignore", category=BiopythonParserWarning):
            records = list(SeqIO.parse(io.StringIO("".join(lines)), kind))
    except (ValueError, AssertionError) as error:
        raise InputError(f"{source} is not a valid {kind} file: {error}") from None
    for record in records:
        if record.annotations.get("molecule_type") == "protein":
            yield f"{record.id} {record.description}", str(record.seq)
            continue
        for number, feature in enumerate((f for f in record.features if f.type == "CDS"), 1):
            notes = {key: values[0] for key, values in feature.qualifiers.items()}
            name = notes.get("protein_id") or notes.get("locus_tag") or f"{record.id}_{number}"
            yield f"{name} {notes.get('product', '')}", notes.get("translation", "")


def read_records(source: Source) -> Iterator[tuple[str, str]]:
    """Yield (header, sequence text as written), whichever format the first line announces."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    with open_text(source) as file:
        # A byte-order mark can recur where files were joined with `cat`.
        lines: Iterator[str] = (line.lstrip("\ufeff") for line in file if line.strip())
        first = next((line for line in lines if not line.startswith(";")), "")
        lines = chain([first], lines)
        if first.startswith("@"):
            raise InputError(f"{source} is FASTQ (sequencing reads); give protein sequences as FASTA")
        if first.startswith("LOCUS "):
            yield from _translations(lines, "genbank", source)
        elif first.startswith("ID   "):
            yield from _translations(lines, "swiss" if first.rstrip().endswith("AA.") else "embl", source)
        elif first.startswith("# STOCKHOLM"):
            yield from _stockholm(lines, source)
        else:
            yield from SimpleFastaParser(_fasta_lines(lines, source))


def _stockholm(lines: Iterable[str], source: Source) -> Iterator[tuple[str, str]]:
    from Bio import AlignIO

    try:
        rows = AlignIO.read(io.StringIO("".join(lines)), "stockholm")
    except ValueError as error:
        raise InputError(f"{source} is not one valid Stockholm alignment: {error}") from None
    return ((row.id, str(row.seq)) for row in rows)


def _fasta_lines(lines: Iterable[str], source: Source) -> Iterator[str]:
    """Drop comments, and give a header to a bare sequence."""
    headed = bare = False
    for line in map(str.lstrip, lines):
        if not line or line[0] in ";#":
            continue
        if line[0] == ">" and bare:
            raise InputError(f"{source} has text before its first '>' header; remove it or give it a header")
        if (bare or not headed) and line[0] != ">" and re.search(r"[\t,;]", line.strip()):
            raise InputError(f"{source} has no '>' header and looks like a table; give the proteins as FASTA")
        if line[0] != ">" and not headed:
            bare = True
            yield ">query\n"
        headed = True
        yield line


def make_protein(header: str, text: str) -> Protein | Skipped:
    """Clean one record: case, spaces, position numbers, gaps and a final stop do not count."""
    name, description = [*_CONTROL.sub(" ", header).split(None, 1), "", ""][:2]
    name = name or "unnamed"
    sequence = _DECORATION.sub("", text).upper().rstrip("*").replace("*", "X")
    if not sequence:
        return Skipped(name, "no sequence")
    if stray := _NOT_RESIDUE.search(sequence):
        return Skipped(name, f"{stray[0]!r} is not an amino acid")
    if len(sequence) > MAX_LENGTH:
        return Skipped(name, f"{len(sequence):,} residues is past the limit of {MAX_LENGTH:,}")
    return Protein(name, sequence, " ".join(description.split()))


def looks_like_nucleotides(text: str) -> bool:
    """Short peptides of A, C, G and T exist, so they get the benefit of the doubt."""
    letters = _DECORATION.sub("", text).upper()
    return len(letters) >= 20 and len(_NUCLEOTIDES.findall(letters)) >= 0.95 * len(letters)


def as_proteins(
    records: Iterable[tuple[str, str]], source: Source, skipped: list[Skipped] | None = None
) -> Iterator[Protein]:
    """Clean one source's records. Unusable ones are logged, and added to `skipped`."""
    records, dropped = iter(records), list[Skipped]()
    sample = list(islice(records, _SAMPLE))
    if looks_like_nucleotides("".join(text[:2000] for _, text in sample)):
        raise InputError(f"{source} holds nucleotides; translate it to protein first (with Prodigal, say)")
    found = False
    for header, text in chain(sample, records):
        record = make_protein(header, text)
        if isinstance(record, Skipped):
            dropped.append(record)
        elif len(record.sequence) >= 60 and not record.sequence.strip("ACGTUN"):
            dropped.append(Skipped(record.id, "nucleotides"))
        else:
            found = True
            yield record
    if not found:
        cause = "".join(f" ({s.id}: {s.reason})" for s in dropped[:1])
        raise InputError(f"{source} holds no protein sequence{cause}; expected FASTA, GenBank or EMBL")
    if skipped is not None:
        skipped += dropped
    if dropped:
        names = first_few([f"{record.id} ({record.reason})" for record in dropped])
        log.warning("skipped %d unusable record(s) of %s: %s", len(dropped), source, names)


def read_proteins(sources: Sources, *, skipped: list[Skipped] | None = None) -> Iterator[Protein]:
    """Stream the proteins of FASTA, GenBank, EMBL or Stockholm files, compressed or not.

    Unusable records are logged, and added to `skipped`.

    Raises:
        InputError: If a file is unreadable, holds nucleotides, or has no usable protein.
    """
    for name, records in record_groups(sources):
        yield from as_proteins(records, name, skipped)


def record_groups(sources: Sources) -> Iterator[tuple[Source, Iterator[tuple[str, str]]]]:
    """The name and the records of each file, and of each run of `Protein`s."""
    for given, group in groupby(as_list(sources), lambda source: isinstance(source, Protein)):
        if given:
            yield "the input", ((f"{p.id} {p.description}", p.sequence) for p in group)
        else:
            yield from ((source, read_records(source)) for source in group)


def as_list(sources: Sources) -> list[Any]:
    return [sources] if isinstance(sources, str | Path | Protein) else list(sources)


def first_few(names: Sequence[str], count: int = 5) -> str:
    return ", ".join(names[:count]) + (", ..." if len(names) > count else "")
