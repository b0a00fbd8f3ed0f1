"""Options that several commands take."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from homsearch.runtime.errors import InputError

Files = Annotated[
    list[Path], Argument(metavar="FASTA...", help="FASTA, GenBank or EMBL, maybe compressed; - is stdin.")
]
IndexFolder = Annotated[
    Path | None,
    Option("--index", metavar="DIR", help="Default: $HOMSEARCH_INDEX, else the only index under index/."),
]
IndexArgument = Annotated[Path | None, Argument(metavar="[INDEX]", help="Default: as for `query --index`.")]
ModelName = Annotated[
    str,
    Option(
        metavar="NAME_OR_PATH", help="fast, default, sensitive, idr, protembed, or a folder from `train`."
    ),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Threads = Annotated[int | None, Option(help="Default: all cores.")]
Force = Annotated[
    bool, Option("--force", help="Replace the index in that folder; other files there are kept.")
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")]
Iterations = Annotated[
    int, Option(help="Rounds; each after the first searches with the average of the hits so far.")
]
File = Annotated[Path, Argument(help="FASTA, GenBank or EMBL, maybe compressed.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")]
RegionTable = Annotated[
    Path | None, Option(metavar="TABLE", help="Take only these regions: protein, start and end.")
]
FindRegions = Annotated[bool, Option("--find-regions", help="Take only predicted disordered regions.")]


def check_output(output: Path | None, inputs: Sequence[str | Path], *, folder_allowed: bool = False) -> None:
    """Refuse a wrong --output before the long work."""
    if output is None or str(output) == "-":
        return
    folder = output if output.is_dir() else output.parent
    if output.is_dir() and not folder_allowed:
        raise InputError(f"{output} is a folder; give --output a file name")
    if not folder.is_dir() or not os.access(output if output.exists() else folder, os.W_OK):
        raise InputError(f"cannot write {output}: its folder is missing, or it is read-only")
    if output.is_file() and any(os.path.exists(source) and output.samefile(source) for source in inputs):
        raise InputError(f"{output} is also an input; choose another --output")
    if output.is_file() and output.suffix in (".json", ".h5", ".faiss") and any(folder.glob("shard-*.h5")):
        raise InputError(f"{output} is part of an index; choose another --output")
