"""Predicting, from one sequence, the profile that its family would have."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.align.sweep import WIDTH
from homsearch.models.esm.head import LETTERS

HIDDEN = 256
OUTPUTS = 32  # The 20 amino acids, padded to a width that the integer kernel takes.


class ProfileHead(nn.Module):
    """Gives the logits of the amino acid that a distant homolog has at each residue."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs + WIDTH + LETTERS, HIDDEN)
        self.out = nn.Linear(HIDDEN, OUTPUTS)

    def forward(self, features: Tensor, vectors: Tensor, tokens: np.ndarray) -> Tensor:
        """From each residue's standardised trunk output, alignment vector and token."""
        letters = F.one_hot(torch.from_numpy(tokens).to(features.device), LETTERS)
        inputs = torch.cat([features, 4 * vectors, 4.0 * letters], 1)
        return self.out(F.gelu(self.hidden(inputs)))[:, :20].float()
