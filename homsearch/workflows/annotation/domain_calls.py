"""Each protein's domains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from homsearch.io.genes import STANDARD_CODE, Gene
from homsearch.io.genomes import read_genes
from homsearch.io.gff import escaped
from homsearch.io.sources import Sources, as_list
from homsearch.io.text import Source
from homsearch.options import DEVICE, EFFORT, QVALUE, Effort, Options
from homsearch.report.columns import heading
from homsearch.report.destination import Destination, Output
from homsearch.report.provenance import Provenance, provenance
from homsearch.report.tables import write_table
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.annotation.evidence import (
    Databases,
    Evidence,
    annotation_columns,
    files_of,
    open_references,
)
from homsearch.workflows.annotation.formats import DOMAIN_DATABASE, DomainFormat, genome_format, write_records
from homsearch.workflows.annotation.matches import run_qvalues, without_overlaps


@dataclass(frozen=True)
class Domain:
    """One call. `start` and `end` are 1-based and inclusive; `coverage` is the share of the target."""

    query: str
    start: int
    end: int
    name: str
    description: str
    group: str | None  # The Pfam clan, or the SCOP or CATH superfamily.
    target: str
    accession: str
    database: str
    evalue: float
    qvalue: float
    identity: float
    coverage: float
    annotations: dict[str, str] = field(default_factory=dict, hash=False)  # The target's, from its index.


def call_domains(genes: Sequence[Gene], evidence: Evidence, qvalue: float) -> dict[str, list[Domain]]:
    """Each searched gene's domains in order, with q-values across all of them."""
    calls = [
        (gene, match)
        for gene in genes
        for match in without_overlaps(match for match in evidence[gene.sequence] if match.kind != "protein")
    ]
    found: dict[str, list[Domain]] = {gene.id: [] for gene in genes}
    qvalues = run_qvalues([match.evalue for _, match in calls], len(genes))
    for (gene, match), own in zip(calls, qvalues, strict=True):
        if own <= qvalue:
            name = match.target if match.kind == "family" else match.name
            found[gene.id].append(
                Domain(
                    gene.id, match.start, match.end, name, match.name, match.group or None, match.target,
                    match.accession, match.database, match.evalue, own, match.identity, match.tcov,
                    match.annotations,
                )
            )  # fmt: skip
    return found


def architecture(calls: Sequence[Domain]) -> str | None:
    """`SH3_1(87-134)~SH2(148-230)`."""
    return "~".join(f"{call.name}({call.start}-{call.end})" for call in calls) or None


def _gff(calls: Sequence[Domain], searches: Sequence[Provenance]) -> Iterator[str]:
    yield "##gff-version 3\n"
    yield from (f"# {key}: {value}\n" for search in searches for key, value in search.items())
    for number, call in enumerate(calls, 1):
        notes = {
            "ID": f"domain{number}", "Name": call.name, "Note": call.description, "accession": call.accession,
            "group": call.group, "database": call.database, "qvalue": f"{call.qvalue:.3g}",
        }  # fmt: skip
        notes |= {heading(name, notes): cell for name, cell in call.annotations.items()}
        attributes = ";".join(f"{key}={escaped(value)}" for key, value in notes.items() if value)
        protein = escaped(call.query, r"[^\w.:^*$@!+?|-]")
        place = f"{call.start}\t{call.end}\t{call.evalue:.3g}\t.\t."
        yield f"{protein}\thomsearch\tpolypeptide_domain\t{place}\t{attributes}\n"


def domains(
    proteins: Sources,
    *,
    database: Databases = DOMAIN_DATABASE,
    output: Output = None,
    format: DomainFormat | None = None,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    sequence: Source | None = None,
    genetic_code: int = STANDARD_CODE,
    force: bool = False,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> list[Domain]:
    """Find each protein's domains. No two calls share a residue.

    Args:
        proteins: Proteins or a genome, as for `annotate`.
        database: Family libraries or databases of domains: names, indexes or files.
        output: A file to write as well, or `-` for standard output.
        format: By default `gff` for an output so named, else `table`.
        qvalue: The highest q-value, across all the run's calls.
        scheduler: The address of a Dask cluster to search on.

    Raises:
        InputError: If the input or an option cannot be used.
        BadIndexError: If a database is not installed, or is damaged.
        OutputError: If the output cannot be written, or would destroy something.
    """
    options = Options(qvalue=qvalue, effort=effort, iterations=1)  # Later rounds blur the choice of family.
    if format not in (None, *get_args(DomainFormat)):
        raise InputError(f"format is {format}; choose from {', '.join(get_args(DomainFormat))}")
    listed = as_list(proteins)
    genes, _ = read_genes(listed, sequence=sequence, genetic_code=genetic_code)
    references = [
        replace(reference, kind="domain") if reference.kind == "protein" else reference
        for reference in open_references(database, device, threads)
    ]
    inputs = [*listed, sequence, *files_of(database, references)]
    destination = None if output is None else Destination(output, inputs, force=force)
    evidence = Evidence((gene.sequence for gene in genes), references, options, scheduler, progress)
    evidence.gather()
    found = call_domains(genes, evidence, qvalue)
    calls = [call for own in found.values() for call in own]
    if destination is None:
        pass
    elif format == "architecture":
        write_table(
            [{"query": name, "domains": architecture(own)} for name, own in found.items()], destination
        )
    elif format == "gff" or (format is None and genome_format(destination) == "GFF3"):
        destination.write(_gff(calls, [provenance(one.searcher.index, options) for one in references]))
    else:
        write_records(Domain, calls, destination, annotation_columns(references))
    evidence.journal.discard()
    return calls
