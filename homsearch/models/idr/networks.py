"""The convolutional networks for disordered regions (Lu et al. 2022)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.align.blosum import blosum62
from homsearch.align.profiles import codes
from homsearch.io.sequences import AMINO_ACIDS

LENGTH, CHANNELS = 256, 256
FIELD = 15  # The residues that one unit of the last convolution sees.
MEAN_SCALE = 17.06  # LENGTH / FIELD: puts averages on the scale of maxima.
DROPOUT = 0.1
WAVES = 9
UNKNOWN = len(AMINO_ACIDS)  # Read as all zeros.
_TOKENS = np.full(256, UNKNOWN, np.uint8)
_TOKENS[list(AMINO_ACIDS.encode())] = range(UNKNOWN)


def letters(sequence: str) -> np.ndarray:
    return _TOKENS[np.frombuffer(sequence.encode(), np.uint8)]


def sources(lengths: np.ndarray) -> np.ndarray:
    """For each region, which residue stands at each of the input's places.

    A short region repeats, and a long one keeps its two ends.
    """
    places, lengths = np.arange(LENGTH), lengths[:, None]
    return places % lengths + (places >= LENGTH // 2) * np.maximum(lengths - LENGTH, 0)


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    """A plain copy to a CUDA card would first wait for all the work that is queued there."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


class Regions(NamedTuple):
    """A batch as the networks read it."""

    tokens: Tensor  # (regions, LENGTH)
    lengths: np.ndarray  # On the host, as they decide the shapes of later tensors.

    @staticmethod
    def trimmed(sequence: str) -> str:
        """A leading methionine would give away a homolog by its place in the protein."""
        return sequence.removeprefix("M") or sequence

    @classmethod
    def cut(
        cls, tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray, device: torch.device
    ) -> Regions:
        return cls(sent(tokens[starts[:, None] + sources(lengths)], device), lengths)

    @classmethod
    def of(cls, sequences: Sequence[str], device: torch.device) -> Regions:
        trimmed = list(map(cls.trimmed, sequences))
        lengths = np.array(list(map(len, trimmed)))
        return cls.cut(letters("".join(trimmed)), np.cumsum(lengths) - lengths, lengths, device)


def pool(activations: Tensor) -> Tensor:
    """Each channel's maximum, then each channel's scaled mean."""
    return torch.cat([activations.max(2).values, MEAN_SCALE * activations.mean(2)], 1)


class Convolutions(nn.Module):
    """The three layers whose pooled output is a region's 512 features.

    They read a region as an image one row high, as only images have the fast channels-last kernels.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.ModuleList(nn.Conv2d(20, 5 * (k + 1), (1, k), padding=(0, k // 2)) for k in (1, 3, 5))
        self.second, self.norm = nn.Conv2d(60, CHANNELS, (1, 5), padding=(0, 2)), nn.BatchNorm2d(CHANNELS)
        self.third = nn.Conv2d(CHANNELS, CHANNELS, (1, 7), padding=(0, 3))

    def activations(self, tokens: Tensor, channels: slice = slice(None)) -> Tensor:
        """(regions, channels, places), for tokens of any length."""
        x = (
            (tokens[:, None, :, None] == torch.arange(UNKNOWN, device=tokens.device))
            .float()
            .permute(0, 3, 1, 2)
        )
        x = self.norm(
            self.second(torch.cat([convolution(x) for convolution in self.first], 1).relu_()).relu_()
        )
        weight, bias = self.third.weight, self.third.get_parameter("bias")
        return F.conv2d(x, weight[channels], bias[channels], padding=(0, 3)).relu_().squeeze(2)


class Tower(Convolutions):
    """One of the paper's two encoders, with 739,692 parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.last_norm = nn.BatchNorm2d(CHANNELS)
        self.dense = nn.Sequential(
            *(nn.Linear(2 * CHANNELS, CHANNELS), nn.ReLU(), nn.BatchNorm1d(CHANNELS)),
            *(nn.Linear(CHANNELS, CHANNELS), nn.ReLU(), nn.BatchNorm1d(CHANNELS)),
        )
        # At a gain of 1 the first scores are in the tens, and hundreds of steps go into shrinking them.
        nn.init.constant_(self.get_parameter("dense.5.weight"), 0.25)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.dense(pool(self.last_norm(self.activations(tokens).unsqueeze(2)).squeeze(2)))


class PaperNetwork(nn.Module):
    """Queries and targets have an encoder each. Calling it encodes targets."""

    repeats = True  # Whether a short region is repeated to fill the input.

    def __init__(self) -> None:
        super().__init__()
        self.query, self.target = Tower(), Tower()

    def as_query(self, regions: Regions) -> Tensor:
        return self.query(regions.tokens)

    def forward(self, regions: Regions) -> Tensor:
        return self.target(regions.tokens)


