"""Reading proteins that have no `>` header: a table, one sequence a line, or one wrapped sequence."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from statistics import median

from homsearch.io.records import Record, looks_like_prose, one_word
from homsearch.io.tables import MISSING, Row, split_rows
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_SEQUENCE = re.compile(
    r"(protein|prot|aa|aminoacid|peptide|full)?seq(uence)?s?(aa)?|peptides?|translation|aminoacids?"
)
# The first kind of heading that a table has names its proteins.
_NAMES = [re.compile(r"(protein|seq|sequence)?(id|identifier)|entry|accession"), re.compile(r".*(name|id)")]
_DESCRIPTION = re.compile(r"description|proteinnames|product")
_LETTERS = re.compile(r"[A-Za-z\s\d*.:\-]+")
_USUAL_WIDTHS = (50, 60, 70, 80)
_SAMPLE = 50  # Rows among which the headings are looked for.


def _headings(row: Row) -> list[str]:
    return [re.sub("[^a-z]", "", cell.lower()) for cell in row.cells]


def _column(pattern: re.Pattern[str], headings: list[str]) -> int | None:
    return next((k for k, heading in enumerate(headings) if pattern.fullmatch(heading)), None)


def _is_header(row: Row) -> bool:
    """Whether a row heads a column of sequences. A title may have the word too, and a peptide its letters."""
    if not re.search("[\t,;]", row.line) and len(row.cells) > 1:
        row = row._replace(cells=row.cells if _column(_NAMES[1], _headings(row)) is not None else [row.line])
    numbered = any(
        re.search(r"\d", c) and _SEQUENCE.fullmatch(h) for c, h in zip(row.cells, _headings(row), strict=True)
    )
    return not row.line.startswith("# ") and not numbered and _column(_SEQUENCE, _headings(row)) is not None


def _table(header: Row, rows: Iterator[Row]) -> Iterator[Record]:
    headings = _headings(header)
    if _SEQUENCE.fullmatch(whole := "".join(headings)) and not re.search("[\t,;]", header.line):
        headings = [whole]
    sequence = _column(_SEQUENCE, headings)
    description = _column(_DESCRIPTION, headings)
    others = [k for k in range(len(headings)) if k != sequence and (headings[k] or k == 0)]
    name = next((k for k in (*(_column(p, headings) for p in _NAMES), *others) if k is not None), None)
    for number, row in enumerate((r for r in rows if not r.is_comment and r.cells != header.cells), 1):
        cells: dict[int | None, str] = dict(enumerate(row.cells if headings[1:] else ["".join(row.cells)]))
        text = cells.get(sequence, "")
        identifier = one_word(cells.get(name) or f"query_{number}")
        yield f"{identifier} {cells.get(description, '')}", "" if text.lower() in MISSING else text


def _names_and_sequences(rows: list[Row]) -> bool:
    """Whether a table without headings has a name and a sequence in each row, as `seqkit fx2tab` writes."""
    pairs = [row.cells for row in rows]
    if not all(len(cells) > 1 and not any(cells[2:]) and cells[1].rstrip("*").isalpha() for cells in pairs):
        return False
    # Blocks of one sequence, and lines that start with their position, have two cells too.
    spaced = not re.search("[\t,;]", rows[0].line)
    if spaced and any(name.isdigit() or len(name) >= len(text) for name, text, *_ in pairs):
        return False
    return median(len(cells[1]) for cells in pairs) >= 20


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
    word = among_capitals and len(row.line) <= 20 and not row.line.isupper()
    if (
        word
        or looks_like_prose(row.line)
        or not _LETTERS.fullmatch(row.line)
        or re.search(r"(?i)[a-z]\d+\s", row.line)
    ):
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
    for k, row in enumerate(sample):
        if _is_header(row):
            return _table(row, chain(sample[k + 1 :], rows))
    if (start := _content(sample)) and _names_and_sequences(start):
        return ((row.cells[0], "".join(row.cells[1:])) for row in _content(chain(start, rows)))
    _bare_rows(start, name)  # A large file of something else is refused before it is loaded.
    return _lines(_content(chain(start, rows)), name)


def holds_sequences(head: str) -> bool:
    """Whether the start of a file is something that `read_headerless` takes. May raise `InputError`."""
    rows = list(split_rows(head.splitlines()[:_SAMPLE], ""))
    if any(map(_is_header, rows)):
        return True
    if not (rows := _content(rows)):
        return False
    # A list of names or numbers has only such characters too, but few letters in a row.
    return _names_and_sequences(rows) or any(
        re.search("[A-Z]{10}|[a-z]{30}", row.line) for row in _bare_rows(rows, "")
    )
