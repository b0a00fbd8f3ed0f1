"""From homolog sets to a calibrated model."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from homsearch.io.sequences import Source, first_few
from homsearch.io.sets import Member, read_sets
from homsearch.runtime.devices import choose_device
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages, thread_count
from homsearch.training.holdout import hold_out
from homsearch.training.language import train_language
from homsearch.training.regions import train_regions
from homsearch.training.settings import TrainSettings

FEWEST_FOLDS = 20  # Fewer leave too little for a panel and for held-out strangers.
WORK = "unfinished"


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


def train(
    sets: Source | Sequence[Source],
    output: str | Path,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Stages = no_stages,
    **options: Any,
) -> float:
    """Train a model into the new folder `output`, and return its score on the held-out sets.

    That is ROC1, or for `encoder="cnn"` the share of homologs picked from 400. `options` are the fields of
    `TrainSettings`. The same call resumes a run that was stopped.
    """
    settings, folder, where = TrainSettings(**options), Path(output), choose_device(device)
    if folder.exists() and (folder.is_file() or any(path.name != WORK for path in folder.iterdir())):
        raise InputError(f"{folder} already exists and is not empty; choose another --output")
    torch.set_num_threads(thread_count(threads))
    torch.manual_seed(settings.seed)
    members, held = _read(sets, settings)
    run = hashlib.sha256(repr((members, held, settings)).encode()).hexdigest()[:16]
    trainer = train_regions if settings.encoder == "cnn" else train_language
    model, best = trainer(
        members, held, settings, folder / WORK / f"checkpoint-{run}.safetensors", where, progress
    )
    model.save(folder)
    shutil.rmtree(folder / WORK, ignore_errors=True)
    return best
