"""Homology labels in FASTA headers, for training and benchmarks."""

import re
from typing import NamedTuple

from homsearch.sequences import Protein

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
