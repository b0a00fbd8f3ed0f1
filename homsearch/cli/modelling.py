"""Commands that judge and train models."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import homsearch
from homsearch.cli.console import Meter
from homsearch.cli.shared import Device, EffortLevel, Iterations, Overwrite, Threads
from homsearch.options import DEVICE, EFFORT, FEWEST_HOMOLOGS, ITERATIONS, REDUNDANCY
from homsearch.training.settings import REGION_NETWORK, EncoderKind, Network, TrainSettings, Tune

log = logging.getLogger(__name__)
_NETWORK_HELP = f"Of --encoder cnn. Default: {REGION_NETWORK}."


def benchmark(
    database: Annotated[Path, Argument(help="Domains with SCOP or CATH labels after their identifiers.")],
    more_hits: Annotated[list[Path] | None, Argument(metavar="", hidden=True)] = None,
    queries: Annotated[Path | None, Option(help="Some of the database's domains. Default: all.")] = None,
    hits: Annotated[list[Path] | None, Option(metavar="TABLE...", help="Other programs' hit tables.")] = None,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="Keep or reuse the database's index here.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_PATH", help="Default: the index's, else default.")
    ] = None,
    effort: EffortLevel = EFFORT,
    iterations: Iterations = ITERATIONS,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw ROC curves and calibration: .png, .svg or .pdf.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON in place of a table.")] = False,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Measure sensitivity and error rates on labelled domains."""
    from homsearch.report.destination import Destination

    tables = [*(hits or ()), *(more_hits or ())]  # `--hits a b` leaves b as an argument.
    destination = Destination(None, [database, queries, *tables])
    scores = homsearch.benchmark(
        database, queries=queries, hits=tables, index=index, model=model, effort=effort,
        iterations=iterations, plot=plot, device=device, threads=threads, progress=Meter,
    )  # fmt: skip
    destination.write([json.dumps(scores), "\n"] if as_json else _measures(scores))


def _measures(scores: dict[str, dict[str, float]]) -> list[str]:
    """A table with a column for each program."""
    from homsearch.report.tables import cell, line

    rows = [["measure", *map(cell, scores)]]
    for measure in dict.fromkeys(name for column in scores.values() for name in column):
        style = ".2g" if measure.startswith("wilcoxon") else ".4f"
        rows.append([measure, *(cell(column.get(measure), style) for column in scores.values())])
    return [line(row, "\t") for row in rows]


def calibrate(
    sets: Annotated[
        Path, Argument(help="A folder with a file for each set, or FASTA with labels in headers.")
    ],
    model: Annotated[Path, Option(metavar="DIR", help="The model's folder, which gets the calibration.")],
    queries: Annotated[
        Path | None, Option(help="Those of the sets that the model never saw. Default: all.")
    ] = None,
    background: Annotated[Path | None, Option(help="Whole proteins, to search with decoys.")] = None,
    enrich: Annotated[
        str | None, Option(metavar="DATABASE", help="Also search with the queries' relatives in this.")
    ] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="Keep or reuse the sets' index here.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the check: .png, .svg or .pdf.")] = None,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Fit a model's scores and nulls to labelled sequences, and check them on held-out ones."""
    from homsearch.report.destination import Destination

    destination = Destination(None, [sets, queries, background])
    check = homsearch.calibrate(
        sets, model=model, queries=queries, background=background, enrich=enrich, index=index, plot=plot,
        device=device, threads=threads, progress=Meter,
    )  # fmt: skip
    destination.write(_measures({"held out": check}))


def train(
    sets: Annotated[
        list[Path], Argument(help="Folders with a file for each set, or FASTA with labels in headers.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="A new folder.")],
    encoder: Annotated[EncoderKind, Option(help="cnn is for disordered regions.")] = TrainSettings.encoder,
    network: Annotated[Network | None, Option(help=_NETWORK_HELP)] = None,
    start: Annotated[str, Option(metavar="NAME_OR_PATH", help="The model to fine-tune.")] = str(
        TrainSettings.start
    ),
    trunk: Annotated[str | None, Option(help="Train a new head on 8M, 35M, 150M, 650M or a folder.")] = None,
    layer: Annotated[
        list[int] | None, Option(help="A layer that the new head reads; repeat for more.")
    ] = None,
    tune: Annotated[
        Tune, Option(help="What learns: the profile head alone, both heads, or the trunk too.")
    ] = TrainSettings.tune,
    rank: Annotated[int, Option(help="Of --tune lora.")] = TrainSettings.rank,
    steps: Annotated[
        int | None, Option(help="Default: 300; 7000 for ordered, 1500 for shared, 80000 for paper.")
    ] = None,
    sets_per_batch: Annotated[
        int | None, Option(help="Default: 14; 64 for ordered and paper, 48 for shared.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(
            help="Default: 0.0003; 0.0015 for a new head, 0.01 for ordered, 0.002 for shared, "
            "0.0001 for paper."
        ),
    ] = None,
    trunk_rate: Annotated[float | None, Option(help="Default: 0.0005 for lora, 0.00005 for full.")] = None,
    seed: int = TrainSettings.seed,
    validation: Annotated[
        Path | None, Option(help="Held-out sets. Default: a fifth of the first source.")
    ] = None,
    background: Annotated[
        Path | None, Option(help="Stretches outside domains, for flanks and negatives.")
    ] = None,
    states: Annotated[Path | None, Option(help="3Di states of the first source, as FASTA.")] = None,
    alignments: Annotated[Path | None, Option(help="Structure alignments within the first source.")] = None,
    teacher: Annotated[
        str | None, Option(metavar="NAME_OR_PATH", help="A model to distil, or its index.")
    ] = None,
    unlabelled: Annotated[Path | None, Option(help="Proteins to distil on.")] = None,
    teacher_batch: Annotated[
        int, Option(help="Proteins to distil on in a step.")
    ] = TrainSettings.teacher_batch,
    device: Device = DEVICE,
    threads: Threads = None,
) -> None:
    """Train a model by reverse homology. Run it again to resume."""
    score = homsearch.train(
        sets, output, start=start, trunk=trunk, layers=tuple(layer or ()), tune=tune, steps=steps,
        sets_per_batch=sets_per_batch, learning_rate=learning_rate, seed=seed, validation=validation,
        background=background, states=states, alignments=alignments, teacher=teacher, unlabelled=unlabelled,
        encoder=encoder, network=network, rank=rank, trunk_rate=trunk_rate, teacher_batch=teacher_batch,
        device=device, threads=threads, progress=Meter,
    )  # fmt: skip
    measure = "The share picked from 400" if encoder == "cnn" else "ROC1"
    log.info(
        "%s on the held-out sets is %.3f; use the model with `build-index --model %s`", measure, score, output
    )


def homolog_sets(
    groups: Annotated[
        Path, Argument(help="A folder with a file for each ortholog group, or labelled FASTA.")
    ],
    regions: Annotated[
        Path, Option(metavar="TABLE", help="Protein, start and end of each reference region.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Labelled FASTA, for `train`.")],
    fewest: Annotated[int, Option(help="Sequences that a set must keep.")] = FEWEST_HOMOLOGS,
    redundancy: Annotated[float, Option(help="Higher drops more homologs that are alike.")] = REDUNDANCY,
    force: Overwrite = False,
    threads: Threads = None,
) -> None:
    """Cut sets of homologous regions out of aligned ortholog groups."""
    homsearch.homolog_sets(
        groups,
        regions,
        output,
        fewest=fewest,
        redundancy=redundancy,
        force=force,
        threads=threads,
        progress=Meter,
    )
