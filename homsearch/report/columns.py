"""The columns of tabular output. This module imports nothing heavy, as the command line checks against it."""

import math
import re
from collections.abc import Callable, Container, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from homsearch.runtime.errors import InputError

if TYPE_CHECKING:
    from homsearch.engine.hits import Hit

Format = Literal[
    "tsv", "csv", "blast6", "json", "pairwise", "fasta", "a3m", "afa", "stockholm", "html", "table"
]  # fmt: skip
ALIGNMENTS = {"a3m": ".a3m", "afa": ".afa", "stockholm": ".sto"}  # With the suffix of a file in a folder.
SUFFIXES: dict[str, Format] = {
    ".csv": "csv", ".m8": "blast6", ".blast6": "blast6", ".json": "json", ".jsonl": "json", ".a3m": "a3m",
    ".fa": "fasta", ".faa": "fasta", ".fasta": "fasta", ".html": "html", ".htm": "html",
    ".afa": "afa", ".sto": "stockholm", ".stk": "stockholm",
}  # fmt: skip


class Column(NamedTuple):
    value: Callable[[Hit], Any]
    style: str = ""

    def text(self, hit: Hit) -> str:
        value = self.value(hit)
        return "NA" if value is None else format(value, self.style)

    def rounded(self, hit: Hit) -> Any:
        value = self.value(hit)
        return float(format(value, self.style)) if self.style and value is not None else value


def _uniprot(pattern: str, kind: type) -> Column:
    return Column(lambda hit: (found := re.search(pattern, hit.target.description)) and kind(found[1]))


def _own(name: str, style: str = "") -> Column:
    return Column(attrgetter(name), style)


COLUMNS = {
    "query": _own("query.id"),
    "target": _own("target.id"),
    "score": _own("score", ".1f"),
    "evalue": _own("evalue", ".3g"),
    "qvalue": _own("qvalue", ".3g"),
    "distance": _own("distance", ".3f"),
    "identity": _own("identity", ".1f"),
    "qstart": _own("qstart"),
    "qend": _own("qend"),
    "qlen": Column(lambda hit: len(hit.query.sequence)),
    "tstart": _own("tstart"),
    "tend": _own("tend"),
    "tlen": Column(lambda hit: len(hit.target.sequence)),
    "description": _own("target.description"),
    "bits": Column(lambda hit: hit.score / math.log(2), ".1f"),
    "length": _own("length"),
    "mismatch": Column(lambda hit: hit.alignment and hit.alignment.mismatches),
    "gapopen": Column(lambda hit: hit.alignment and hit.alignment.gap_openings),
    "qcov": _own("qcov", ".3f"),
    "tcov": _own("tcov", ".3f"),
    "cigar": _own("cigar"),
    "qaln": Column(lambda hit: hit.aligned and hit.aligned[0]),
    "taln": Column(lambda hit: hit.aligned and hit.aligned[1]),
    "organism": _uniprot(r"\b(?:OS|Tax)=(.+?)(?= \w+=|$)", str),
    "taxid": _uniprot(r"\b(?:OX|TaxID)=(\d+)", int),
}
DEFAULT = tuple(COLUMNS)[:14]
BLAST6 = (
    "query",
    "target",
    "identity",
    "length",
    "mismatch",
    "gapopen",
    "qstart",
    "qend",
    "tstart",
    "tend",
    "evalue",
    "bits",
)
TERMINAL = ("target", "qvalue", "score", "identity", "qstart", "qend", "tstart", "tend", "description")


type Columns = Sequence[tuple[str, Column]]  # Each with its heading.


def heading(annotation: str, taken: Container[str]) -> str:
    """The name under which an output shows a column of an index's annotations, beside its own columns."""
    return f"target_{annotation}" if annotation in taken else annotation


def _annotation_columns(annotations: Sequence[str]) -> dict[str, Column]:
    def column(name: str) -> Column:
        return Column(lambda hit: hit.target.annotations.get(name))

    return {heading(name, COLUMNS): column(name) for name in annotations}


def choose_columns(
    columns: str | Sequence[str] | None, kind: str, annotations: Sequence[str] = ()
) -> Columns:
    """Names separated by commas. A leading `+` adds them to the format's own.

    Those include the index's `annotations`, except in BLAST's format, whose readers count its columns.
    """
    further = _annotation_columns(annotations)
    known = COLUMNS | further
    names = [*BLAST6] if kind == "blast6" else [*(TERMINAL if kind == "table" else DEFAULT), *further]
    if columns is not None:
        if kind not in ("tsv", "csv", "blast6", "json", "table"):
            raise InputError(
                f"the {kind} format has no columns to choose; "
                "use --columns with tsv, csv, blast6, json or table"
            )
        text = columns if isinstance(columns, str) else ",".join(columns)
        given = re.findall(r"[^+,\s]+", text.lower())
        if unknown := [name for name in given or [text] if name not in known]:
            raise InputError(f"no column {unknown[0]!r}; choose from {', '.join(known)}")
        names = names + given if text.startswith("+") else given
    return [(name, known[name]) for name in names]
