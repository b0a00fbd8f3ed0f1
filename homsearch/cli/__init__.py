"""The command line: each command is a thin call of the library."""

import gc
import logging
import os
import signal
import sys

import typer

from homsearch.cli import indexing, interpreting, modelling, searching
from homsearch.cli.console import Messages
from homsearch.runtime.errors import HomsearchError

app = typer.Typer(
    help="Find distant protein homologs from sequence alone, with q-values.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    indexing.build_index, searching.query, searching.search, searching.rbh, searching.cluster,
    indexing.add, indexing.merge, indexing.info, modelling.benchmark, modelling.train,
    modelling.homolog_sets, interpreting.embed,
):  # fmt: skip
    app.command()(command)
app.command("map")(interpreting.draw_map)
app.add_typer(interpreting.interpret, name="interpret")


def main() -> None:
    # torch and numba make a million objects on import. Scanning them, then and at exit, takes over a second.
    gc.set_threshold(100_000)
    log = logging.getLogger("homsearch")
    log.addHandler(Messages())
    log.setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # Its retry notices would bury our one line.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So temporary files are removed.
    try:
        app(prog_name="homsearch")
    except HomsearchError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except MemoryError:
        sys.exit("error: out of memory; try fewer --threads, or a machine with more")
    finally:
        if "triton" not in sys.modules:  # Training imports it, and it would list its frozen objects as leaks.
            gc.freeze()
