"""Commands that name proteins and find their domains."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import homsearch
from homsearch.cli.console import Meter
from homsearch.cli.shared import Device, EffortLevel, Output, Overwrite, Scheduler, Threads
from homsearch.io.genes import STANDARD_CODE
from homsearch.options import DEVICE, EFFORT, QVALUE
from homsearch.workflows.annotation.formats import DOMAIN_DATABASE, NAME_DATABASE, DomainFormat

Input = Annotated[
    list[str], Argument(metavar="FILE...", help="Proteins, or a genome as GenBank, EMBL or GFF3; - is stdin.")
]
Qvalue = Annotated[float, Option(help="Highest q-value, across all the run's calls.")]
Dna = Annotated[Path | None, Option(metavar="FASTA", help="The DNA, for a GFF3 file without it.")]
GeneticCode = Annotated[int, Option(help="NCBI's translation table, for genes that state none.")]
_DATABASE = "A name from `databases list`, an index or a file. Repeat it for several. Default: {}."


def annotate(
    genome: Input,
    database: Annotated[
        list[str] | None, Option(metavar="NAME", help=_DATABASE.format(NAME_DATABASE))
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="The genome if named .gbk, .embl or .gff, else the table."
        ),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Write the table here, beside the genome.")
    ] = None,
    qvalue: Qvalue = QVALUE,
    effort: EffortLevel = EFFORT,
    only_hypothetical: Annotated[
        bool, Option("--only-hypothetical", help="Search only the proteins that have no name.")
    ] = False,
    rename: Annotated[bool, Option("--rename", help="Replace existing names too.")] = False,
    sequence: Dna = None,
    genetic_code: GeneticCode = STANDARD_CODE,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Name a genome's proteins from their homologs."""
    homsearch.annotate(
        genome, database=database or NAME_DATABASE, output=output or (None if table else "-"), table=table,
        qvalue=qvalue, effort=effort, only_hypothetical=only_hypothetical, rename=rename, sequence=sequence,
        genetic_code=genetic_code, force=force, device=device, threads=threads, scheduler=scheduler,
        progress=Meter,
    )  # fmt: skip


def domains(
    proteins: Input,
    database: Annotated[
        list[str] | None, Option(metavar="NAME", help=_DATABASE.format(DOMAIN_DATABASE))
    ] = None,
    output: Output = None,
    kind: Annotated[
        DomainFormat | None, Option("--format", help="Default: gff for an output so named, else table.")
    ] = None,
    qvalue: Qvalue = QVALUE,
    effort: EffortLevel = EFFORT,
    sequence: Dna = None,
    genetic_code: GeneticCode = STANDARD_CODE,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Find each protein's domains, without overlaps."""
    homsearch.domains(
        proteins, database=database or DOMAIN_DATABASE, output=output or "-", format=kind, qvalue=qvalue,
        effort=effort, sequence=sequence, genetic_code=genetic_code, force=force, device=device,
        threads=threads, scheduler=scheduler, progress=Meter,
    )  # fmt: skip
