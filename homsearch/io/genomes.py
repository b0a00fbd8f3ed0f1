"""Reading what is to be annotated: a genome with its genes, or proteins in any format."""

import io
import logging
import re
from dataclasses import replace

from homsearch.io.feature_tables import FeatureTable
from homsearch.io.genes import STANDARD_CODE, Gene, Genome
from homsearch.io.gff import Gff
from homsearch.io.headers import parse_header
from homsearch.io.names import distinct_names
from homsearch.io.records import Protein, make_protein, one_word
from homsearch.io.sequences import first_few, read_proteins
from homsearch.io.sources import Sources, as_list
from homsearch.io.text import HEAD, Readable, name_of, open_text, visible
from homsearch.io.typed import typed_query
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_SIGNATURES = {
    "GFF3": r"^##gff-version|^[^\t\n>]+\t[^\t\n]+\t\w+\t\d+\t\d+\t[^\t\n]+\t[-+.?]\t",
    "GenBank": r"^LOCUS .*(?i:bp)\b",
    "EMBL": r"^ID   .*(?i:bp)\.",
}
_MOST_BROKEN = 0.2  # A larger share of genes with inner stops means a wrong genetic code or wrong DNA.


def _text(source: Readable) -> str:
    with open_text(source) as file:
        return visible(file.read()).replace("\r\n", "\n")


def _genome(text: str, name: str, sequence: Readable | None, genetic_code: int) -> Genome | None:
    kind = next((kind for kind, mark in _SIGNATURES.items() if re.search(mark, text[:HEAD], re.M)), None)
    if kind is None:
        return None
    lines = io.StringIO(text).readlines()
    genome: Genome
    if kind == "GFF3":
        genome = Gff(lines, name, genetic_code, io.StringIO(_text(sequence)) if sequence else ())
    else:
        genome = FeatureTable(lines, name, kind, genetic_code)
    if not any(gene.sequence for gene in genome.genes):
        raise InputError(f"{name} has no coding sequences; call its genes first (with Prodigal, say)")
    if broken := [gene.id for gene in genome.genes if gene.has_stops]:
        cause = f"{len(broken)} of the {len(genome.genes)} genes of {name} have inner stop codons"
        if len(broken) > _MOST_BROKEN * len(genome.genes):
            raise InputError(f"{cause}; set --genetic-code, or check that the DNA is of this assembly")
        log.warning("%s: %s", cause, first_few(broken))
    return genome


def _cleaned(gene: Gene) -> Gene:
    """A gene without a usable protein keeps its row, with no sequence."""
    protein = make_protein(name := one_word(gene.id), gene.sequence)
    if not isinstance(protein, Protein):
        log.warning("%s is not searched: %s", name, protein.reason)
    return replace(gene, id=name, sequence=protein.sequence if isinstance(protein, Protein) else "")


def _genes_of(proteins: Sources) -> list[Gene]:
    headers = ((protein, parse_header(protein)) for protein in read_proteins(proteins))
    return [Gene(protein.id, protein.sequence, header.name, header.gene) for protein, header in headers]


def read_genes(
    sources: Sources, *, sequence: Readable | None = None, genetic_code: int = STANDARD_CODE
) -> tuple[list[Gene], Genome | None]:
    """The genes of all sources under distinct names, and the genome if the input is one genome file.

    Pseudogenes are left out. `genetic_code` serves the genes that state none, and `sequence` is the DNA of a
    GFF3 file that lacks it.
    """
    listed = [typed_query(source) for source in as_list(sources)]
    genes: list[Gene] = []
    genome = None
    for source in listed:
        if isinstance(source, Protein):
            genes += _genes_of(source)
            continue
        text = _text(source)  # Read once, as it may be a pipe.
        if genome := _genome(text, name_of(source), sequence, genetic_code):
            genes += map(_cleaned, genome.genes)
        elif text.strip():
            copy = io.StringIO(text)
            copy.name = name_of(source)
            genes += _genes_of(copy)
    names = distinct_names([gene.id for gene in genes])
    renamed = [replace(gene, id=name) for gene, name in zip(genes, names, strict=True)]
    return renamed, genome if len(listed) == 1 else None
