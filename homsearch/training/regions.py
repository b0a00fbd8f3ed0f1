"""Reverse homology for the convolutional encoder of disordered regions (Lu et al. 2022)."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.align.blosum import blosum62
from homsearch.align.profiles import codes
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.io.sets import Member
from homsearch.models.idr.encoder import RegionEncoder, describe, load_network, standardise
from homsearch.models.idr.networks import NETWORKS, RegionNetwork, Regions, letters, sent
from homsearch.models.model import Model, load_model, stored
from homsearch.runtime.arrays import ranges
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages
from homsearch.training.loop import WEIGHT_DECAY, fit
from homsearch.training.objective import info_nce
from homsearch.training.precision import autocast
from homsearch.training.settings import TrainSettings

log = logging.getLogger(__name__)
QUERY_SET = 8
TARGETS = 400
OTHER_SOURCES = 0.4  # The share of a batch that comes from sources after the first.
# For the networks with one encoder.
PER_SET = 4
CROPPED = 0.3  # The most that a member loses of its length.
CROPPED_SHARE = 0.5  # Of the members.
MUTATED = 0.1  # Of the residues.
PAIR_WEIGHT = 0.5
SHARPNESS = 20
DECAY = 0.15

PANEL_SIZE = 1000
MOST_SCALING = 4000  # Sets that give the mean and deviation of each feature.
MOST_JUDGED = 10  # Of a held-out set's members.


def spread(group: list[Member], most: int) -> list[Member]:
    return [group[k] for k in np.unique(np.arange(most) * len(group) // most)]


def ragged(members: Sequence[Member]) -> list[Member]:
    """Each region less up to 30% of its length, as when a predictor, not an alignment, gave its ends."""
    rng = np.random.default_rng(0)
    cropped = []
    for member in members:
        length = member.end - member.start
        kept = int(np.ceil(length * (1 - CROPPED * rng.random())))
        start = member.start + int(rng.integers(length - kept + 1))
        cropped.append(replace(member, start=start, end=start + kept))
    return cropped


class RegionSets:
    """Sets of `fewest` or more members, with the members of each in one run of `sequences`."""

    def __init__(self, members: Sequence[Member], *, fewest: int = 2, most: int | None = None) -> None:
        groups = defaultdict(list)
        for member in members:
            groups[member.set].append(member)
        sets = [spread(group, most or len(group)) for group in groups.values() if len(group) >= fewest]
        self.sequences = [m.sequence[m.start : m.end] for group in sets for m in group]
        self.sizes = np.array([len(group) for group in sets], int)
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.sources = np.array([group[0].source for group in sets])
        # By name alone: sets from one ortholog group may overlap, whichever source holds them.
        self.folds = np.unique([group[0].label.fold for group in sets], return_inverse=True)[1]
        if len(set(self.folds)) < 2:
            raise InputError(
                f"only {len(sets)} training or held-out set(s) have {fewest} or more different sequences; "
                "add homologs, as `homsearch homolog-sets` does"
            )

    def draw(self, sets: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` members of each set. If it is too small, all but the first of them repeat."""
        sizes = self.sizes[sets, None]
        order = (rng.random((len(sets), sizes.max())) + (np.arange(sizes.max()) >= sizes)).argsort(1)
        ranks = np.where(np.arange(count) > 0, 1 + (np.arange(count) - 1) % (sizes - 1), 0)
        return self.firsts[sets, None] + np.take_along_axis(order, ranks, 1)

    def rivals(self, rng: np.random.Generator) -> np.ndarray:
        """For each set, a member of each of 399 sets from other folds, or of all of them if there are fewer.

        The result is a mask of (sets, sequences).
        """
        unrelated = self.folds[:, None] != self.folds
        ranks = (rng.random(unrelated.shape) + ~unrelated).argsort(1).argsort(1)
        own, other = np.nonzero(unrelated & (ranks < TARGETS - 1))
        mask = np.zeros((len(self.sizes), len(self.sequences)), bool)
        mask[own, self.firsts[other] + rng.integers(self.sizes[other])] = True
        return mask

    def picked(self, queries: np.ndarray, targets: np.ndarray, size: int = QUERY_SET) -> float:
        """How often the mean of `size` members scores another above all its rivals."""
        rng = np.random.default_rng(0)
        sets = np.arange(len(self.sizes))
        wins = []
        for _ in range(10):
            members = self.draw(sets, size + 1, rng)
            scores = queries[members[:, 1:]].mean(1) @ targets.T
            wins.append(scores[sets, members[:, 0]] > scores.max(1, where=self.rivals(rng), initial=-np.inf))
        return float(np.mean(wins))


