"""Genes to annotate, and the genome file that their names go back into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from homsearch.runtime.errors import InputError

STANDARD_CODE = 1
Qualifiers = Mapping[str, str]


@dataclass(frozen=True)
class Gene:
    """A coding sequence, with the names that it came with."""

    id: str
    sequence: str
    product: str = ""
    symbol: str = ""
    place: tuple[int, ...] = field(default=(), compare=False)  # The lines of its genome that describe it.
    has_stops: bool = False  # Translating it here met a stop codon before the end.


class Genome(Protocol):
    """A file's own lines are kept, so that writing it back changes nothing but the new names."""

    format: str
    genes: list[Gene]

    def rewritten(self, changes: Mapping[tuple[int, ...], Qualifiers]) -> Iterator[str]:
        """The file with qualifiers set on the genes at these places.

        `product` and `gene` replace the old value, and an empty one removes it. Others are added to it.
        """


REPLACED = ("product", "gene")


def translate(bases: str, code: str | int, *, has_start: bool) -> str:
    """Up to the last whole codon, without the final stop. Any start codon is read as methionine."""
    from Bio.Data.CodonTable import TranslationError, ambiguous_generic_by_id
    from Bio.Seq import translate as translate_codons

    bases = bases[: len(bases) // 3 * 3].upper()
    try:
        table = ambiguous_generic_by_id[int(code)]
    except KeyError, ValueError:
        raise InputError(f"there is no genetic code {code}; use one of NCBI's numbers, such as 11") from None
    try:
        residues = translate_codons(bases, table).removesuffix("*")
    except TranslationError as error:
        raise InputError(f"the genome's sequence is not DNA: {error}") from None
    return "M" + residues[1:] if has_start and bases[:3] in table.start_codons else residues
