"""The convolutional networks for disordered regions (Lu et al. 2022)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.sequences import AMINO_ACIDS

LENGTH, CHANNELS = 256, 256
FIELD = 15  # The residues that one unit of the last convolution sees.
MEAN_SCALE = 17.06  # LENGTH / FIELD: puts averages on the scale of maxima.
DROPOUT = 0.1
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


class Regions(NamedTuple):
    """A batch as the networks read it."""

    tokens: Tensor  # (regions, LENGTH)
    lengths: Tensor

    @staticmethod
    def trimmed(sequence: str) -> str:
        """A leading methionine would give away a homolog by its place in the protein."""
        return sequence.removeprefix("M") or sequence

    @classmethod
    def cut(cls, tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray, device: torch.device) -> "Regions":
        return cls(*(torch.from_numpy(a).to(device) for a in (tokens[starts[:, None] + sources(lengths)], lengths)))

    @classmethod
    def of(cls, sequences: Sequence[str], device: torch.device) -> "Regions":
        trimmed = list(map(cls.trimmed, sequences))
        lengths = np.array(list(map(len, trimmed)))
        return cls.cut(letters("".join(trimmed)), np.cumsum(lengths) - lengths, lengths, device)


def pool(activations: Tensor) -> Tensor:
    """Each channel's maximum, then each channel's scaled mean."""
    return torch.cat([activations.amax(-1), MEAN_SCALE * activations.mean(-1)], -1)


class Convolutions(nn.Module):
    """The three layers whose pooled output is a region's 512 features."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.ModuleList(nn.Conv1d(20, 5 * (k + 1), k, padding=k // 2) for k in (1, 3, 5))
        self.second, self.norm = nn.Conv1d(60, CHANNELS, 5, padding=2), nn.BatchNorm1d(CHANNELS)
        self.third = nn.Conv1d(CHANNELS, CHANNELS, 7, padding=3)

    def activations(self, tokens: Tensor, channels: slice = slice(None)) -> Tensor:
        """(regions, channels, places), for tokens of any length."""
        x = (tokens[:, None] == torch.arange(UNKNOWN, device=tokens.device)[:, None]).float()
        x = torch.cat([convolution(x) for convolution in self.first], 1).relu()
        weight, bias = self.third.weight, self.third.get_parameter("bias")
        return F.conv1d(self.norm(self.second(x).relu()), weight[channels], bias[channels], padding=3).relu()


class Tower(Convolutions):
    """One of the paper's two encoders, with 739,692 parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.last_norm = nn.BatchNorm1d(CHANNELS)
        self.dense = nn.Sequential(
            *(nn.Linear(2 * CHANNELS, CHANNELS), nn.ReLU(), nn.BatchNorm1d(CHANNELS)),
            *(nn.Linear(CHANNELS, CHANNELS), nn.ReLU(), nn.BatchNorm1d(CHANNELS)),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.dense(pool(self.last_norm(self.activations(tokens))))


class PaperNetwork(nn.Module):
    """Queries and targets have an encoder each. Calling it encodes targets."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.target = Tower(), Tower()

    def as_query(self, regions: Regions) -> Tensor:
        return self.query(regions.tokens)

    def forward(self, regions: Regions) -> Tensor:
        return self.target(regions.tokens)


class SharedNetwork(nn.Module):
    """One encoder for both sides, with unit vectors as output. Length enters only after the features."""

    def __init__(self) -> None:
        super().__init__()
        self.target, self.norm = Convolutions(), nn.BatchNorm1d(2 * CHANNELS)
        self.dropout, self.out = nn.Dropout(DROPOUT), nn.Linear(2 * CHANNELS, CHANNELS)
        self.log_lengths = nn.Buffer(torch.linspace(2, 6.5, 16), persistent=False)
        self.length = nn.Linear(len(self.log_lengths), CHANNELS, bias=False)

    def as_query(self, regions: Regions) -> Tensor:
        return self(regions)

    def forward(self, regions: Regions) -> Tensor:
        features = self.dropout(self.norm(pool(self.target.activations(regions.tokens))))
        bumps = 3 * torch.exp(-(((regions.lengths.log()[:, None] - self.log_lengths) / 0.35) ** 2))
        return F.normalize((self.out(features) + self.length(bumps)).float(), dim=1)


RegionNetwork = PaperNetwork | SharedNetwork
NETWORKS: dict[str, type[RegionNetwork]] = {"paper": PaperNetwork, "shared": SharedNetwork}
