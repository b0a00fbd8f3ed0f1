"""Commands that show what a model sees."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import homsearch
from homsearch.cli.console import Meter
from homsearch.cli.shared import (
    Device,
    File,
    Files,
    FindRegions,
    IndexArgument,
    IndexFolder,
    ModelName,
    Output,
    RegionTable,
    Threads,
    check_output,
)
from homsearch.options import QVALUE

interpret = Typer(help="Explain a model's features, or a hit.", no_args_is_help=True)
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw it: .png, .svg or .pdf.")]
Feature = Annotated[str, Option(help="max0 to max255, or avg0 to avg255.")]
Groups = Annotated[Path, Argument(help="A table of identifiers and labels.")]


def _tabulate(function: str, output: Path | None, *inputs: Any, **options: Any) -> None:
    from homsearch import interpret
    from homsearch.report.output import write_table

    check_output(output, [source for source in inputs if isinstance(source, Path)])
    write_table(getattr(interpret, function)(*inputs, **options), output)


@interpret.command()
def top(
    regions: File, count: int = 5, model: ModelName = "idr", plot: Plot = None, output: Output = None
) -> None:
    """List each region's top features by z-score."""
    _tabulate("top_features", output, regions, count=count, model=model, plot=plot)


@interpret.command()
def logo(
    regions: File,
    feature: Annotated[list[str], Option(help="max0 to avg255; repeat for more.")],
    model: ModelName = "idr",
    plot: Plot = None,
    output: Output = None,
) -> None:
    """Make features' sequence logos from a large set of regions."""
    _tabulate("logos", output, regions, feature, model=model, plot=plot)


@interpret.command()
def mutations(
    region: File, feature: Feature, model: ModelName = "idr", plot: Plot = None, output: Output = None
) -> None:
    """Show how each point mutation of a region changes a feature."""
    _tabulate("mutation_map", output, region, feature, model=model, plot=plot)


@interpret.command()
def residues(
    regions: File, feature: Feature, model: ModelName = "idr", plot: Plot = None, output: Output = None
) -> None:
    """Give a feature's activation at each residue."""
    _tabulate("residue_profile", output, regions, feature, model=model, plot=plot)


@interpret.command()
def enrichment(
    regions: File, labels: Groups, model: ModelName = "idr", plot: Plot = None, output: Output = None
) -> None:
    """Test each feature in each labelled group."""
    _tabulate("enriched_features", output, regions, labels, model=model, plot=plot)


@interpret.command()
def neighbours(
    regions: File, labels: Groups, model: ModelName = "idr", plot: Plot = None, output: Output = None
) -> None:
    """Test whether nearest neighbours share labels."""
    _tabulate("neighbour_enrichment", output, regions, labels, model=model, plot=plot)


@interpret.command()
def features(regions: File, model: ModelName = "idr", plot: Plot = None, output: Output = None) -> None:
    """Map the features with UMAP, by their correlation over regions."""
    _tabulate("feature_map", output, regions, model=model, plot=plot)


@interpret.command()
def hit(
    query: File,
    target: File,
    letters: Annotated[str, Option(help="The amino acids to put at each position.")] = "A",
    model: ModelName = "default",
    plot: Plot = None,
    output: Output = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Show which query residues carry the match with a target."""
    how = {"device": device, "threads": threads, "progress": Meter}
    _tabulate("match_map", output, query, target, letters=letters, model=model, plot=plot, **how)


def draw_map(
    index: IndexArgument = None,
    named: IndexFolder = None,
    query: Annotated[str | None, Option(metavar="FASTA", help="Map this protein's hits alone.")] = None,
    qvalue: Annotated[float, Option(help="Highest q-value of those hits.")] = QVALUE,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="Identifiers and labels, to colour by.")
    ] = None,
    umap: Annotated[bool, Option("--umap", help="Map the database with UMAP.")] = False,
    plot: Plot = None,
    output: Output = None,
    threads: Threads = None,
) -> None:
    """Map a database, or a query's neighbours, in two dimensions."""
    from homsearch.report.output import write_table

    check_output(output, [source for source in (query, labels) if source])
    rows = homsearch.draw_map(
        index or named, query=query, qvalue=qvalue, labels=labels, use_umap=umap, plot=plot,
        threads=threads, progress=Meter,
    )  # fmt: skip
    write_table(rows, output)


def embed(
    files: Files,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="An HDF5 file.")],
    model: ModelName = "default",
    regions: RegionTable = None,
    find_regions: FindRegions = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Write a vector for each protein or region, or for each entry of an index."""
    check_output(output, [*files, *filter(None, [regions])])
    homsearch.embed(
        files, output, model=model, regions=regions, find_regions=find_regions, device=device,
        threads=threads, progress=Meter,
    )  # fmt: skip
