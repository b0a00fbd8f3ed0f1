"""Reading FASTA, A2M and A3M.

Biopython's reader is not used: it holds a whole chromosome in memory before the record can be refused, and
it cannot say on which line a fault lies.
"""

import re
from collections.abc import Iterator
from typing import IO

from homsearch.io.records import MAX_LENGTH, Record, is_clean, looks_like_prose
from homsearch.runtime.errors import InputError

BLOCK = 1 << 20
LONGEST = 20 * MAX_LENGTH  # No usable record has more characters, even with its gaps and spaces.
# Before a header, joined files leave a byte-order mark, MMseqs2 a NUL, and spreadsheets a quotation mark.
HEADER = re.compile(r'\n[ \t\xa0\ufeff\0\x1a"]*+>')
_PADDING = ' \t\r\xa0,;"'  # Spreadsheets fill each row up to the same number of cells.
_WORD = re.compile(r"[A-Z][a-z]{2,19}[.:]?")


def _pieces(head: str, file: IO[str]) -> Iterator[tuple[int, str]]:
    """The text before the first header, then each record without its `>`, with the number of its first line.

    Of a record that is too long to be a protein, the start is given at once and the rest is passed over.
    """
    number = 0
    pending = "\n"  # So that a header on line 1 is found like any other.
    given = False
    block = head
    while block:
        *whole, pending = HEADER.split(pending + block)
        for piece in whole:
            if not given:
                yield number, piece
            given = False
            number += piece.count("\n") + 1
        if len(pending) > LONGEST:
            if not given:
                yield number, pending
            given = True
            number += pending.count("\n", 0, -BLOCK // 2)
            pending = pending[-BLOCK // 2 :]
        block = file.read(BLOCK)
    if not given:
        yield number, pending


def _untidy(header: str, body: str, start: int, name: str) -> Iterator[Record]:
    """Read a record line by line, for its comments, padding and stray text."""
    lines: list[str] = []
    for number, line in enumerate(body.rstrip("\0\x1a\r\n").split("\n"), start + 1):
        if line.lstrip().startswith((";", "#")) or not (line := line.strip(_PADDING)):
            continue
        residues, mark, following = line.partition(">")
        if mark and residues.rstrip("*").isalpha():  # Files without a final line end were joined.
            yield header, "".join([*lines, residues])
            header = following
            lines = []
        elif looks_like_prose(line) or (
            _WORD.fullmatch(line) and lines and is_clean("".join(lines).rstrip("*"))
        ):
            raise InputError(
                f"line {number} of {name} ({line[:60]!r}) is text, not sequence; put ';' before it"
            )
        else:
            lines.append(line)
    yield header, "".join(lines)


def read_fasta(head: str, file: IO[str], name: str) -> Iterator[Record]:
    pieces = _pieces(head, file)
    for number, line in enumerate(next(pieces)[1].split("\n")):
        if line.strip(_PADDING) and not line.lstrip().startswith((";", "#")):
            raise InputError(
                f"line {number} of {name} ({line.strip()[:60]!r}) is text before its first '>' header; "
                "remove it or give it a header"
            )
    for number, piece in pieces:
        header, _, body = piece.partition("\n")
        if "," in body:
            header = header.rstrip(",")
        if header.endswith('"') and header.count('"') % 2:
            header = header[:-1]
        text = body.replace("\n", "")
        if is_clean(text.removesuffix("*")):
            yield header, text
        else:
            yield from _untidy(header, body, number, name)
