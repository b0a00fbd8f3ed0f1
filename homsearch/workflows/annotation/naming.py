"""A name for each protein of a genome."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from homsearch.io.genes import STANDARD_CODE, Gene, Genome
from homsearch.io.genomes import read_genes
from homsearch.io.products import HYPOTHETICAL, tidied
from homsearch.io.sources import Sources, as_list
from homsearch.io.text import Source
from homsearch.options import DEVICE, EFFORT, QVALUE, Effort, Options
from homsearch.report.destination import Destination, Output
from homsearch.report.provenance import program
from homsearch.runtime.errors import InputError, OutputError
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.annotation.domain_calls import architecture, call_domains
from homsearch.workflows.annotation.evidence import (
    Databases,
    Evidence,
    annotation_columns,
    files_of,
    open_references,
)
from homsearch.workflows.annotation.formats import (
    GENOME_SUFFIXES,
    NAME_DATABASE,
    genome_format,
    write_records,
)
from homsearch.workflows.annotation.matches import NAMING_COLUMNS, run_qvalues, strongest_first
from homsearch.workflows.annotation.voting import Call, Level, choose_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Annotation:
    """One protein's row. `level` and the later fields describe the evidence for `suggested`.

    `product` is that name, unless the protein came with one that it keeps. At level `none`, a target is the
    best hit, whose own name says nothing.
    """

    query: str
    product: str
    gene: str | None = None
    level: Level = "none"
    target: str | None = None
    accession: str | None = None
    database: str | None = None
    evalue: float | None = None
    qvalue: float | None = None
    identity: float | None = None
    coverage: float | None = None
    agreeing: int | None = None
    voters: int | None = None
    domains: str | None = None
    suggested: str | None = None
    original: str | None = None
    annotations: dict[str, str] = field(default_factory=dict, hash=False)  # The target's, from its index.


def _is_named(gene: Gene) -> bool:
    return bool(tidied(gene.product))


def _calls(genes: Sequence[Gene], evidence: Evidence, highest: float) -> dict[str, tuple[Call, float]]:
    """Each name that passes, with its q-value. A protein's name is one test."""
    calls = {gene.id: call for gene in genes if (call := choose_name(evidence[gene.sequence]))}
    qvalues = run_qvalues([call.match.evalue for call in calls.values()], len(genes))
    return {name: (calls[name], own) for name, own in zip(calls, qvalues, strict=True) if own <= highest}


def _row(gene: Gene, evidence: Evidence, called: tuple[Call, float] | None, rename: bool) -> Annotation:
    row = Annotation(
        gene.id, gene.product or HYPOTHETICAL, gene.symbol or None, original=gene.product or None
    )
    match = called[0].match if called else min(evidence[gene.sequence], key=strongest_first, default=None)
    if match is None or (match.name and not called):
        return row
    row = replace(
        row, target=match.target, accession=match.accession, database=match.database, evalue=match.evalue,
        identity=match.identity, coverage=match.qcov, annotations=match.annotations,
    )  # fmt: skip
    if called is None:
        return row
    call, qvalue = called
    row = replace(
        row,
        level=call.level,
        qvalue=qvalue,
        agreeing=call.agreeing,
        voters=call.voters,
        suggested=call.product,
    )
    if _is_named(gene) and not rename:
        return row
    # A gene's symbol is also on features that are not rewritten, so one that it has always stays.
    return replace(row, product=call.product, gene=gene.symbol or call.gene or None)


def _is_new(row: Annotation) -> bool:
    return row.product == row.suggested != row.original


def _qualifiers(gene: Gene, row: Annotation) -> dict[str, str]:
    note = (
        f"{program()}: {row.level} level, from {row.database}:{row.accession}, "
        f"{row.identity:.0f} percent identical, q-value {row.qvalue:.2g}"
    )
    note += f"; domains {row.domains}" if row.domains else ""
    note += f"; was {gene.product}" if gene.product not in ("", HYPOTHETICAL) else ""
    note += "".join(
        f"; {name} {cell}" for name, cell in row.annotations.items() if name not in NAMING_COLUMNS
    )
    symbol = {"gene": row.gene} if row.gene and not gene.symbol else {}
    return {**symbol, "product": row.product, "note": note}


