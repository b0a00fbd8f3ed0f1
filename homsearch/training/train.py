"""From homolog sets to a calibrated model."""

import hashlib
import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from homsearch.io.sequences import Source, first_few
from homsearch.io.sets import Member, read_sets
from homsearch.models.model import ALIASES, SHIPPED, Model, load_model
from homsearch.options import DEVICE, MODEL, REGION_MODEL
from homsearch.report.protected import refuse_inside_store
from homsearch.runtime.cache import is_writable
from homsearch.runtime.devices import choose_device
from homsearch.runtime.errors import InputError, OutputError
from homsearch.runtime.parallel import Stages, no_stages, thread_count
from homsearch.stats.scorers import scorers_of
from homsearch.training.calibrating import fit_calibration, named_apart
from homsearch.training.holdout import hold_out
from homsearch.training.language import train_language
from homsearch.training.regions import train_regions
from homsearch.training.settings import REGION_NETWORK, EncoderKind, Network, TrainSettings, Tune

log = logging.getLogger(__name__)
FEWEST_FOLDS = 20  # Fewer leave too little for a panel and for held-out unrelated pairs.
RIVALS = 5000  # Training members that the calibration searches too.
WORK = "unfinished"
_SCRATCH = re.compile(r"(checkpoint|features|families)-[0-9a-f]{16}\.(safetensors|int8)(\.\d+\.partial)?")


def _read(sets: Source | Sequence[Source], settings: TrainSettings) -> tuple[list[Member], list[Member]]:
    """The members to train on, and the held-out ones."""
    members = read_sets(sets, fewest=FEWEST_FOLDS)
    folds = {member.label.fold for member in members if member.source == 0}
    if len(folds) < FEWEST_FOLDS:
        raise InputError(
            f"the first source has {len(folds)} unrelated folds; at least {FEWEST_FOLDS} are needed"
        )
    if not settings.validation:
        return hold_out(members, np.random.default_rng(settings.seed))
    held = read_sets(settings.validation, fewest=2)
    if shared := sorted(folds & {member.label.fold for member in held}):
        raise InputError(f"{settings.validation} shares labels with the training sets: {first_few(shared)}")
    return members, held


def _calibrate(
    model: Model,
    members: list[Member],
    held: list[Member],
    settings: TrainSettings,
    *,
    device: str,
    threads: int | None,
    progress: Stages,
) -> None:
    """Search with the held-out members, among themselves and the first source's others."""
    log.info("calibrating on the held-out sets")
    first = [member for member in members if member.source == 0]
    rivals = [first[k] for k in np.random.default_rng(settings.seed).permutation(len(first))[:RIVALS]]
    labelled = named_apart([*held, *rivals])
    # The first searches need some calibration. That of the shipped model of the same kind is the nearest.
    shipped = load_model(SHIPPED / ALIASES[MODEL if model.kind.aligns else REGION_MODEL])
    model.calibration = {name: scorer.to_store() for name, scorer in scorers_of(shipped).items()}
    queries = [protein for protein, _ in labelled[: len(held)]]
    check = fit_calibration(model, labelled, queries, device=device, threads=threads, progress=progress)
    log.info(
        "at q = 0.01, %.3f of the held-out hits are false, and %.3f of the homologs are found",
        *check.error_rate(0.01),
    )


def _claim(folder: Path) -> None:
    """Refuse, before the long work, a folder that cannot take the model."""
    if folder.exists() and (
        not folder.is_dir() or any(path.name != WORK or not path.is_dir() for path in folder.iterdir())
    ):
        raise InputError(f"{folder} already exists and is not empty; choose another --output")
    refuse_inside_store(folder)
    if not is_writable(next(path for path in (folder, *folder.absolute().parents) if path.exists())):
        raise OutputError(f"cannot write {folder}; choose another --output")


def _clear(work: Path, settings: TrainSettings) -> None:
    """Remove what training put there. A user may have a folder of the same name."""
    if settings.unlabelled:
        shutil.rmtree(work / "taught", ignore_errors=True)
    with suppress(OSError):
        for path in work.iterdir():
            if _SCRATCH.fullmatch(path.name):
                path.unlink()
        work.rmdir()


def train(
    sets: Source | Sequence[Source],
    output: str | Path,
    *,
    encoder: EncoderKind = TrainSettings.encoder,
    network: Network | None = None,
    start: str | Path = TrainSettings.start,
    trunk: str | None = None,
    layers: Sequence[int] = (),
    tune: Tune = TrainSettings.tune,
    rank: int = TrainSettings.rank,
    steps: int | None = None,
    sets_per_batch: int | None = None,
    learning_rate: float | None = None,
    trunk_rate: float | None = None,
    seed: int = TrainSettings.seed,
    validation: Path | None = None,
    background: Path | None = None,
    states: Path | None = None,
    alignments: Path | None = None,
    teacher: str | Path | None = None,
    unlabelled: Path | None = None,
    teacher_batch: int = TrainSettings.teacher_batch,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> float:
    """Train a model into the new folder `output`, and return its score on the held-out sets.

    That is ROC1, or for `encoder="cnn"` the share of homologs picked from 400. With `trunk` and `layers`, a
    new head is trained; without, `start` is fine-tuned. docs/training.md explains each option. The same call
    resumes a run that was stopped.

    Raises:
        InputError: If the sets or an option cannot be used, or `output` holds something else.
        OutputError: If `output` cannot be written, or lies in an index or a model.
    """
    network = network or (REGION_NETWORK if encoder == "cnn" else TrainSettings.network)
    settings = TrainSettings(
        encoder=encoder, network=network, start=start, trunk=trunk, layers=layers, tune=tune, rank=rank,
        steps=steps, sets_per_batch=sets_per_batch, learning_rate=learning_rate, trunk_rate=trunk_rate,
        seed=seed, validation=validation, background=background, states=states, alignments=alignments,
        teacher=teacher, unlabelled=unlabelled, teacher_batch=teacher_batch,
    )  # fmt: skip
    folder = Path(output)
    _claim(folder)
    where = torch.device(choose_device(device))
    torch.set_num_threads(thread_count(threads))
    torch.manual_seed(settings.seed)
    members, held = _read(sets, settings)
    run = hashlib.sha256(repr((members, held, settings)).encode()).hexdigest()[:16]
    trainer = train_regions if settings.encoder == "cnn" else train_language
    model, best = trainer(
        members, held, settings, folder / WORK / f"checkpoint-{run}.safetensors", where, progress
    )
    _calibrate(model, members, held, settings, device=device, threads=threads, progress=progress)
    model.save(folder)
    _clear(folder / WORK, settings)
    return best
