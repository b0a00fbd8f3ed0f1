"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from homsearch.options import Effort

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
Threads = Annotated[int | None, Option(help="Default: the cores that this process may use.")]
Force = Annotated[
    bool, Option("--force", help="Replace the index in that folder; other files there are kept.")
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")]
Iterations = Annotated[
    int, Option(help="At most so many rounds; later ones search with the query and its sure hits.")
]
File = Annotated[Path, Argument(help="FASTA, GenBank or EMBL, maybe compressed.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")]
RegionTable = Annotated[
    Path | None, Option(metavar="TABLE", help="Take only these regions: protein, start and end.")
]
FindRegions = Annotated[bool, Option("--find-regions", help="Take only predicted disordered regions.")]
Overwrite = Annotated[bool, Option("--force", help="Replace the output even if it holds other sequences.")]
EffortLevel = Annotated[
    Effort,
    Option(help="quick compares letters alone; normal embeds the candidates that need it; full embeds all."),
]