def _check_format(destination: Destination, genome: Genome | None) -> None:
    if (wanted := genome_format(destination)) is None:
        return
    if genome is None:
        raise OutputError(
            f"{destination.name} needs one genome as the input; for proteins, write a .tsv table"
        )
    if wanted != genome.format:
        suffix = GENOME_SUFFIXES[genome.format][0]
        raise OutputError(
            f"the genome is {genome.format} and is written back as such; name the output {suffix}"
        )


def _summarize(genes: Sequence[Gene], rows: Sequence[Annotation]) -> None:
    levels = Counter(row.level for row in rows if _is_new(row))
    kept = sum(_is_named(gene) and not _is_new(row) for gene, row in zip(genes, rows, strict=True))
    log.info(
        "%d proteins: %d named (%d ortholog, %d family, %d superfamily), "
        "%d keep their name, %d stay hypothetical",
        len(rows), levels.total(), levels["ortholog"], levels["family"], levels["superfamily"], kept,
        len(rows) - levels.total() - kept,
    )  # fmt: skip


def annotate(
    genome: Sources,
    *,
    database: Databases = NAME_DATABASE,
    output: Output = None,
    table: Output = None,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    only_hypothetical: bool = False,
    rename: bool = False,
    sequence: Source | None = None,
    genetic_code: int = STANDARD_CODE,
    force: bool = False,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> list[Annotation]:
    """Name proteins from their homologs. Every protein gets a row, in the input's order.

    The same call resumes a run that was stopped.

    Args:
        genome: GenBank, EMBL or GFF3; or proteins, as `query` takes them.
        database: One or more names from `list_databases`, indexes, or files of proteins.
        output: A file to write as well: the genome if it is named as one, else the table.
        table: Where the table goes when `output` is the genome.
        qvalue: The highest q-value of a name, across all the proteins that are searched.
        effort: That of the deep search, which only the proteins without a close, named hit get.
        only_hypothetical: Search only the proteins that have no name.
        rename: Replace existing names too, where there is a call.
        sequence: The DNA as FASTA, for a GFF3 file without it.
        genetic_code: NCBI's number, for genes that state none.
        scheduler: The address of a Dask cluster to search on.

    Raises:
        InputError: If the input or an option cannot be used.
        BadIndexError: If a database is not installed, or is damaged.
        OutputError: If an output cannot be written, or would destroy something.
    """
    options = Options(qvalue=qvalue, effort=effort)
    if rename and only_hypothetical:
        raise InputError("--rename needs the named proteins searched; leave out --only-hypothetical")
    listed = as_list(genome)
    genes, file = read_genes(listed, sequence=sequence, genetic_code=genetic_code)
    references = open_references(database, device, threads)
    inputs = [*listed, sequence, *files_of(database, references)]
    destinations = [Destination(name, inputs, force=force) for name in (output, table) if name is not None]
    for destination in destinations:
        _check_format(destination, file)
    if len({one.path and one.path.resolve() for one in destinations}) < len(destinations):
        raise OutputError("--output and --table name the same file; give each its own")

    searched = [gene for gene in genes if not (only_hypothetical and _is_named(gene))]
    evidence = Evidence((gene.sequence for gene in searched), references, options, scheduler, progress)
    evidence.gather()
    calls = _calls(searched, evidence, qvalue)
    found = call_domains(searched, evidence, qvalue)
    rows = [
        replace(
            _row(gene, evidence, calls.get(gene.id), rename), domains=architecture(found.get(gene.id, []))
        )
        for gene in genes
    ]

    for destination in destinations:
        if file and genome_format(destination):
            pairs = zip(genes, rows, strict=True)
            changes = {gene.place: _qualifiers(gene, row) for gene, row in pairs if _is_new(row)}
            destination.write(file.rewritten(changes))
        else:
            write_records(Annotation, rows, destination, annotation_columns(references))
    evidence.journal.discard()
    _summarize(genes, rows)
    return rows