@cache
def _substitutes() -> np.ndarray:
    """For each token, 256 replacements in BLOSUM62's proportions."""
    odds = 2 ** (blosum62()[np.ix_(codes(AMINO_ACIDS + "X"), codes(AMINO_ACIDS))] / 2)
    return np.stack([np.searchsorted(row.cumsum() / row.sum(), np.arange(256) / 256) for row in odds])


class RegionObjective:
    def __init__(self, network: RegionNetwork, sets: RegionSets, size: int, device: torch.device) -> None:
        self.network = network
        self.sets = sets
        self.size = size
        self.device = device
        trimmed = [Regions.trimmed(sequence) for sequence in sets.sequences]
        self.tokens = letters("".join(trimmed))
        self.lengths = np.array(list(map(len, trimmed)))
        self.starts = np.cumsum(self.lengths) - self.lengths
        first = sets.sources == 0
        chances = np.where(first, (1 - OTHER_SOURCES) / first.sum(), OTHER_SOURCES / max(1, (~first).sum()))
        self.chances = chances / chances.sum()

    def _choose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self.chances), min(count, len(self.chances)), replace=False, p=self.chances)

    def _unrelated(self, sets: np.ndarray) -> Tensor:
        """Sets of one fold may be overlapping stretches of one protein, so they are not negatives."""
        folds = sent(self.sets.folds[sets], self.device)
        return folds[:, None] != folds

    def plain(self, members: np.ndarray, rng: np.random.Generator) -> Regions:
        members = members.ravel()
        return Regions.cut(self.tokens, self.starts[members], self.lengths[members], self.device)

    def varied(self, members: np.ndarray, rng: np.random.Generator) -> Regions:
        """With some residues mutated, and the ends of some members cropped."""
        members = members.ravel()
        lengths = self.lengths[members]
        cropped = CROPPED * rng.random(len(members)) * (rng.random(len(members)) < CROPPED_SHARE)
        kept = np.ceil(lengths * (1 - cropped)).astype(int)
        starts = self.starts[members] + rng.integers(lengths - kept + 1)
        tokens = self.tokens[ranges(starts, starts + kept)]
        mutated = np.flatnonzero(rng.random(len(tokens)) < MUTATED)
        tokens[mutated] = _substitutes()[tokens[mutated], rng.integers(256, size=len(mutated))]
        return Regions.cut(tokens, np.cumsum(kept) - kept, kept, self.device)

    def paper(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """The batch's query sets share one target set, which holds a further member of each."""
        sets = self._choose(TARGETS, rng)
        members = self.sets.draw(sets, QUERY_SET + 1, rng)
        with autocast(self.device):
            queries = self.network.as_query(self.plain(members[: self.size, 1:], rng))
            targets = self.network(self.plain(members[:, :1], rng))
        scores = queries.float().unflatten(0, (-1, QUERY_SET)).mean(1) @ targets.float().T
        own = torch.eye(len(scores), len(sets), dtype=torch.bool, device=self.device)
        return {"set": info_nce(scores, own, self._unrelated(sets)[: self.size])}

    def shared(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """Every member must be picked out by the rest of its set, and by each of them alone."""
        sets = self._choose(self.size, rng)
        with autocast(self.device):
            outputs = self.network(self.varied(self.sets.draw(sets, PER_SET, rng), rng))
        grouped = outputs.unflatten(0, (-1, PER_SET))
        rest = F.normalize(grouped.sum(1, keepdim=True) - grouped, dim=2).flatten(0, 1)
        itself = torch.eye(len(outputs), dtype=torch.bool, device=self.device)
        unrelated = self._unrelated(sets.repeat(PER_SET))
        numbers = torch.arange(len(outputs), device=self.device) // PER_SET
        homolog = (numbers[:, None] == numbers) & ~itself
        return {
            "set": info_nce(SHARPNESS * rest @ outputs.T, itself, unrelated),
            "pair": PAIR_WEIGHT * info_nce(SHARPNESS * outputs @ outputs.T, homolog, unrelated),
        }


def _refresh_norms(network: RegionNetwork, losses: Callable[[np.random.Generator], object]) -> None:
    """Averaged weights need batch statistics of their own: running ones lag so far that outputs are noise."""
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
            norm.reset_running_stats()
            norm.momentum = None
    network.train()
    for seed in range(3):
        losses(np.random.default_rng(seed))
    network.eval()


def _prepare_for_search(model: Model, training: RegionSets, held: RegionSets, device: torch.device) -> None:
    """Add the scale of each space, the better space to search in, and a panel."""
    rng = np.random.default_rng(0)
    encoder = RegionEncoder(model, device)
    scores = {}
    sets = rng.permutation(np.flatnonzero(training.sources == 0))
    sample = [training.sequences[k] for k in training.draw(sets[:MOST_SCALING], 2, rng).T.ravel()]
    for space in ("features", "output"):
        values = describe(encoder.network, sample, space)
        model.weights |= stored(space, {"mean": values.mean(0), "deviation": values.std(0) + 1e-3})
        vectors = standardise(describe(encoder.network, held.sequences, space), model, space)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        scores[space] = held.picked(vectors, vectors, 1)
        log.info("by the distance of its %s, one region picks its homolog at %.3f", space, scores[space])
    model.settings["space"] = max(scores, key=scores.__getitem__)
    panel = encoder.encode_batch(sample[: min(PANEL_SIZE, len(sets))])
    model.weights["null.windows"] = np.concatenate([region.windows for region in panel])


def _first_network(settings: TrainSettings) -> RegionNetwork:
    """A new one, or with the weights of the model to fine-tune."""
    network = NETWORKS[settings.network]()
    if settings.start != TrainSettings.start:
        start = load_model(settings.start)
        trained = load_network(start)
        if type(trained) is not type(network):
            name = start.settings["network"]
            raise InputError(f"the network of {settings.start} is {name}; fine-tune it with --network {name}")
        network.load_state_dict(trained.state_dict())
    return network


def train_regions(
    members: Sequence[Member],
    held_out: Sequence[Member],
    settings: TrainSettings,
    checkpoint: Path,
    device: torch.device,
    progress: Stages,
) -> tuple[Model, float]:
    """The model, and the share of held-out homologs that it picks from 400."""
    paper = settings.network == "paper"
    unseen = {member.label.fold for member in held_out}  # Another source may hold other regions of these.
    members = [member for member in members if member.label.fold not in unseen]
    training = RegionSets(members)
    held = RegionSets(held_out if paper else ragged(held_out), most=MOST_JUDGED)
    if paper and device.type == "cpu":
        log.info("the paper's network takes days on a CPU; --network ordered takes minutes")
    network = _first_network(settings).to(device)
    objective = RegionObjective(network, training, settings.batch, device)
    losses = objective.paper if paper else objective.shared

    def validate() -> float:
        _refresh_norms(network, losses)
        targets = describe(network, held.sequences, "output")
        return held.picked(describe(network, held.sequences, "query") if paper else targets, targets)

    best = fit(
        network,
        losses,
        validate,
        rates={name: settings.rate for name, _ in network.named_parameters()},
        steps=settings.length,
        seed=settings.seed,
        checkpoint=checkpoint,
        progress=progress("training"),
        decay=WEIGHT_DECAY if paper else DECAY,
    )
    config = {"network": settings.network, "repeats": network.repeats}
    model = Model("cnn", config, stored("network", network.state_dict()))
    _prepare_for_search(model, training, held, device)
    return model, best
