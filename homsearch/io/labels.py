"""Homology labels in FASTA headers and tables."""

import re
from collections.abc import Container
from typing import NamedTuple

from homsearch.io.records import one_word
from homsearch.io.sequences import Protein, Source
from homsearch.io.tables import IDENTIFIER, MISSING, read_rows
from homsearch.runtime.errors import InputError

_SCOP = re.compile(r"[a-z](\.\d+){3}")
_CATH = re.compile(r"\d+(\.\d+){3}")


class Label(NamedTuple):
    """One superfamily means homologous, different folds unrelated, and one fold alone unknown."""

    family: str
    superfamily: str
    fold: str


def parse_label(protein: Protein) -> Label:
    """Read the word after the identifier: `a.1.1.1`, `3.30.930.10`, `fold/set/family`, or a set's name."""
    code = protein.description.partition(" ")[0]
    if _CATH.fullmatch(code):  # CATH has no families: each domain is its own.
        return Label(f"{code}.{protein.id}", code, code.rpartition(".")[0])
    mark = "." if _SCOP.fullmatch(code) else "/"
    if code.count(mark) < 2:
        return Label(code, code, code)
    return Label(code, code.rsplit(mark, 1)[0], code.rsplit(mark, 2)[0])


def read_label_table(source: Source, names: Container[str]) -> dict[str, Label]:
    """Read rows of an identifier and its label. Identifiers that are not among `names` are left out."""
    labels: dict[str, Label] = {}
    for place, (name, *cells) in read_rows(source, (f"{IDENTIFIER}|name", "label")):
        if name in names and cells and cells[0].lower() not in MISSING:
            label = parse_label(Protein(name, "", one_word(cells[0])))
            if labels.setdefault(name, label) != label:
                raise InputError(f"{place} gives {name} a second label; keep one")
    if not labels:
        raise InputError(f"no row of {source} has one of the proteins' identifiers and then a label")
    return labels
