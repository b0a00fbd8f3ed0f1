"""From homolog sets to a calibrated model."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from homsearch.devices import choose_device
from homsearch.encoders.esm import MAX_PIECE, Trunk, best_precision
from homsearch.encoders.head import Head
from homsearch.encoders.language import load_networks, open_trunk
from homsearch.encoders.model import TRUNKS, Model, TrunkSource, load_model, stored
from homsearch.errors import InputError
from homsearch.index.build import build_index
from homsearch.index.database import Database
from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index
from homsearch.parallel import Stages, no_stages, thread_count
from homsearch.sequences import Source, first_few, read_proteins
from homsearch.training.batches import Sampler
from homsearch.training.distil import Lessons
from homsearch.training.examples import Examples, make_examples
from homsearch.training.features import Crop, LiveFeatures, cache_features, fit_standardisation
from homsearch.training.holdout import Holdout, hold_out
from homsearch.training.loop import fit
from homsearch.training.objective import DROPOUT, Objective
from homsearch.training.sets import read_sets
from homsearch.training.settings import TrainSettings
from homsearch.training.structures import read_structures
from homsearch.training.tuning import export_changes, open_to_change

log = logging.getLogger(__name__)
FEWEST_FOLDS = 20  # Fewer leave too little for a panel and for held-out strangers.
HIDDEN = 512
NEW_RATE, FINE_RATE = 1.5e-3, 3e-4
TRUNK_RATES = {"lora": 5e-4, "full": 5e-5}
WORK = "unfinished"


def _read(sets: Source | Sequence[Source], settings: TrainSettings) -> tuple[Examples, Examples]:
    """The examples to train on, and the held-out ones."""
    members = read_sets(sets, fewest=FEWEST_FOLDS)
    folds = {member.label.fold for member in members if member.source == 0}
    if len(folds) < FEWEST_FOLDS:
        raise InputError(
            f"the first source has {len(folds)} unrelated folds; at least {FEWEST_FOLDS} are needed"
        )
    if settings.validation:
        held = read_sets(settings.validation, fewest=2)
        if shared := sorted(folds & {member.label.fold for member in held}):
            raise InputError(
                f"{settings.validation} shares labels with the training sets: {first_few(shared)}"
            )
    else:
        members, held = hold_out(members, np.random.default_rng(settings.seed))
    background = [p.sequence for p in read_proteins(settings.background)] if settings.background else []
    plain = Examples()
    for member in held:
        sequence = member.sequence[member.start : member.end][:MAX_PIECE]
        plain.add_run([[replace(member, sequence=sequence, start=0, end=len(sequence))]])
    return make_examples(members, background, np.random.default_rng(settings.seed)), plain


def _taught(settings: TrainSettings, work: Path, **how: Any) -> Database | None:
    """The teacher's vectors: an index that was given, or one of the unlabelled proteins, built in `work`."""
    if settings.teacher is None:
        return None
    if settings.unlabelled:
        index = build_index(settings.unlabelled, index=work / "taught", model=settings.teacher, force=True, **how)
    elif Path(settings.teacher, MANIFEST).is_file():
        index = Index(settings.teacher)
    else:
        raise InputError("distillation needs --unlabelled proteins, or an index as the --teacher")
    if not index.model.aligns:
        raise InputError(f"the teacher {settings.teacher} has no vectors for residues; choose a language model")
    return index.database


def _networks(settings: TrainSettings) -> tuple[TrunkSource, Trunk, Head, dict[str, np.ndarray]]:
    """Also the starting model's changes to its trunk."""
    if not settings.trunk:
        start = load_model(settings.start)
        return start.trunk, *load_networks(start), start.part("trunk")
    if settings.trunk not in TRUNKS and not Path(settings.trunk).is_dir():
        raise InputError(
            f"no trunk {settings.trunk}; choose {', '.join(TRUNKS)}, or a folder with an ESM-2 checkpoint"
        )
    source = TRUNKS.get(settings.trunk) or TrunkSource(str(Path(settings.trunk).absolute()))
    trunk = open_trunk(source, sorted(set(settings.layers)))
    return source, trunk, Head(trunk.width * len(trunk.taps), HIDDEN), {}


def _run_name(examples: Examples, settings: TrainSettings) -> str:
    labels = [member.label for member in examples.members]
    return hashlib.sha256(
        np.concatenate(examples.tokens).tobytes() + repr((labels, settings)).encode()
    ).hexdigest()[:16]


def train(
    sets: Source | Sequence[Source],
    output: str | Path,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Stages = no_stages,
    **options: Any,
) -> float:
    """Train a model into the new folder `output`, and return its ROC1 on the held-out sets.

    `options` are the fields of `TrainSettings`. The same call resumes a run that was stopped.
    """
    settings, folder, workers, where = (
        TrainSettings(**options),
        Path(output),
        thread_count(threads),
        choose_device(device),
    )
    if folder.exists() and (folder.is_file() or any(path.name != WORK for path in folder.iterdir())):
        raise InputError(f"{folder} already exists and is not empty; choose another --output")
    torch.set_num_threads(workers)
    torch.manual_seed(settings.seed)
    examples, held = _read(sets, settings)
    structures = read_structures(examples, settings.states, settings.alignments)
    source, trunk, head, earlier = _networks(settings)
    taught = _taught(settings, work := folder / WORK, device=device, threads=workers, progress=progress)
    lessons = Lessons(taught, examples, settings.teacher_batch) if taught else None
    frozen = settings.tune == "head"
    changes = {} if frozen else open_to_change(trunk, settings.rank if settings.tune == "lora" else None)
    trunk.use(best_precision(where) if frozen else "fp32").to(where)
    if settings.trunk:
        fit_standardisation(trunk, head, examples)
    head.to(where)
    work.mkdir(parents=True, exist_ok=True)

    def objective(part: Examples, stage: str) -> Objective:
        features: Callable[[Sequence[Crop]], Tensor] = LiveFeatures(trunk, head, part)
        if frozen:
            features = cache_features(trunk, head, part, work, threads=workers, progress=progress(stage))
        return Objective(head, features, workers, 0 if lessons else DROPOUT).to(where)

    trainer = objective(examples, "embedding")
    holdout = Holdout(examples, held, trainer, objective(held, "embedding held-out sets"), workers)
    sampler = Sampler(examples, structures, settings.sets_per_batch)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        return trainer(sampler.draw(rng)) | (lessons.losses(trainer, rng) if lessons else {})

    module = nn.ModuleDict({"trainer": trainer, "changes": nn.ModuleList(changes.values())})
    rate = settings.learning_rate or (NEW_RATE if settings.trunk else FINE_RATE)
    rates = {
        name: rate if name.startswith("trainer") else settings.trunk_rate or TRUNK_RATES[settings.tune]
        for name, _ in module.named_parameters()
    }
    checkpoint = work / f"checkpoint-{_run_name(examples, settings)}.safetensors"
    best = fit(
        module, losses, holdout.roc1, rates=rates, steps=settings.steps, seed=settings.seed,
        checkpoint=checkpoint, progress=progress("training"),
    )  # fmt: skip

    log.info("calibrating on held-out strangers")
    panel, null = holdout.calibrate()
    weights = stored("head", head.state_dict()) | stored("trunk", export_changes(changes, earlier))
    weights |= {f"null.{name}": value for name, value in asdict(panel).items()}
    config = {"trunk": asdict(source), "trunk_fingerprint": trunk.fingerprint, "taps": list(trunk.taps)}
    Model("esm2", config | {"scoring": asdict(holdout.scoring)}, weights, null).save(folder)
    shutil.rmtree(work, ignore_errors=True)
    return best
