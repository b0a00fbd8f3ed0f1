"""Letting the trunk learn too. A model stores only its differences from the published checkpoint."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from homsearch.encoders.esm import PRODUCTS, Trunk

RANK = 8


class Change(nn.Module):
    """Adds a learned difference to a frozen weight: whole, or of low rank (LoRA; Hu et al. 2022)."""

    def __init__(self, weight: Tensor, low_rank: bool) -> None:
        super().__init__()
        rows, columns = weight.shape
        self.left = nn.Parameter(torch.zeros(rows, RANK if low_rank else columns))
        self.right = nn.Parameter(torch.randn(RANK, columns) / columns**0.5) if low_rank else None

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.left if self.right is None else self.left @ self.right)


def open_to_change(trunk: Trunk, *, low_rank: bool) -> dict[str, Change]:
    """Make every matrix product of the trunk trainable, and return the changes by weight name."""
    changes = {}
    for number in range(len(trunk.layers)):
        for product in PRODUCTS:
            layer = trunk.get_submodule(name := f"layers.{number}.{product}")
            change = changes[f"{name}.weight"] = Change(layer.get_parameter("weight"), low_rank)
            parametrize.register_parametrization(layer, "weight", change)
    return changes


def export_changes(changes: dict[str, Change], earlier: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """New and earlier changes together, as `Trunk.apply_changes` takes them."""
    out = dict(earlier)
    for name, change in changes.items():
        left = change.left.detach().cpu().numpy()
        if change.right is None:
            out[name] = left + earlier.get(name, 0)
            continue
        for side, new, axis in (("left", left, 1), ("right", change.right.detach().cpu().numpy(), 0)):
            key = f"{name}.{side}"
            out[key] = np.concatenate([earlier[key], new], axis) if key in earlier else new
    return out
