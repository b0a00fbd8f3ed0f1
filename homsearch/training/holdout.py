"""Judging a head on sets that it never trained on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from homsearch.align import UNIT, Scoring
from homsearch.align.sweep import forward_many
from homsearch.engine.probe import Probe, Query
from homsearch.io.sequences import Protein
from homsearch.io.sets import Member
from homsearch.models.embedding import Embedding
from homsearch.models.windows import products, round_windows
from homsearch.runtime.parallel import in_batches, ordered_map
from homsearch.stats.background import Panel
from homsearch.training.batches import Batch
from homsearch.training.examples import Examples
from homsearch.training.features import Crop
from homsearch.training.objective import Objective
from homsearch.training.profiles import Letters

log = logging.getLogger(__name__)
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 1000
RIVALS = 1500  # Training members to rank against.
NEAREST = 128  # By their pooled vectors, the targets that are aligned.
PANEL_SIZE, PANEL_LENGTH = 640, 250
LENIENCY = 0.25  # Off the learned shift: homologs in new superfamilies match less well than trained ones.


def hold_out(members: Sequence[Member], rng: np.random.Generator) -> tuple[list[Member], list[Member]]:
    """Split off whole folds of the first source, and drop their sequences from the other sources."""
    first = [member for member in members if member.source == 0]
    sets: dict[str, list[str]] = {}
    for member in first:
        sets.setdefault(member.label.fold, []).append(member.label.superfamily)
    usable = [fold for fold, labels in sets.items() if len(set(labels)) < len(labels)]
    folds = rng.permutation(usable)[: max(2, round(HELD_OUT_SHARE * len(usable)))]
    chosen = set(
        folds[: max(2, np.searchsorted(np.cumsum([len(sets[fold]) for fold in folds]), MOST_HELD_OUT))]
    )
    held = [member for member in first if member.label.fold in chosen]
    sequences = {member.sequence for member in held}
    return [member for member in members if member.sequence not in sequences], held


class Holdout:
    """Held-out members as queries, against each other and the first source's training members."""

    def __init__(
        self, training: Examples, held: Examples, trainer: Objective, judge: Objective, threads: int
    ) -> None:
        """`judge` shares the trainer's heads, and reads the features of `held`."""
        self.training = training
        self.held = held
        self.trainer = trainer
        self.judge = judge
        self.threads = threads
        self.order = np.random.default_rng(0).permutation(len(training.members)).tolist()
        self.first = [k for k in self.order if training.members[k].source == 0]

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.judge.head.scale.item(), self.judge.head.shift.item() - LENIENCY)

    @torch.no_grad()
    def _embed(self, objective: Objective, examples: Examples, numbers: Sequence[int]) -> list[Embedding]:
        objective.eval()
        crops = [Crop(examples.slots[k], examples.members[k].start, examples.members[k].end) for k in numbers]
        embeddings: list[Embedding] = []
        for group in in_batches(crops, lambda crop: crop.end - crop.start, 16_384):
            tokens = [examples.tokens[slot][start:end] for slot, start, end in group]
            bounds = np.cumsum([0, *map(len, tokens)])
            (encoded,) = objective.encode(Batch(group, tokens, np.stack([bounds[:-1], bounds[1:]], 1)))
            residues = np.split((encoded.vectors * UNIT).round().to("cpu", torch.int8).numpy(), bounds[1:-1])
            windows = round_windows(encoded.pooled.cpu().numpy())[:, None]
            logits = np.split(encoded.logits.cpu().numpy(), bounds[1:-1])
            embeddings += map(Embedding, residues, windows, logits, strict=True)
        return embeddings

    def roc1(self) -> float:
        """The share of homologs that score above every stranger: the mean by vectors and by the profile."""
        rivals = self.first[:RIVALS]
        members = self.held.members + [self.training.members[k] for k in rivals]
        sequences = [member.sequence[member.start : member.end] for member in members]
        queries = self._embed(self.judge, self.held, range(len(self.held.members)))
        targets = Panel.of(queries + self._embed(self.trainer, self.training, rivals))
        letters = Letters(sequences)
        labels = zip(*(member.label for member in members), strict=True)
        _, sets, folds = (np.unique(level, return_inverse=True)[1] for level in labels)
        homolog = (sets[: len(queries), None] == sets) & ~np.eye(len(queries), len(sets), dtype=bool)
        scoring = self.scoring

        def found(k: int, numbers: np.ndarray, scores: np.ndarray) -> float:
            bar = scores[folds[numbers] != folds[k]].max(initial=-np.inf)
            return np.count_nonzero(scores[homolog[k, numbers]] > bar) / homolog[k].sum()

        def search(k: int) -> tuple[float, float]:
            probe = Probe(Query(Protein(members[k].id, sequences[k]), queries[k]), scoring, targets)
            near = np.argsort(-products(queries[k].windows, targets.windows)[0])[:NEAREST]
            spans = targets.offsets[near], targets.offsets[near + 1]
            aligned = forward_many(probe.ahead, targets.residues.view(np.int32), *spans)
            everyone = np.arange(len(members))
            return found(k, near, aligned), found(k, everyone, letters.scores(probe.guide, everyone))

        shares = np.mean(list(ordered_map(search, np.flatnonzero(homolog.any(1)).tolist(), self.threads)), 0)
        log.info("ROC1 is %.4f by vectors, and %.4f by the profile", *shares)
        return float(shares.mean())

    def panel(self) -> Panel:
        """One member of each training fold, a short one if there is one."""
        members, by_fold = self.training.members, dict[str, int]()
        for k in sorted(self.first, key=lambda k: members[k].end - members[k].start > PANEL_LENGTH):
            by_fold.setdefault(members[k].label.fold, k)
        chosen = self._embed(self.trainer, self.training, list(by_fold.values())[:PANEL_SIZE])
        return Panel.of([replace(one, residues=one.residues[: 2 * PANEL_LENGTH]) for one in chosen])
