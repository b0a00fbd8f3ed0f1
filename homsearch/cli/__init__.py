"""The command line: each command is a thin call of the library."""

import gc
import logging
import sys
from typing import Annotated

import typer

import homsearch
from homsearch.cli import (
    annotating,
    compiling,
    databases,
    indexing,
    interpreting,
    modelling,
    process,
    searching,
)
from homsearch.cli.console import Command, Messages, Quiet
from homsearch.runtime import first_use
from homsearch.runtime.errors import HomsearchError, is_out_of_memory

app = typer.Typer(
    help="Find distant protein homologs from sequence alone, with q-values.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    annotating.annotate, annotating.domains,
    indexing.build_index, searching.query, searching.search, searching.rbh, searching.cluster,
    indexing.add, indexing.merge, indexing.info, modelling.benchmark, modelling.train,
    modelling.calibrate, modelling.homolog_sets, interpreting.embed,
):  # fmt: skip
    app.command(cls=Command)(command)
app.command("map", cls=Command)(interpreting.draw_map)
app.add_typer(databases.databases, name="databases")
app.add_typer(interpreting.interpret, name="interpret")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"homsearch {homsearch.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """The options act through their callbacks."""


def _explain(error: Exception) -> str | None:
    """The line for a failure that is not a bug."""
    if isinstance(error, HomsearchError):
        return str(error)
    if is_out_of_memory(error):
        return "out of memory; try fewer --threads, or a machine with more"
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    return None


def main() -> None:
    process.prepare_streams()
    process.prepare_libraries()
    process.stop_on_signals()
    first_use.listeners.append(compiling.start_helpers)
    log = logging.getLogger("homsearch")
    log.addHandler(Messages())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="homsearch")
    except Exception as error:
        if (line := _explain(error)) is None:
            raise
        process.abandon_output()
        sys.exit(f"error: {line}")
    finally:
        if "triton" not in sys.modules:  # Training imports it, and it would list its frozen objects as leaks.
            gc.freeze()  # Exit would otherwise scan every object once more.
