"""The convolutional network for disordered regions (Lu et al. 2022)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.sequences import AMINO_ACIDS

LENGTH, CHANNELS = 256, 256
FIELD = 15  # The residues that one unit of the last convolution sees.
MEAN_SCALE = 17.06  # LENGTH / FIELD: puts averages on the scale of maxima.
UNKNOWN = len(AMINO_ACIDS)  # Read as all zeros.
_TOKENS = np.full(256, UNKNOWN, np.uint8)
_TOKENS[list(AMINO_ACIDS.encode())] = range(UNKNOWN)


def sources(sequence: str) -> np.ndarray:
    """Which residue stands at each of the input's LENGTH places.

    A leading methionine is dropped and a short region repeats, so that neither place in the protein nor
    length gives a homolog away. A long region keeps its two ends.
    """
    kept = np.arange(int(sequence[0] == "M" and len(sequence) > 1), len(sequence))
    return np.resize(kept, LENGTH) if len(kept) <= LENGTH else np.r_[kept[: LENGTH // 2], kept[-LENGTH // 2 :]]


def letters(sequence: str) -> np.ndarray:
    return _TOKENS[np.frombuffer(sequence.encode(), np.uint8)]


def inputs(sequences: Sequence[str]) -> Tensor:
    return torch.from_numpy(np.stack([letters(sequence)[sources(sequence)] for sequence in sequences]))


def pool(activations: Tensor) -> Tensor:
    """Each channel's maximum, then each channel's scaled mean."""
    return torch.cat([activations.amax(-1), MEAN_SCALE * activations.mean(-1)], -1)


class Tower(nn.Module):
    """One encoder of the pair, with 739,692 parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.ModuleList(nn.Conv1d(20, 5 * (k + 1), k, padding=k // 2) for k in (1, 3, 5))
        self.second, self.third = nn.Conv1d(60, CHANNELS, 5, padding=2), nn.Conv1d(CHANNELS, CHANNELS, 7, padding=3)
        self.norms = nn.ModuleList(nn.BatchNorm1d(CHANNELS) for _ in range(4))
        self.dense = nn.ModuleList(nn.Linear(width, CHANNELS) for width in (2 * CHANNELS, CHANNELS))

    def activations(self, tokens: Tensor) -> Tensor:
        """The last convolution before its batch norm: (regions, channels, places)."""
        x = F.one_hot(tokens.long(), UNKNOWN + 1)[..., :UNKNOWN].transpose(1, 2).float()
        x = torch.cat([convolution(x) for convolution in self.first], 1).relu()
        return self.third(self.norms[0](self.second(x).relu())).relu()

    def forward(self, tokens: Tensor) -> Tensor:
        x = pool(self.norms[1](self.activations(tokens)))
        for layer, norm in zip(self.dense, self.norms[2:], strict=True):
            x = norm(layer(x).relu())
        return x
