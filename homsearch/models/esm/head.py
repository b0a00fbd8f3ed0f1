"""The trained part of a search model: from trunk output to alignment and pooled vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.align.sweep import WIDTH

POOLED = 256
LETTERS = 32  # Room for every residue token.
CONTEXT, REACH = 96, 3  # The convolution's channels, and how far it sees to each side.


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
        return (trunk_output - self.mean) / self.deviation

    def forward(self, features: Tensor, pieces: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """`features` is standardised, with a row for each token of `pieces`.

        Alignment vectors lie inside the unit ball, so they fit int8.
        """
        device, sizes = features.device, [len(piece) for piece in pieces]
        tokens = torch.from_numpy(np.concatenate(pieces)).to(device)
        letters = features.new_zeros(len(tokens), LETTERS).scatter_(1, tokens[:, None], 6.0)
        hidden = F.gelu(self.hidden(torch.cat([features, letters], 1)))
        direct, context = self.narrow(hidden).split([WIDTH, CONTEXT], 1)
        # Zero rows between pieces keep the convolution from reading its neighbours in the batch.
        spaced = np.arange(len(tokens)) + REACH * np.repeat(np.arange(len(sizes)), sizes)
        rows = torch.from_numpy(spaced).to(device)
        count = int(spaced[-1]) + 1
        padded = context.new_zeros(count + 2 * REACH, CONTEXT).index_copy(0, rows + REACH, context)
        windows = torch.cat([padded[k : k + count] for k in range(2 * REACH + 1)], 1)
        raw = (direct + self.align(F.gelu(self.convolution(windows))).index_select(0, rows)).float()
        return hidden, raw * torch.rsqrt(1 + raw.square().sum(1, keepdim=True))
