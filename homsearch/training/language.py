"""Training a language model's heads, and its trunk if asked."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index
from homsearch.io.sequences import read_proteins
from homsearch.io.sets import Member
from homsearch.models.esm.checkpoints import TRUNKS, TrunkSource
from homsearch.models.esm.encoder import load_networks, open_trunk
from homsearch.models.esm.head import Head
from homsearch.models.esm.network import MAX_PIECE
from homsearch.models.esm.precision import best_precision
from homsearch.models.esm.profile_head import ProfileHead
from homsearch.models.esm.trunk import Trunk
from homsearch.models.model import Model, load_model, stored
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages
from homsearch.training.batches import Sampler
from homsearch.training.distil import Lessons
from homsearch.training.examples import Examples, make_examples
from homsearch.training.features import Crop, LiveFeatures, cache_features, fit_standardisation
from homsearch.training.holdout import Holdout
from homsearch.training.loop import fit
from homsearch.training.objective import DROPOUT, Objective
from homsearch.training.profiles import ProfileObjective
from homsearch.training.settings import TrainSettings
from homsearch.training.structures import read_structures
from homsearch.training.tuning import export_changes, open_to_change
from homsearch.workflows.indexing import build_index

log = logging.getLogger(__name__)
HIDDEN = 512
TRUNK_RATES = {"lora": 5e-4, "full": 5e-5}
NEW_PROFILE_RATE = 2e-3


def _plain(held: Sequence[Member]) -> Examples:
    """Held-out members are judged bare, with no flanks."""
    plain = Examples()
    for member in held:
        sequence = member.sequence[member.start : member.end][:MAX_PIECE]
        plain.add_run([[replace(member, sequence=sequence, start=0, end=len(sequence))]])
    return plain


def _taught(settings: TrainSettings, work: Path, **how: Any) -> Index | None:
    """The teacher's vectors: an index that was given, or one of the unlabelled proteins, built in `work`."""
    if settings.teacher is None:
        return None
    if settings.unlabelled:
        index = build_index(
            settings.unlabelled,
            index=work / "taught",
            model=settings.teacher,
            vectors=True,
            force=True,
            **how,
        )
    elif Path(settings.teacher, MANIFEST).is_file():
        index = Index(settings.teacher)
    else:
        raise InputError("distillation needs --unlabelled proteins, or an index as the --teacher")
    if not index.model.kind.aligns:
        raise InputError(
            f"the teacher {settings.teacher} has no vectors for residues; choose a language model"
        )
    index.require_vectors()
    return index


def _networks(settings: TrainSettings) -> tuple[TrunkSource, Trunk, Head, Model | None]:
    """Also the model that they come from, unless the head is new."""
    if not settings.trunk:
        if not (start := load_model(settings.start)).kind.aligns:
            raise InputError(f"{settings.start} is not a language model; for regions, use --encoder cnn")
        return start.trunk, *load_networks(start), start
    if settings.trunk not in TRUNKS and not Path(settings.trunk).is_dir():
        raise InputError(
            f"no trunk {settings.trunk}; choose {', '.join(TRUNKS)}, or a folder with an ESM-2 checkpoint"
        )
    source = TRUNKS.get(settings.trunk) or TrunkSource(str(Path(settings.trunk).absolute()))
    trunk = open_trunk(source, sorted(set(settings.layers)))
    return source, trunk, Head(trunk.width * len(trunk.taps), HIDDEN), None


def _rates(module: nn.Module, settings: TrainSettings, *, new_profile: bool) -> dict[str, float]:
    """The learning rate of each parameter that learns. The others are frozen."""
    rates = {}
    for name, weight in module.named_parameters():
        if name.startswith("trainer.profile."):
            rates[name] = NEW_PROFILE_RATE if new_profile else settings.rate
        elif settings.tune == "profile":
            weight.requires_grad_(False)
        elif name.startswith("trainer."):
            rates[name] = settings.rate
        else:
            rates[name] = settings.trunk_rate or TRUNK_RATES[settings.tune]
    return rates


def train_language(
    members: Sequence[Member],
    held_out: Sequence[Member],
    settings: TrainSettings,
    checkpoint: Path,
    where: torch.device,
    progress: Stages,
) -> tuple[Model, float]:
    """The model, and its ROC1 on the held-out sets. Scratch files go beside `checkpoint`."""
    workers = torch.get_num_threads()
    work = checkpoint.parent
    held = _plain(held_out)
    background = [p.sequence for p in read_proteins(settings.background)] if settings.background else []
    examples = make_examples(members, background, np.random.default_rng(settings.seed))
    structures = read_structures(examples, settings.states, settings.alignments)
    source, trunk, head, start = _networks(settings)
    profile = ProfileHead(len(head.mean))
    if start and start.profile:
        profile.load_state_dict(start.profile_tensors())
    taught = _taught(settings, work, device=str(where), threads=workers, progress=progress)
    work.mkdir(parents=True, exist_ok=True)
    lessons = Lessons(taught, examples, settings.teacher_batch, where) if taught else None
    if lessons:
        lessons.gather_families(work, workers, progress("aligning relatives"))
    frozen = settings.tune not in TRUNK_RATES
    changes = {} if frozen else open_to_change(trunk, settings.rank if settings.tune == "lora" else None)
    trunk.use(best_precision(where) if frozen else "fp32").to(where)
    if not start:
        fit_standardisation(trunk, head, examples)
    head.to(where)

    def objective(part: Examples, stage: str) -> Objective:
        features: Callable[[Sequence[Crop]], Tensor] = LiveFeatures(trunk, head, part)
        if frozen:
            features = cache_features(trunk, head, part, work, threads=workers, progress=progress(stage))
        return Objective(head, profile, features, workers, 0 if lessons else DROPOUT).to(where)

    trainer = objective(examples, "embedding")
    holdout = Holdout(examples, held, trainer, objective(held, "embedding held-out sets"), workers)
    sampler = Sampler(examples, structures, settings.batch)
    profiles = ProfileObjective(sampler, lessons.sequences if lessons else (), workers)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        batch = sampler.draw(rng)
        drawn = [lessons.draw(rng)] if lessons else []
        encoded, *students = trainer.encode(batch, *drawn)
        parts = {} if settings.tune == "profile" else trainer(batch, encoded)
        parts |= profiles.labelled(batch, encoded, holdout.scoring, rng)
        for lesson, student in zip(drawn, students, strict=True):
            parts |= lesson.losses(student) | profiles.unlabelled(lesson, student, lesson.frequencies, rng)
        return parts

    module = nn.ModuleDict({"trainer": trainer, "changes": nn.ModuleList(changes.values())})
    rates = _rates(module, settings, new_profile=not (start and start.profile))
    best = fit(
        module, losses, holdout.roc1, rates=rates, steps=settings.length, seed=settings.seed,
        checkpoint=checkpoint, progress=progress("training"),
    )  # fmt: skip

    learned = {name: value.half().cpu().numpy() for name, value in profile.state_dict().items()}
    if start and settings.tune == "profile":
        return replace(start, name=None, profile=learned), best
    changed = export_changes(changes, start.part("trunk") if start else {})
    weights = stored("head", head.state_dict()) | stored("trunk", changed) | holdout.panel().to_store()
    config = {"trunk": asdict(source), "trunk_fingerprint": trunk.fingerprint, "taps": list(trunk.taps)}
    return Model("esm2", config | {"scoring": asdict(holdout.scoring)}, weights, profile=learned), best
