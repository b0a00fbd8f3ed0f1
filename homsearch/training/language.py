"""Training a language model's head, and its trunk if asked."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from homsearch.index.database import Database
from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index
from homsearch.io.sequences import read_proteins
from homsearch.io.sets import Member
from homsearch.models.esm.checkpoints import TRUNKS, TrunkSource
from homsearch.models.esm.encoder import LanguageEncoder, load_networks, open_trunk
from homsearch.models.esm.head import Head
from homsearch.models.esm.trunk import MAX_PIECE, Trunk, best_precision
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
from homsearch.training.profiles import train_profile
from homsearch.training.settings import TrainSettings
from homsearch.training.structures import read_structures
from homsearch.training.tuning import export_changes, open_to_change
from homsearch.workflows.indexing import build_index

log = logging.getLogger(__name__)
HIDDEN = 512
TRUNK_RATES = {"lora": 5e-4, "full": 5e-5}


def _plain(held: Sequence[Member]) -> Examples:
    """Held-out members are judged bare, with no flanks."""
    plain = Examples()
    for member in held:
        sequence = member.sequence[member.start : member.end][:MAX_PIECE]
        plain.add_run([[replace(member, sequence=sequence, start=0, end=len(sequence))]])
    return plain


def _taught(settings: TrainSettings, work: Path, **how: Any) -> Database | None:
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
    return index.database


def _networks(settings: TrainSettings) -> tuple[TrunkSource, Trunk, Head, dict[str, np.ndarray]]:
    """Also the starting model's changes to its trunk."""
    if not settings.trunk:
        if not (start := load_model(settings.start)).kind.aligns:
            raise InputError(f"{settings.start} is not a language model; for regions, use --encoder cnn")
        return start.trunk, *load_networks(start), start.part("trunk")
    if settings.trunk not in TRUNKS and not Path(settings.trunk).is_dir():
        raise InputError(
            f"no trunk {settings.trunk}; choose {', '.join(TRUNKS)}, or a folder with an ESM-2 checkpoint"
        )
    source = TRUNKS.get(settings.trunk) or TrunkSource(str(Path(settings.trunk).absolute()))
    trunk = open_trunk(source, sorted(set(settings.layers)))
    return source, trunk, Head(trunk.width * len(trunk.taps), HIDDEN), {}


def train_language(
    members: Sequence[Member],
    held_out: Sequence[Member],
    settings: TrainSettings,
    checkpoint: Path,
    where: torch.device,
    progress: Stages,
) -> tuple[Model, float]:
    """The model, and its ROC1 on the held-out sets. Scratch files go beside `checkpoint`."""
    workers, work, held = torch.get_num_threads(), checkpoint.parent, _plain(held_out)
    background = [p.sequence for p in read_proteins(settings.background)] if settings.background else []
    examples = make_examples(members, background, np.random.default_rng(settings.seed))
    structures = read_structures(examples, settings.states, settings.alignments)
    source, trunk, head, earlier = _networks(settings)
    taught = _taught(settings, work, device=str(where), threads=workers, progress=progress)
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
    sampler = Sampler(examples, structures, settings.batch)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        return trainer(sampler.draw(rng)) | (lessons.losses(trainer, rng) if lessons else {})

    module = nn.ModuleDict({"trainer": trainer, "changes": nn.ModuleList(changes.values())})
    rates = {
        name: settings.rate
        if name.startswith("trainer")
        else settings.trunk_rate or TRUNK_RATES[settings.tune]
        for name, _ in module.named_parameters()
    }
    best = fit(
        module, losses, holdout.roc1, rates=rates, steps=settings.length, seed=settings.seed,
        checkpoint=checkpoint, progress=progress("training"),
    )  # fmt: skip

    weights = stored("head", head.state_dict()) | stored("trunk", export_changes(changes, earlier))
    config = {"trunk": asdict(source), "trunk_fingerprint": trunk.fingerprint, "taps": list(trunk.taps)}
    model = Model("esm2", config | {"scoring": asdict(holdout.scoring)}, weights)
    model.weights |= holdout.panel().to_store()
    model.profile = train_profile(
        LanguageEncoder(model, where), model.scoring, members, background, seed=settings.seed,
        threads=workers, progress=progress,
    )  # fmt: skip
    return model, best
