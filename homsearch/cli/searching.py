"""Commands that search."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import homsearch
from homsearch.cli.console import Meter, prints_to_terminal
from homsearch.cli.shared import (
    Device,
    EffortLevel,
    File,
    IndexFolder,
    Iterations,
    ModelName,
    Output,
    Overwrite,
    Scheduler,
    Threads,
)
from homsearch.options import COVERAGE, DEVICE, EFFORT, ITERATIONS, MIN_COVERAGE, MODEL, QVALUE
from homsearch.report.columns import ALIGNMENTS, Format
from homsearch.runtime.errors import InputError

if TYPE_CHECKING:
    from homsearch.index.reader import Index
    from homsearch.report.output import ResultWriter

Qvalue = Annotated[
    float | None, Option(help=f"Highest q-value to report; 1 lists every candidate. Default: {QVALUE}.")
]
Evalue = Annotated[float | None, Option(help="Highest E-value to report; replaces the default q-value cut.")]
MaxHits = Annotated[int | None, Option(help="Most targets for one query. Default: all.")]
Coverage = Annotated[float, Option(help="Least share of the query that a hit spans, 0 to 1.")]
NoSelf = Annotated[
    bool, Option("--no-self", help="Leave out a target with the query's identifier and sequence.")
]
AsSet = Annotated[
    bool | None,
    Option(
        "--as-set/--each",
        help="One query from all sequences of a file, or one from each. Default: --as-set for an alignment.",
    ),
]
Enrich = Annotated[
    Path | None,
    Option(metavar="DATABASE", help="Search with each query's relatives from this large index or file."),
]
FormatName = Annotated[
    Format | None, Option("--format", help="Default: by the output's name; table at a terminal; else tsv.")
]
MaxIdentity = Annotated[
    float | None,
    Option(
        metavar="PERCENT",
        help="In a3m, afa and stockholm, leave out a row more identical than this to an earlier one.",
    ),
]
Side = Annotated[Path, Argument(help="Proteins, or an index.")]
Columns = Annotated[str | None, Option(metavar="A,B", help="Columns to write; +A,B adds to the usual ones.")]


def _writer(
    output: Path | None,
    kind: Format | None,
    columns: str | None,
    force: bool,
    inputs: Sequence[object],
    max_identity: float | None = None,
    index: Index | None = None,
) -> ResultWriter:
    from homsearch.report.output import ResultWriter

    if kind is None and output is None and prints_to_terminal():
        kind = "table"
    annotations = index.database.annotation_columns if index else ()
    return ResultWriter(
        output, kind, columns, force, inputs, max_identity=max_identity, annotations=annotations
    )


def query(
    queries: Annotated[
        list[str], Argument(metavar="FASTA...", help="Proteins, an alignment, a typed sequence, or an index.")
    ],
    index: Annotated[
        list[Path] | None,
        Option(
            metavar="DIR", help="Repeat to search several. Default: $HOMSEARCH_INDEX, else the one in index/."
        ),
    ] = None,
    qvalue: Qvalue = None,
    evalue: Evalue = None,
    effort: EffortLevel = EFFORT,
    iterations: Iterations = ITERATIONS,
    max_hits: MaxHits = None,
    min_coverage: Coverage = MIN_COVERAGE,
    no_self: NoSelf = False,
    as_set: AsSet = None,
    enrich: Enrich = None,
    kind: FormatName = None,
    columns: Columns = None,
    max_identity: MaxIdentity = None,
    output: Output = None,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Search an index for homologs."""
    from homsearch.index.reader import Index

    opened = Index(index)
    writer = _writer(output, kind, columns, force, [*queries, enrich], max_identity, opened)
    writer.write(
        homsearch.query(
            queries, index=opened, qvalue=qvalue, evalue=evalue, effort=effort,
            iterations=iterations, max_hits=max_hits, min_coverage=min_coverage, no_self=no_self,
            as_set=as_set, enrich=enrich, device=device, threads=threads, scheduler=scheduler, progress=Meter,
        )
    )  # fmt: skip


def search(
    queries: Annotated[str, Argument(help="Proteins, an alignment, or a typed sequence.")],
    database: File,
    model: ModelName = MODEL,
    qvalue: Qvalue = None,
    evalue: Evalue = None,
    effort: EffortLevel = EFFORT,
    iterations: Iterations = ITERATIONS,
    max_hits: MaxHits = None,
    min_coverage: Coverage = MIN_COVERAGE,
    no_self: NoSelf = False,
    as_set: AsSet = None,
    enrich: Enrich = None,
    kind: FormatName = None,
    columns: Columns = None,
    max_identity: MaxIdentity = None,
    output: Output = None,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Search a file in one step, keeping no index."""
    writer = _writer(output, kind, columns, force, [queries, database, enrich], max_identity)
    writer.write(
        homsearch.search(
            queries, database, model=model, qvalue=qvalue, evalue=evalue, effort=effort,
            iterations=iterations, max_hits=max_hits, min_coverage=min_coverage, no_self=no_self,
            as_set=as_set, enrich=enrich, device=device, threads=threads, progress=Meter,
        )
    )  # fmt: skip


def rbh(
    a: Side,
    b: Side,
    model: ModelName = MODEL,
    qvalue: Annotated[float, Option(help="Highest q-value, in both directions.")] = QVALUE,
    co_orthologs: Annotated[
        bool, Option("--co-orthologs", help="Also pair the copies that arose after the two species split.")
    ] = False,
    effort: EffortLevel = EFFORT,
    kind: FormatName = None,
    columns: Columns = None,
    output: Output = None,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """List reciprocal best hits between two proteomes."""
    from homsearch.index.reader import index_among

    second = index_among(b)
    writer = _writer(output, kind, columns, force, [a, b], index=second)
    if writer.format in ("html", *ALIGNMENTS):
        raise InputError(f"rbh lists pairs, which the {writer.format} format does not suit; use tsv")
    writer.write(
        homsearch.rbh(
            a, second or b, qvalue=qvalue, co_orthologs=co_orthologs, effort=effort, model=model,
            device=device, threads=threads, scheduler=scheduler, progress=Meter,
        )
    )  # fmt: skip


def cluster(
    proteins: Annotated[
        Path | None,
        Argument(metavar="[INDEX_OR_FASTA]", help="An index, or proteins. Default: as for `query --index`."),
    ] = None,
    index: IndexFolder = None,
    model: ModelName = MODEL,
    qvalue: Annotated[float, Option(help="Highest q-value of a link.")] = QVALUE,
    effort: EffortLevel = EFFORT,
    min_coverage: Annotated[float, Option(help="Least share of both proteins that a link spans.")] = COVERAGE,
    output: Output = None,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Group proteins into families."""
    from homsearch.index.reader import Index, index_among
    from homsearch.report.destination import Destination
    from homsearch.report.tables import write_table

    opened = index_among(proteins) if proteins else Index(index)
    destination = Destination(output, opened.sources if opened else [proteins], force=force)
    families = homsearch.cluster(
        opened or proteins, qvalue=qvalue, effort=effort, min_coverage=min_coverage, model=model,
        device=device, threads=threads, scheduler=scheduler, progress=Meter,
    )  # fmt: skip
    rows = [{"representative": head, "member": one} for head, members in families.items() for one in members]
    write_table(rows, destination, header=False)
