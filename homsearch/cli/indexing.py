"""Commands that write or inspect an index."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo

import homsearch
from homsearch.cli.console import Meter
from homsearch.cli.shared import Device, Files, Force, IndexArgument, IndexFolder, ModelName, Threads

if TYPE_CHECKING:
    from homsearch.index.reader import Index

log = logging.getLogger(__name__)


def _announce(index: "Index") -> None:
    log.info("%s holds %s proteins", index.folder, f"{len(index.database):,}")


def build_index(
    files: Files,
    index: Annotated[Path | None, Option(metavar="DIR", help="Default: index/<first file's stem>.")] = None,
    model: ModelName = "default",
    device: Device = "auto",
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Embed proteins into an index. Run it again to resume."""
    _announce(
        homsearch.build_index(
            files, index=index, model=model, device=device, threads=threads, force=force, progress=Meter
        )
    )


def add(files: Files, index: IndexFolder = None, device: Device = "auto", threads: Threads = None) -> None:
    """Add proteins to an index, embedding only the new ones."""
    _announce(homsearch.add_to_index(files, index=index, device=device, threads=threads, progress=Meter))


def merge(
    indexes: Annotated[list[Path], Argument(metavar="INDEX...", help="Indexes built with one model.")],
    index: Annotated[Path, Option(metavar="DIR", help="The new index.")],
    device: Device = "auto",
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Join indexes into a new one."""
    _announce(homsearch.merge_indexes(indexes, index=index, device=device, threads=threads, force=force))


def info(index: IndexArgument = None, named: IndexFolder = None) -> None:
    """Show what an index holds, and check its files."""
    found = homsearch.info(index or named)
    for name in ("folder", "format", "model", "proteins", "residues", "shards", "bytes", "search"):
        echo(f"{name:<9}{getattr(found, name)}")
    for record in found.skipped:
        echo(f"skipped  {record.id} ({record.reason})")
    for line in found.problems or ["intact"]:
        echo(f"files    {line}")
    if found.problems:
        raise Exit(1)
