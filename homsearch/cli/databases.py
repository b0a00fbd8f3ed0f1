"""Commands for the databases that have a name."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import homsearch
from homsearch.cli.console import Command, Meter
from homsearch.cli.shared import Device, Threads
from homsearch.options import DEVICE
from homsearch.runtime.errors import InputError
from homsearch.runtime.places import DATABASE_NAMES

databases = Typer(
    help="Install public databases under short names.", no_args_is_help=True, rich_markup_mode=None
)


@databases.command("list", cls=Command)
def list_databases() -> None:
    """Show the databases, and which are installed."""
    from homsearch.report.destination import Destination
    from homsearch.report.tables import write_table

    rows = [
        {
            "name": one.name, "installed": "yes" if one.folder else "no", "release": one.release,
            "fetched": one.fetched, "entries": one.entries, "licence": one.licence, "holds": one.title,
        }
        for one in homsearch.list_databases()
    ]  # fmt: skip
    write_table(rows, Destination(None))


@databases.command(cls=Command)
def get(
    name: Annotated[str, Argument(help=f"One of {', '.join(DATABASE_NAMES)}.")],
    more: Annotated[list[Path] | None, Argument(metavar="FILE", hidden=True)] = None,
    files: Annotated[
        list[Path] | None, Option("--from", metavar="FILE...", help="Use these files, and download nothing.")
    ] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="A copy of the publisher's folder.")] = None,
    model: Annotated[str | None, Option(metavar="NAME_OR_PATH", help="As for build-index.")] = None,
    vectors: Annotated[bool | None, Option("--vectors/--no-vectors", help="As for build-index.")] = None,
    force: Annotated[bool, Option("--force", help="Build it again even if it is up to date.")] = False,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Download, verify and index a database, or update it."""
    if more and not files:  # An option takes one value, so the further files of --from arrive as arguments.
        raise InputError(f"unexpected {more[0]}; get one database at a time, and put --from before files")
    homsearch.get_database(
        name, files=[*(files or ()), *(more or ())], mirror=mirror, model=model, vectors=vectors, force=force,
        device=device, threads=threads, progress=Meter,
    )  # fmt: skip
