"""The trained part of a search model: from trunk output to alignment and pooled vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from homsearch.align.sweep import WIDTH
from homsearch.models.esm import torch_ops
from homsearch.models.esm.network import CONTEXT, LETTERS, REACH, run_head, standardise

POOLED = 256


class Head(nn.Module):
    """Gives each residue a hidden vector, to be averaged by `pool`, and a vector to align on."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))
        self.hidden = nn.Linear(inputs + LETTERS, hidden)
        self.narrow = nn.Linear(hidden, WIDTH + CONTEXT)
        self.convolution = nn.Linear((2 * REACH + 1) * CONTEXT, 2 * CONTEXT)
        self.align = nn.Linear(2 * CONTEXT, WIDTH)
        self.pool = nn.Linear(hidden, POOLED)
        self.scale, self.shift = nn.Parameter(torch.tensor(4.0)), nn.Parameter(torch.tensor(1.2))

    def standardise(self, trunk_output: Tensor) -> Tensor:
        return standardise(self, trunk_output)

    def forward(self, features: Tensor, pieces: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """`features` is standardised, with a row for each token of `pieces`."""
        return run_head(torch_ops, self, features, pieces)
