"""Turning a record, as a file has it, into a clean protein."""

import re
import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

MAX_LENGTH = 100_000  # Titin has 35,000 residues; the longest known protein 45,000.
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
Record = tuple[str, str]  # A header, and the sequence as written.
_CAPITALS = string.ascii_uppercase.encode()
_DECORATION = re.compile(r"[\s\d\-\u200b]+")
_NOT_RESIDUE = re.compile(r"[^A-Za-z*]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # A terminal would act on these, or refuse them.
_CODES = "Ala|Cys|Asp|Glu|Phe|Gly|His|Ile|Lys|Leu|Met|Asn|Pro|Gln|Arg|Ser|Thr|Val|Trp|Tyr|Sec|Pyl|Xaa|Ter"
_THREE_LETTER = re.compile(rf"[\s\d]*(?:(?:{_CODES})[\s\d\-]*|(?i:{_CODES})(?:[\s\d\-]+|\Z))++\*?")


@dataclass(frozen=True)
class Protein:
    """`id` is the header's first word, `description` the rest, `sequence` upper-case letters.

    A protein from an index has its cells of that index's table in `annotations`, with None for empty ones.
    """

    id: str
    sequence: str
    description: str = ""
    annotations: Mapping[str, str | None] = field(default_factory=dict, compare=False, kw_only=True)

    def __repr__(self) -> str:
        return f"<Protein {self.id}: {len(self.sequence):,} residues>"


@dataclass(frozen=True)
class Skipped:
    """A record that holds no usable protein."""

    id: str
    reason: str


@dataclass(frozen=True)
class Batch:
    """Records that belong together: a file's, or those of one alignment in it.

    `aligned` is True where the format or the file's name says so, and False where they rule it out.
    `notes` are a Stockholm alignment's `#=GF` lines, by their tag.
    """

    name: str
    records: Iterable[Record]
    aligned: bool | None = None
    is_stockholm: bool = False
    notes: Mapping[str, str] = field(default_factory=dict)


def is_clean(text: str) -> bool:
    """Whether there are only capitals. This is several times quicker than a pattern or `str.isupper`."""
    return text.isascii() and not text.encode().translate(None, _CAPITALS)


def printable(text: str) -> str:
    """One line without control characters, with single spaces."""
    return " ".join(_CONTROL.sub(" ", text).split())


def one_word(name: object) -> str:
    """A name from a table or a dictionary, made fit to be a header's first word."""
    return printable(str(name)).replace(" ", "_") or "unnamed"


def _residues(text: str, aligned: bool) -> str:
    if len(text) > 3 and _THREE_LETTER.fullmatch(text):
        from Bio.SeqUtils import seq1

        return seq1(_DECORATION.sub("", text))
    # Gene callers such as gffread write a stop as a dot, and alignments use it for a gap.
    dot = "" if aligned or "-" in text or "..." in text else "*"
    return _DECORATION.sub("", text).replace(".", dot)


def make_protein(header: str, text: str, *, aligned: bool = False) -> Protein | Skipped:
    """Clean one record: case, spaces, position numbers, gaps and a final stop do not count."""
    name, *description = (header if header.isprintable() else _CONTROL.sub(" ", header)).split() or [
        "unnamed"
    ]
    sequence = text.removesuffix("*")
    if not is_clean(sequence):
        sequence = _residues(text, aligned)
        if stray := _NOT_RESIDUE.search(sequence):
            return Skipped(name, f"{stray[0]!r} is not an amino acid")
        sequence = sequence.upper().rstrip("*").replace("*", "X")
    if not sequence:
        return Skipped(name, "no sequence")
    if len(sequence) > MAX_LENGTH:
        return Skipped(name, f"past the limit of {MAX_LENGTH:,} residues")
    return Protein(name, sequence, " ".join(description))


def split_chains(header: str, text: str) -> list[Record]:
    """Structure predictors take a complex as `CHAIN:CHAIN`. Its chains become `name_1`, `name_2`."""
    name, _, description = " ".join(header.split()).partition(" ")
    return [(f"{name}_{k} {description}", chain) for k, chain in enumerate(text.split(":"), 1)]


def looks_like_nucleotides(text: str) -> bool:
    """Short peptides of A, C, G and T exist, so they get the benefit of the doubt."""
    letters = _DECORATION.sub("", text).replace(".", "").upper()
    return len(letters) >= 20 and sum(map(letters.count, "ACGTUN")) >= 0.95 * len(letters)


def looks_like_prose(line: str) -> bool:
    """Whether a line is several words, as opposed to a sequence in blocks."""
    words = re.findall(r"[^\W\d_]+", line) if " " in line.strip() else []
    if len(words) < 2 or max(map(len, words)) > 20 or _THREE_LETTER.fullmatch(line.strip()):
        return False
    *blocks, last = (len(block) for block in line.split() if not block.isdigit())
    if len(set(blocks)) == 1 and last <= blocks[0]:
        return 1 < blocks[0] < 10 and bool(
            re.search("[JOjo]|^[A-Z][a-z]", line)
        )  # J and O are rare residues.
    return bool(re.search("[a-zJO]", line))
