"""Commands that show what a model sees."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

import homsearch
from homsearch.cli.console import Command, Meter
from homsearch.cli.shared import (
    Device,
    EffortLevel,
    File,
    Files,
    FindRegions,
    IndexArgument,
    IndexFolder,
    ModelName,
    Output,
    Overwrite,
    RegionTable,
    Threads,
)
from homsearch.options import DEVICE, EFFORT, MODEL, MUTANT_LETTERS, QVALUE, REGION_MODEL, TOP_FEATURES
from homsearch.runtime.errors import InputError

if TYPE_CHECKING:
    from homsearch.io.tables import Rows

interpret = Typer(help="Explain a model's features, or a hit.", no_args_is_help=True)
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw it: .png, .svg or .pdf.")]
Feature = Annotated[str, Option(help="max0 to max255, or avg0 to avg255.")]
Groups = Annotated[Path, Argument(help="A table of identifiers and labels.")]


def _table_writer(
    output: Path | None, plot: Path | None, force: bool, inputs: Sequence[object]
) -> Callable[[Rows], None]:
    from homsearch.report.destination import Destination
    from homsearch.report.tables import write_table

    if output and plot and output.resolve() == plot.resolve():
        raise InputError(f"--output and --plot are both {plot}; give each a file of its own")
    return partial(write_table, destination=Destination(output, inputs, force=force))


def _tabulate(
    function: str, output: Path | None, force: bool, *inputs: Any, plot: Path | None, **options: Any
) -> None:
    from homsearch import interpret

    write = _table_writer(output, plot, force, [source for source in inputs if isinstance(source, Path)])
    write(getattr(interpret, function)(*inputs, plot=plot, **options))


@interpret.command(cls=Command)
def top(
    regions: File,
    count: int = TOP_FEATURES,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """List each region's top features by z-score."""
    _tabulate("top_features", output, force, regions, count=count, model=model, plot=plot)


@interpret.command(cls=Command)
def logo(
    regions: File,
    feature: Annotated[list[str], Option(help="max0 to avg255; repeat for more.")],
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Make features' sequence logos from a large set of regions."""
    _tabulate("logos", output, force, regions, feature, model=model, plot=plot)


@interpret.command(cls=Command)
def mutations(
    region: File,
    feature: Feature,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Show how each point mutation of a region changes a feature."""
    _tabulate("mutation_map", output, force, region, feature, model=model, plot=plot)


@interpret.command(cls=Command)
def residues(
    regions: File,
    feature: Feature,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Give a feature's activation at each residue."""
    _tabulate("residue_profile", output, force, regions, feature, model=model, plot=plot)


@interpret.command(cls=Command)
def enrichment(
    regions: File,
    labels: Groups,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Test each feature in each labelled group."""
    _tabulate("enriched_features", output, force, regions, labels, model=model, plot=plot)


@interpret.command(cls=Command)
def neighbours(
    regions: File,
    labels: Groups,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Test whether nearest neighbours share labels."""
    _tabulate("neighbour_enrichment", output, force, regions, labels, model=model, plot=plot)


@interpret.command(cls=Command)
def classifier(
    regions: File,
    labels: Groups,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Test how well the features predict each label, and name those that do."""
    _tabulate("classifiers", output, force, regions, labels, model=model, plot=plot)


@interpret.command(cls=Command)
def predict(
    regions: File,
    labels: Groups,
    new: Annotated[Path, Argument(help="The regions to predict labels for.")],
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Learn labels from some regions, and give their probabilities for new ones."""
    _tabulate("predict_labels", output, force, regions, labels, new, model=model, plot=plot)


@interpret.command(cls=Command)
def features(
    regions: File,
    model: ModelName = REGION_MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
) -> None:
    """Map the features with UMAP, by their correlation over regions."""
    _tabulate("feature_map", output, force, regions, model=model, plot=plot)


@interpret.command(cls=Command)
def hit(
    query: File,
    target: File,
    letters: Annotated[str, Option(help="The amino acids to put at each position.")] = MUTANT_LETTERS,
    model: ModelName = MODEL,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Show which query residues carry the match with a target."""
    how = {"device": device, "threads": threads, "progress": Meter}
    _tabulate("match_map", output, force, query, target, letters=letters, model=model, plot=plot, **how)


def draw_map(
    index: IndexArgument = None,
    named: IndexFolder = None,
    query: Annotated[str | None, Option(metavar="FASTA", help="Map this protein's hits alone.")] = None,
    qvalue: Annotated[float, Option(help="Highest q-value of those hits.")] = QVALUE,
    effort: EffortLevel = EFFORT,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="Identifiers and labels, to colour by.")
    ] = None,
    umap: Annotated[bool, Option("--umap", help="Map the database with UMAP.")] = False,
    plot: Plot = None,
    output: Output = None,
    force: Overwrite = False,
    threads: Threads = None,
) -> None:
    """Map a database, or a query's neighbours, in two dimensions."""
    from homsearch.index.reader import Index

    opened = Index(index or named)
    write = _table_writer(output, plot, force, [query, labels, *opened.sources])
    write(
        homsearch.draw_map(
            opened, query=query, qvalue=qvalue, effort=effort, labels=labels, use_umap=umap, plot=plot,
            threads=threads, progress=Meter,
        )
    )  # fmt: skip


def embed(
    files: Files,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="An HDF5 file.")],
    model: ModelName = MODEL,
    regions: RegionTable = None,
    find_regions: FindRegions = False,
    force: Overwrite = False,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Write a vector for each protein or region, or for each entry of an index."""
    homsearch.embed(
        files, output, model=model, regions=regions, find_regions=find_regions, force=force, device=device,
        threads=threads, progress=Meter,
    )  # fmt: skip