class SharedNetwork(nn.Module):
    """One encoder for both sides, with unit vectors as output. Length enters only after the features."""

    repeats = True

    def __init__(self, target: Convolutions | LightConvolutions | None = None, pooled: int = 2) -> None:
        super().__init__()
        self.target, self.norm = target or Convolutions(), nn.BatchNorm1d(pooled * CHANNELS)
        self.dropout, self.out = nn.Dropout(DROPOUT), nn.Linear(pooled * CHANNELS, CHANNELS)
        self.log_lengths = nn.Buffer(torch.linspace(2, 6.5, 16), persistent=False)
        self.length = nn.Linear(len(self.log_lengths), CHANNELS, bias=False)

    def as_query(self, regions: Regions) -> Tensor:
        return self(regions)

    def pooled(self, regions: Regions) -> Tensor:
        return pool(self.target.activations(regions.tokens))

    def forward(self, regions: Regions) -> Tensor:
        features = self.dropout(self.norm(self.pooled(regions)))
        lengths = sent(regions.lengths, features.device)
        bumps = 3 * torch.exp(-(((lengths.log()[:, None] - self.log_lengths) / 0.35) ** 2))
        return F.normalize((self.out(features) + self.length(bumps)).float(), dim=1)


class LightConvolutions(nn.Module):
    """Two layers over letter vectors: a seventh of the paper's arithmetic, for the same 256 channels."""

    def __init__(self) -> None:
        super().__init__()
        self.letters = nn.Embedding(UNKNOWN + 1, 16, padding_idx=UNKNOWN)
        self.first = nn.Conv2d(16, 64, (1, 5), padding=(0, 2))
        self.last = nn.Conv2d(64, CHANNELS, (1, 5), padding=(0, 2))
        # BLOSUM62's main axes, so that similar letters start alike.
        scores = torch.from_numpy(blosum62()[np.ix_(*[codes(AMINO_ACIDS)] * 2)]).float()
        sizes, axes = torch.linalg.eigh(scores - scores.mean(0) - scores.mean(1)[:, None] + scores.mean())
        start = (axes * sizes.abs().sqrt())[:, -16:]
        self.letters.weight.data[:UNKNOWN] = start / start.std()

    def activations(self, tokens: Tensor, channels: slice = slice(None)) -> Tensor:
        x = self.first(self.letters(tokens[:, None].long()).permute(0, 3, 1, 2)).relu_()
        weight, bias = self.last.weight, self.last.get_parameter("bias")
        return F.conv2d(x, weight[channels], bias[channels], padding=(0, 2)).relu_().squeeze(2)


class OrderedNetwork(SharedNetwork):
    """Also pools where in the region each channel fires: homologs keep that order, though not the spacing."""

    repeats = False

    def __init__(self) -> None:
        super().__init__(LightConvolutions(), 1 + WAVES)
        self.dropout.p = 0

    def _pooled(self, tokens: Tensor, sizes: np.ndarray) -> Tensor:
        """Each channel's maximum, and its means under cosines of 0, 1, 2... half waves along the region."""
        width = (int(sizes.max()) // 16 + 1) * 16  # Few shapes, so that their kernels are reused.
        lengths = sent(sizes, tokens.device)
        places = (torch.arange(width, device=tokens.device) + 0.5) / lengths[:, None]
        tokens = F.pad(tokens, (0, width - LENGTH)).masked_fill(places > 1, UNKNOWN)
        x = self.target.activations(tokens) * (places < 1)[:, None]
        turns = torch.arange(WAVES, device=tokens.device)[:, None]
        # Past the plain mean, a longer region's waves would average out.
        weights = torch.where(turns > 0, (lengths[:, None, None] / 50) ** 0.25, 1) / lengths[:, None, None]
        means = (weights * torch.cos(torch.pi * turns * places[:, None])) @ x.mT
        return torch.cat([F.adaptive_max_pool2d(x[:, :, None], 1).flatten(1), means.flatten(1)], 1).float()

    def pooled(self, regions: Regions) -> Tensor:
        """A region is read once, without its repeats, among others of about its length."""
        device = regions.tokens.device
        lengths = regions.lengths.clip(max=LENGTH)
        order = lengths.argsort(kind="stable")
        parts = np.array_split(order, min(8, len(order)))
        pooled = torch.cat(
            [self._pooled(regions.tokens[sent(part, device)], lengths[part]) for part in parts]
        )
        return pooled[sent(order.argsort(), device)]


RegionNetwork = PaperNetwork | SharedNetwork
NETWORKS: dict[str, type[RegionNetwork]] = {
    "paper": PaperNetwork,
    "shared": SharedNetwork,
    "ordered": OrderedNetwork,
}
