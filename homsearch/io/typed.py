"""Telling a sequence typed as an argument from an accession, a word or a mistyped path."""

import io
import logging
import os
import re
from typing import Any

from homsearch.io.records import Protein, looks_like_prose
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_SEQUENCE = re.compile(
    r"[A-Z\s\d*:\-]{3,}|[A-Za-z\s\d*:\-]{30,}"
)  # Short lower-case words are mistyped paths.
# UniProt, RefSeq and GenBank accessions, PDB codes, entry names and gene symbols.
_ACCESSION = re.compile(r"(?=.*[\d_])(?=.*[A-Z])[A-Z\d_\-]{3,29}(\.\d+)?|(sp|tr)\|\S+|\d[a-z\d]{3}")


def _is_words(text: str) -> bool:
    letters = re.sub("[^A-Z]", "", text.upper())
    rare = sum(map(letters.count, "BJOUZ"))  # An eighth of English letters, and almost no residues.
    spaced = text if "--" in text or text.isupper() else text.replace("-", " ")
    return not letters or rare > 0.1 * len(letters) or looks_like_prose(spaced)


def typed_query(source: Any) -> Any:
    """The protein or FASTA text that a string spells, if it names no file; else the source itself."""
    if not isinstance(source, str) or os.path.exists(source):
        return source
    if source.lstrip().startswith(">") and "\n" in source:
        return io.StringIO(source, newline=None)
    if _ACCESSION.fullmatch(source):
        raise InputError(
            f"cannot read {source}: there is no such file, and an accession or a name is not looked up; "
            "give the protein's sequence, or a FASTA file"
        )
    if not _SEQUENCE.fullmatch(source):
        return source
    if _is_words(source):
        raise InputError(
            f"cannot read {source[:60]!r}: there is no such file, and it reads as words, not residues; "
            "if it is a sequence, put it in a FASTA file"
        )
    if len(source) < 30:
        log.warning("there is no file %s, so it is read as a sequence", source)
    return Protein("query", source)
