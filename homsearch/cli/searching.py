"""Commands that search."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import homsearch
from homsearch.cli.console import Meter
from homsearch.cli.shared import (
    Device,
    File,
    IndexArgument,
    IndexFolder,
    Iterations,
    ModelName,
    Output,
    Scheduler,
    Threads,
    check_output,
)
from homsearch.options import COVERAGE, ITERATIONS, QVALUE
from homsearch.report.columns import Format, choose_columns
from homsearch.runtime.errors import InputError

if TYPE_CHECKING:
    from homsearch.engine.hits import Result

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
FormatName = Annotated[Format | None, Option("--format", help="Default: table at a terminal, else tsv.")]
Columns = Annotated[str | None, Option(metavar="A,B", help="Columns to write; +A,B adds to the usual ones.")]


def _writer(
    output: Path | None, kind: Format | None, columns: str | None, inputs: Sequence[str | Path]
) -> Callable[[Iterable[Result]], None]:
    chosen: Format = kind or ("table" if output is None and sys.stdout.isatty() else "tsv")
    choose_columns(columns, chosen)
    check_output(output, inputs, folder_allowed=chosen == "a3m")
    return lambda results: homsearch.write_results(results, output, format=chosen, columns=columns)


def query(
    queries: Annotated[
        list[str], Argument(metavar="FASTA...", help="Proteins, an alignment, a typed sequence, or an index.")
    ],
    index: IndexFolder = None,
    qvalue: Qvalue = None,
    evalue: Evalue = None,
    iterations: Iterations = ITERATIONS,
    max_hits: MaxHits = None,
    min_coverage: Coverage = 0.0,
    no_self: NoSelf = False,
    as_set: AsSet = None,
    kind: FormatName = None,
    columns: Columns = None,
    output: Output = None,
    device: Device = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Search an index for homologs."""
    write = _writer(output, kind, columns, queries)
    write(
        homsearch.query(
            queries, index=index, qvalue=qvalue, evalue=evalue, iterations=iterations,
            max_hits=max_hits, min_coverage=min_coverage, no_self=no_self, as_set=as_set,
            device=device, threads=threads, scheduler=scheduler, progress=Meter,
        )
    )  # fmt: skip


def search(
    queries: Annotated[str, Argument(help="Proteins, an alignment, or a typed sequence.")],
    database: File,
    model: ModelName = "default",
    qvalue: Qvalue = None,
    evalue: Evalue = None,
    iterations: Iterations = ITERATIONS,
    max_hits: MaxHits = None,
    min_coverage: Coverage = 0.0,
    no_self: NoSelf = False,
    as_set: AsSet = None,
    kind: FormatName = None,
    columns: Columns = None,
    output: Output = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Search a file in one step, keeping no index."""
    write = _writer(output, kind, columns, [queries, database])
    write(
        homsearch.search(
            queries, database, model=model, qvalue=qvalue, evalue=evalue, iterations=iterations,
            max_hits=max_hits, min_coverage=min_coverage, no_self=no_self, as_set=as_set,
            device=device, threads=threads, progress=Meter,
        )
    )  # fmt: skip


def rbh(
    a: File,
    b: File,
    model: ModelName = "default",
    qvalue: Annotated[float, Option(help="Highest q-value, in both directions.")] = QVALUE,
    kind: FormatName = None,
    columns: Columns = None,
    output: Output = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """List reciprocal best hits between two proteomes."""
    if kind in ("html", "a3m"):
        raise InputError(f"rbh lists pairs, which the {kind} format does not suit; use tsv")
    write = _writer(output, kind, columns, [a, b])
    write(homsearch.rbh(a, b, qvalue=qvalue, model=model, device=device, threads=threads, progress=Meter))


def cluster(
    index: IndexArgument = None,
    named: IndexFolder = None,
    qvalue: Annotated[float, Option(help="Highest q-value of a link.")] = QVALUE,
    min_coverage: Annotated[float, Option(help="Least share of both proteins that a link spans.")] = COVERAGE,
    output: Output = None,
    threads: Threads = None,
) -> None:
    """Group an index's proteins into families."""
    from homsearch.report.output import write_text

    check_output(output, [])
    families = homsearch.cluster(
        index or named, qvalue=qvalue, min_coverage=min_coverage, threads=threads, progress=Meter
    )
    write_text((f"{head}\t{member}\n" for head, members in families.items() for member in members), output)
