"""Reading proteins that have no `>` header: a table, one sequence a line, or one wrapped sequence."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from statistics import median

from homsearch.io.records import Record, is_clean, looks_like_prose, one_word
from homsearch.io.tables import IDENTIFIER, MISSING, Row, split_rows
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_SEQUENCE = "(protein|prot|aa|aminoacid|peptide|full)?seq(uence)?s?(aa)?|peptides?|translation|aminoacids?"
_NAME = ".*(name|id)"
_DESCRIPTION = "description|proteinnames|product"
_DELIMITER = re.compile("[\t,;]")
_LETTERS = re.compile(r"[A-Za-z \d*.:\-]+")
_USUAL_WIDTHS = (50, 60, 70, 80)
_SAMPLE = 50  # Rows among which the headings are looked for.


def _find_header(rows: list[Row]) -> Row | None:
    """The row that heads a column of sequences."""
    for row in rows:
        if not _DELIMITER.search(row.line) and row.column(_NAME) is None:
            row = row._replace(cells=[row.line])  # `Protein sequence` is one heading, and a title none.
        if row.line.startswith("# ") or any(cell.isdigit() for cell in row.cells):
            continue
        if row.column(_SEQUENCE) is not None:
            return row
        if is_clean(row.line):  # After a line of residues, `SEQ` and `PEPTIDE` are residues too.
            break
    return None


def _table(header: Row, rows: Iterator[Row]) -> Iterator[Record]:
    sequence = header.column(_SEQUENCE)
    description = header.column(_DESCRIPTION)
    choices = (header.column(IDENTIFIER), header.column(_NAME), *range(len(header.cells)))
    name = next((k for k in choices if k not in (None, sequence)), None)
    body = (row for row in rows if not row.is_comment and row.line != header.line)
    for number, row in enumerate(body, 1):
        cells: dict[int | None, str] = dict(
            enumerate(row.cells if header.cells[1:] else [" ".join(row.cells)])
        )
        text = cells.get(sequence, "")
        title = f"{one_word(cells.get(name) or f'query_{number}')} {cells.get(description, '')}"
        yield title, "" if text.lower() in MISSING or looks_like_prose(text) else text


def _names_and_sequences(rows: list[Row]) -> bool:
    """Whether a table without headings has a name and a sequence in each row, as `seqkit fx2tab` writes."""
    pairs = [row.cells for row in rows]
    if not all(len(cells) > 1 and not any(cells[2:]) and cells[1].rstrip("*").isalpha() for cells in pairs):
        return False
    # Blocks of one sequence, and lines that start with their position, have two cells too.
    spaced = not _DELIMITER.search(rows[0].line)
    if spaced and any(name.isdigit() or len(name) >= len(text) for name, text, *_ in pairs):
        return False
    lengths = [len(cells[1]) for cells in pairs]
    return min(lengths[0], median(lengths)) >= 20  # A short first cell is some other heading.


def _wrapped(rows: list[Row], name: str) -> bool:
    """Whether lines are one sequence. Raises if they could as well be one as several."""
    *full, last = (len(re.sub(r"[\s\d]", "", row.line)) for row in rows)
    if not full or all(re.match(r"\d+\s", row.line) or re.search(r"\s\d+$", row.line) for row in rows[:-1]):
        return True
    width = max(full)
    even = min(full) == width or (len(full) > 1 and min(full) >= max(0.85 * width, 40))
    if not even or last > width or any(row.line.endswith("*") for row in rows[:-1]):
        return False
    if min(full) == width > last and (width in _USUAL_WIDTHS or (len(full) > 1 and width >= 40)):
        log.warning(
            "%s has no '>' header, so lines %d to %d are read as one sequence, wrapped at %d",
            *(name, rows[0].number, rows[-1].number, width),
        )
        return True
    raise InputError(
        f"the lines of {name} could be one wrapped sequence or {len(rows)} proteins; "
        "add a first line '>name' for one, or 'sequence' for several"
    )


def _check_sequence(row: Row, name: str, among_capitals: bool) -> None:
    is_title = among_capitals and len(row.line) <= 20 and not row.line.isupper()
    has_name = re.search(r"[A-Za-z]\d+\s", row.line)
    if is_title or has_name or looks_like_prose(row.line) or not _LETTERS.fullmatch(row.line):
        raise InputError(
            f"{row.place(name)} is not a sequence, and the file has no '>' header; "
            "give FASTA, or a table with a column headed 'sequence'"
        )


def _bare_rows(rows: list[Row], name: str) -> list[Row]:
    """The lines of a file that should hold nothing but sequences."""
    rows = [row._replace(line=row.line.strip('\t,;" ')) for row in rows]
    capitals = any(row.line.isupper() for row in rows)
    for row in rows:
        _check_sequence(row, name, capitals)
    return rows


def _lines(rows: list[Row], name: str) -> Iterator[Record]:
    rows = _bare_rows(rows, name)
    # Rows with no blank line between them have the same difference of line number and place in the list.
    paragraphs = [
        [row for _, row in run] for _, run in groupby(enumerate(rows), lambda p: p[1].number - p[0])
    ]
    if len(paragraphs) == len(rows):  # Double spacing says nothing about where a sequence ends.
        paragraphs = [rows] if rows else []
    is_sheet = bool({".csv", ".tsv"} & set(Path(name).suffixes))
    sequences: list[str] = []
    for paragraph in paragraphs:
        lines = [row.line for row in paragraph]
        sequences += [" ".join(lines)] if not is_sheet and _wrapped(paragraph, name) else lines
    if len(sequences) == 1:
        yield "query", sequences[0]
    elif sequences:
        log.info("%s has no '>' header, so it is read as %d separate proteins", name, len(sequences))
        yield from ((f"query_{number}", text) for number, text in enumerate(sequences, 1))


def _content(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if not row.line.startswith(("#", ";"))]


def read_headerless(lines: Iterator[str], name: str) -> Iterator[Record]:
    rows = split_rows(lines, name)
    sample = list(islice(rows, _SAMPLE))
    if header := _find_header(sample):
        return _table(header, (row for row in chain(sample, rows) if row.number > header.number))
    if (start := _content(sample)) and _names_and_sequences(start):
        return ((row.cells[0], "".join(row.cells[1:])) for row in _content(chain(start, rows)))
    _bare_rows(start, name)  # A large file of something else is refused before it is loaded.
    return _lines(_content(chain(start, rows)), name)


def holds_sequences(head: str) -> bool:
    """Whether the start of a file is something that `read_headerless` takes. May raise `InputError`."""
    rows = list(split_rows(head.splitlines()[:_SAMPLE], ""))
    if _find_header(rows):
        return True
    if not (rows := _content(rows)):
        return False
    # A list of names or numbers has only such characters too, but few letters in a row.
    return _names_and_sequences(rows) or any(
        re.search("[A-Z]{10}|[a-z]{30}", row.line) for row in _bare_rows(rows, "")
    )
