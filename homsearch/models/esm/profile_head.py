"""Predicting, from one sequence, the profile that its family would have."""

import numpy as np
from torch import Tensor, nn

from homsearch.align.sweep import WIDTH
from homsearch.models.esm import torch_ops
from homsearch.models.esm.network import LETTERS, run_profile_head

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
        return run_profile_head(torch_ops, self, features, vectors, tokens).float()
