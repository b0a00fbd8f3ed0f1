"""Training a language model's profile head: each residue predicts the letters that homologs have there."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from homsearch.align import UNIT, Scoring
from homsearch.align.blosum import substitutions
from homsearch.align.profiles import STANDARD, codes
from homsearch.align.traceback import STRIP_CELLS, best_path
from homsearch.io.sets import Member
from homsearch.models.esm.encoder import PIECE, LanguageEncoder
from homsearch.models.esm.profile_head import ProfileHead
from homsearch.models.esm.trunk import tokenise
from homsearch.runtime.parallel import Stages, in_batches, ordered_map
from homsearch.training.features import STEPS
from homsearch.training.precision import autocast

MOST_RESIDUES = 2_000_000  # Their features are held in memory, a byte for each channel.
PARTNERS = 8  # Homologs that each member is aligned with.
BATCH, EPOCHS, RATE, DROPOUT = 1024, 2, 2e-3, 0.3


class Residues(NamedTuple):
    """Sequences end to end, as the head reads them."""

    features: np.ndarray  # In STEPS to a standard deviation.
    vectors: np.ndarray
    tokens: np.ndarray
    bounds: np.ndarray


def read_residues(
    encoder: LanguageEncoder, sequences: Sequence[str], threads: int, progress: Stages
) -> Residues:
    @torch.inference_mode()
    def embed(batch: list[np.ndarray]) -> list[np.ndarray]:
        features = encoder.head.standardise(encoder.trunk(batch))
        scaled = (features * STEPS).clamp(-127, 127), encoder.head(features, batch)[1] * UNIT
        return [part.round().to("cpu", torch.int8).numpy() for part in scaled]

    tokens, bounds = list(map(tokenise, sequences)), np.cumsum([0, *map(len, sequences)])
    parts, done, report = [], 0, progress("embedding for the profile")
    workers = threads if encoder.device.type == "cpu" else 1
    for part in ordered_map(embed, in_batches(tokens, len, encoder.batch_tokens), workers):
        parts.append(part)
        report(done := done + len(part[0]), int(bounds[-1]))
    features, vectors = map(np.concatenate, zip(*parts, strict=True))
    return Residues(features, vectors, np.concatenate(tokens), bounds)


def _homologs_letters(
    members: Sequence[Member], residues: Residues, scoring: Scoring, rng: np.random.Generator
) -> np.ndarray:
    """For each residue, how often each amino acid is aligned with it. The model's own vectors align them."""
    sets = defaultdict(list)
    for number, member in enumerate(members):
        sets[member.set].append(number)
    bounds, words = residues.bounds, residues.vectors.view(np.int32)
    letters = codes("".join(member.sequence for member in members))
    counts = np.zeros((bounds[-1], 26), np.float32)
    for a, member in enumerate(members):
        profile = scoring.profile(residues.vectors[bounds[a] : bounds[a + 1]])
        for b in rng.permutation([b for b in sets[member.set] if b != a])[:PARTNERS]:
            path = best_path(profile, words[bounds[b] : bounds[b + 1]], np.empty(0, np.int32), STRIP_CELLS)
            ours, theirs = (path + bounds[[a, b]]).T
            counts[ours, letters[theirs]] += 1
            counts[theirs, letters[ours]] += 1
    return counts[:, STANDARD]


def train_profile(
    encoder: LanguageEncoder,
    scoring: Scoring,
    members: Sequence[Member],
    background: Sequence[str],
    *,
    seed: int,
    threads: int,
    progress: Stages,
) -> dict[str, np.ndarray]:
    """The weights of a profile head.

    On `background`, stretches outside domains, it learns to say no more than BLOSUM62 does. Otherwise it
    would predict their biased composition, and match every protein that shares it.
    """
    rng = np.random.default_rng(seed)
    members = [member for member in members if len(member.sequence) <= PIECE]
    members = members[: np.searchsorted(np.cumsum([len(m.sequence) for m in members]), MOST_RESIDUES)]
    background = [stretch[:PIECE] for stretch in background]
    residues = read_residues(encoder, [m.sequence for m in members] + background, threads, progress)
    counts = _homologs_letters(members, residues, scoring, rng)[: residues.bounds[len(members)]]
    counts = np.vstack([counts, PARTNERS * substitutions()[codes("".join(background))]], dtype=np.float32)
    rows = np.flatnonzero(counts.any(1))
    wanted = torch.from_numpy(counts / np.sqrt(counts.sum(1, keepdims=True).clip(1)))

    torch.manual_seed(seed)
    head = ProfileHead(residues.features.shape[1])
    steps, report = max(200, EPOCHS * len(rows) // BATCH), progress("training the profile")
    optimiser = torch.optim.AdamW(head.parameters(), RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    # Drawing a dropout mask for each batch would take longer than the head itself.
    masks = F.dropout(torch.full((16, BATCH, residues.features.shape[1]), 1 / STEPS), DROPOUT)
    for step in range(steps):
        batch = rng.choice(rows, BATCH)
        features, vectors = (torch.from_numpy(part[batch]) for part in (residues.features, residues.vectors))
        with autocast(torch.device("cpu")):
            logits = head(features * masks[step % len(masks)], vectors / UNIT, residues.tokens[batch])
        F.cross_entropy(logits, wanted[batch]).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        report(step + 1, steps)
    return {name: value.half().numpy() for name, value in head.state_dict().items()}
