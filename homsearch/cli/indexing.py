"""Commands that write or inspect an index."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo

import homsearch
from homsearch.cli.console import Meter
from homsearch.cli.shared import (
    Device,
    Files,
    FindRegions,
    Force,
    IndexArgument,
    IndexFolder,
    RegionTable,
    Scheduler,
    Threads,
)
from homsearch.models.protembed.settings import USUAL, LabelTask
from homsearch.options import DEVICE

if TYPE_CHECKING:
    from homsearch.index.info import IndexInfo
    from homsearch.index.reader import Index

log = logging.getLogger(__name__)
Families = Annotated[
    bool | None,
    Option(
        "--families/--each",
        help="One target from each alignment, or from each row. "
        "Default: --families for a folder, a Stockholm file of several alignments, or an addition to such.",
    ),
]
Enrich = Annotated[
    Path | None,
    Option(
        metavar="DATABASE", help="Average each target's vectors with its relatives' in this large database."
    ),
]
Annotations = Annotated[
    Path | None, Option(metavar="TABLE", help="Identifiers and further columns, which hits then show.")
]


def _announce(index: Index) -> None:
    kind = (
        "regions"
        if index.model.kind.takes_regions
        else "targets"
        if index.manifest.is_library
        else "proteins"
    )
    log.info("%s holds %s %s", index.folder, f"{len(index.database):,}", kind)


def build_index(
    files: Files,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="Default: $HOMSEARCH_INDEX, else index/<first file's stem>.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_PATH",
            help="fast, default, sensitive, idr, protembed, or a folder from `train`. "
            "Default: the index's own, else default.",
        ),
    ] = None,
    vectors: Annotated[
        bool | None,
        Option(
            "--vectors/--no-vectors",
            help="Embed every protein now; also completes an index. Default: up to 5 million residues.",
        ),
    ] = None,
    compact: Annotated[
        bool, Option("--compact", help="A third of the size, for a little sensitivity.")
    ] = False,
    families: Families = None,
    enrich: Enrich = None,
    annotations: Annotations = None,
    regions: RegionTable = None,
    find_regions: FindRegions = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
    force: Force = False,
    features: Annotated[
        str, Option(help="ProtEmbed: psiblast, hhsearch, or a table of hits.")
    ] = USUAL.program,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="ProtEmbed: identifiers and classes.")
    ] = None,
    label_task: Annotated[LabelTask, Option(help="ProtEmbed: how it learns --labels.")] = USUAL.label_task,
    structure_pairs: Annotated[
        Path | None, Option(metavar="TABLE", help="ProtEmbed: two identifiers and a structure score.")
    ] = None,
    structure_cutoff: Annotated[
        float, Option(help="ProtEmbed: the score of a similar pair.")
    ] = USUAL.structure_cutoff,
    dimensions: Annotated[int | None, Option(help="ProtEmbed: 250, or 100 for hhsearch.")] = None,
    learning_rate: Annotated[float | None, Option(help="ProtEmbed: 0.02.")] = None,
    epochs: Annotated[
        int | None, Option(help="ProtEmbed: of 20,000 tuples; 150, or fewer for few proteins.")
    ] = None,
    sigma: Annotated[float, Option(help="ProtEmbed: a hit weighs exp(-E/sigma).")] = USUAL.sigma,
) -> None:
    """Make proteins or families searchable. Run it again to resume."""
    built = homsearch.build_index(
        files, index=index, model=model, vectors=vectors, compact=compact, families=families,
        enrich=enrich, annotations=annotations, regions=regions, find_regions=find_regions, device=device,
        threads=threads, scheduler=scheduler, force=force, progress=Meter,
        features=features, labels=labels, label_task=label_task,
        structure_pairs=structure_pairs, structure_cutoff=structure_cutoff, dimensions=dimensions,
        learning_rate=learning_rate, epochs=epochs, sigma=sigma,
    )  # fmt: skip
    _announce(built)


def add(
    files: Files,
    index: IndexFolder = None,
    families: Families = None,
    enrich: Enrich = None,
    annotations: Annotations = None,
    regions: RegionTable = None,
    find_regions: FindRegions = False,
    device: Device = DEVICE,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Add new proteins to an index, and replace corrected ones."""
    extended = homsearch.add_to_index(
        files, index=index, families=families, enrich=enrich, annotations=annotations, regions=regions,
        find_regions=find_regions, device=device, threads=threads, scheduler=scheduler, progress=Meter,
    )  # fmt: skip
    _announce(extended)


def merge(
    indexes: Annotated[list[Path], Argument(metavar="INDEX...", help="Indexes built with one model.")],
    index: Annotated[Path, Option(metavar="DIR", help="The new index.")],
    device: Device = DEVICE,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Join indexes into a new one."""
    _announce(homsearch.merge_indexes(indexes, index=index, device=device, threads=threads, force=force))


def _lines(found: IndexInfo) -> Iterator[tuple[str, object]]:
    for name in ("folder", "format", "model", "proteins", "residues", "shards", "bytes", "search"):
        yield name, getattr(found, name)
    yield "vectors", "yes" if found.vectors else "no"
    for place in found.enriched_from:
        yield "enriched", f"from {place}"
    if found.annotations:
        yield "columns", ", ".join(found.annotations)
    yield "cache", f"{found.cache_bytes} bytes"
    for path in found.sources:
        yield "source", f"{path} (changed since)" if path in found.changed_sources else path
    for record in found.skipped:
        yield "skipped", f"{record.id} ({record.reason})"
    for problem in found.problems or ["intact"]:
        yield "files", problem


def info(
    index: IndexArgument = None,
    named: IndexFolder = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what an index holds, and check its files."""
    found = homsearch.info(index or named)
    if as_json:
        echo(json.dumps(asdict(found), indent=1, default=str))
    else:
        # As bytes, because a path need not be valid text.
        echo("\n".join(f"{name:<9}{value}" for name, value in _lines(found)).encode(errors="surrogateescape"))
    if found.problems:
        raise Exit(1)
