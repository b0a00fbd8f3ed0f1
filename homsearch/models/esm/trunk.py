"""The ESM-2 trunk as a torch module."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from homsearch.models.esm import cpu_ops, torch_ops, weights
from homsearch.models.esm.network import PRODUCTS, run_layer, run_trunk
from homsearch.models.esm.precision import Precision


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, packing: torch_ops.Packing) -> Tensor:
        return run_layer(torch_ops, self, x, packing)


class Trunk(nn.Module):
    """The layers of an ESM-2 checkpoint up to the last of `taps`, which count from 1."""

    def __init__(self, folder: Path, taps: Sequence[int]) -> None:
        super().__init__()
        self.taps = tuple(taps)
        self.width, heads = weights.read_shape(folder)
        with torch.device("meta"):
            self.layers = nn.ModuleList(Layer(self.width, heads) for _ in range(max(taps)))
        for number, layer in enumerate(self.layers):
            state = {
                name: torch.from_numpy(array) for name, array in weights.read_layer(folder, number).items()
            }
            layer.load_state_dict(state, assign=True)
        self.embedding = nn.Buffer(torch.from_numpy(weights.read_embedding(folder)), persistent=False)
        frequencies = weights.rotary_frequencies(self.width // heads)
        self.frequencies = nn.Buffer(torch.from_numpy(frequencies), persistent=False)
        self.requires_grad_(False)
        self.fingerprint = weights.fingerprint(folder, max(taps))

    def apply_changes(self, changes: dict[str, Tensor]) -> None:
        """Add the differences that fine-tuning made."""
        for name, weight in self.named_parameters():
            weight.data = weights.changed(name, weight.data, changes)

    @property
    def batch_tokens(self) -> int:
        """Enough to keep a GPU busy, or few enough to stay in a CPU's cache."""
        return cpu_ops.BATCH_TOKENS if self.embedding.device.type == "cpu" else 65_536

    def use(self, precision: Precision) -> Trunk:
        """Convert the matrix products, in place, for inference."""
        for layer in self.layers:
            torch_ops.convert(layer, PRODUCTS, precision)
        return self

    def forward(self, pieces: Sequence[np.ndarray]) -> Tensor:
        """The tapped layers' normalised outputs side by side, a row for each residue of `pieces`."""
        return run_trunk(torch_ops, self, pieces)
