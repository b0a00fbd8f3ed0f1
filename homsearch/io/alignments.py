"""Reading alignments, and telling them from proteins that merely have one length."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from homsearch.io.records import Batch, Protein, Record, make_protein
from homsearch.io.text import entries_of, parsing
from homsearch.runtime.errors import InputError

_ANNOTATIONS = {"ss_dssp", "ss_pred", "ss_conf", "sa_dssp", "aa_dssp", "aa_pred"}
_NOTE = re.compile(r"^#=GF[ \t]+(\S+)[ \t]+(.*)", re.MULTILINE)
_RELATED = 0.2  # Unrelated proteins laid side by side share about 6% of their residues.


class _Ending(io.StringIO):
    """Text that stops a reader which would read past its end forever, as on a Clustal file without rows."""

    _overruns = 0

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = super().readline(size)
        self._overruns += not line
        if self._overruns > 100:
            raise ValueError("it ends too early")
        return line


def _rows(text: str, layout: str) -> list[list[Record]]:
    from Bio import AlignIO

    # A question mark is an unknown residue.
    return [
        [(row.id, str(row.seq).replace("?", "X")) for row in alignment]
        for alignment in AlignIO.parse(_Ending(text), layout)
    ]


def _phylip(text: str, name: str) -> list[list[Record]]:
    """A file does not say which of three layouts it has. The right one gives rows of the stated length."""
    count, length = text.split()[:2]
    text = f"{count} {length}\n{text.partition('\n')[2].lstrip('\n')}"
    for layout in ("phylip-relaxed", "phylip", "phylip-sequential"):
        try:
            alignments = _rows(text, layout)
        except ValueError, IndexError:
            continue
        if len(alignments[0][0][1]) == int(length):
            return alignments
    raise InputError(f"{name} starts like PHYLIP, but does not have {count} rows of {length} columns")


def read_alignments(text: str, name: str, kind: str) -> list[Batch]:
    """Read Stockholm, Clustal, MSF, NEXUS or PHYLIP."""
    text = re.sub(r"(?m)[ \t]+$", "", text.lstrip())
    if kind == "Clustal":  # Biopython knows only some of the programs that name themselves on this line.
        text = "CLUSTAL\n" + text.partition("\n")[2]
    with parsing(name, kind):
        alignments = _phylip(text, name) if kind == "PHYLIP" else _rows(text, kind.lower())
    return [Batch(name, rows, aligned=True) for rows in alignments or [[]]]


def read_stockholm(lines: Iterator[str], name: str) -> Iterator[Batch]:
    for entry in entries_of(lines, name):
        text = "".join(entry)
        notes: dict[str, str] = {}
        for tag, value in _NOTE.findall(text):
            notes[tag] = f"{notes.get(tag, '')} {value}".strip()
        for batch in read_alignments(text, name, "Stockholm"):
            yield replace(batch, is_stockholm=True, notes=notes)


def without_annotations(records: Sequence[Record]) -> list[Record]:
    """HH-suite adds rows of secondary structure, and a first row of consensus named after the query."""
    names = ["".join(header.split()[:1]) for header, _ in records]
    kept = [k for k, name in enumerate(names) if name not in _ANNOTATIONS]
    if len(kept) > 1 and names[kept[0]] == f"{names[kept[1]]}_consensus":
        del kept[0]
    return [records[k] for k in kept]


def _bare(row: str) -> str:
    return re.sub(r"[\s\d]", "", row).rstrip("*")


def columns_of(rows: Sequence[str]) -> list[np.ndarray] | None:
    """For each row, the number of the residue in each column, or -1; None if the rows differ in length."""
    letters = [np.frombuffer(_bare(row).encode("ascii", "replace"), np.uint8) for row in rows]
    residues = [(row != ord("-")) & (row != ord(".")) for row in letters]
    every = [row > 0 for row in letters]
    matched = [(row < ord("a")) & (row != ord(".")) for row in letters]  # A3M's insertions take no column.
    for kept in (every, matched):
        if len({int(mask.sum()) for mask in kept}) == 1 and (kept[0] & residues[0]).any():
            return [np.where(r, r.cumsum() - 1, -1)[mask] for r, mask in zip(residues, kept, strict=True)]
    return None


def looks_aligned(records: Sequence[Record]) -> bool:
    """Whether rows that nothing declares to be an alignment are one.

    Equal lengths and a gap are not enough, since padding and stops are written as gaps too. Either most rows
    have gaps inside, or the rows resemble the first one.
    """
    if not any("-" in text or "." in text.rstrip(".") for _, text in records):
        return False
    rows = [_bare(text) for header, text in records if isinstance(make_protein(header, text), Protein)]
    if len(rows) < 2 or (columns := columns_of(rows)) is None:
        return False
    if 2 * sum("-" in row.strip("-.") or "." in row.strip("-.") for row in rows) > len(rows):
        return True
    first, *others = (np.array(list(re.sub(r"[-.]", "", row).upper())) for row in rows)
    same = shared = 0
    for letters, column in zip(others, columns[1:], strict=True):
        both = (columns[0] >= 0) & (column >= 0)
        same += int((first[columns[0][both]] == letters[column[both]]).sum())
        shared += int(both.sum())
    return same >= _RELATED * shared
