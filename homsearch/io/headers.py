"""What a FASTA header says about a protein or a domain, in the conventions of the public databases."""

import re
from dataclasses import dataclass

from homsearch.io.labels import parse_label
from homsearch.io.records import Protein

_FIELD = re.compile(r"(?:^|\s)\[?(\w+)=")  # UniProt's `GN=topA`, and NCBI's `[gene=topA]`.
_CLASS = re.compile(r"(?:[a-z]|\d+)(?:\.\d+){3}(?!\S)")  # SCOP's or CATH's.
_NOT_NAME = re.compile(
    r"^# \d+ # .*"  # Prodigal's coordinates.
    r"|^mol:\w+ length:\d+"  # The PDB's.
    r"|^\([^()]*:[^()]*\) | \{.*\}$"  # ASTRAL's chain and species.
    r"| \[[A-Z][^\[\]]*\]$"  # NCBI's organism.
)


@dataclass(frozen=True)
class Header:
    """`group` is a domain's SCOP or CATH superfamily, or a family's clan."""

    name: str
    gene: str
    accession: str
    group: str = ""
    is_classified: bool = False  # A domain of SCOP or CATH.
    is_fragment: bool = False
    is_reviewed: bool = False


def parse_header(protein: Protein) -> Header:
    """Whatever is not stated is empty, except the accession, which is then the identifier."""
    text, *rest = _FIELD.split(protein.description)
    fields = {key: value.strip().removesuffix("]") for key, value in zip(rest[::2], rest[1::2], strict=True)}
    code = _CLASS.match(text)
    text = text[code.end() :].strip() if code else text
    name = _NOT_NAME.sub("", text).strip() or fields.get("protein", "")
    uniprot = re.match(r"(?:sp|tr)\|([^|]+)\||UniRef\d+_(.+)", protein.id)
    return Header(
        name=name,
        gene=fields.get("GN") or fields.get("gene", ""),
        accession=fields.get("AC") or (uniprot[1] or uniprot[2] if uniprot else protein.id),
        group=parse_label(protein).superfamily if code else fields.get("CL", ""),
        is_classified=bool(code),
        is_fragment=bool(re.search(r"\(Fragments?\)|, partial\b", name)),
        is_reviewed=protein.id.startswith("sp|"),
    )
