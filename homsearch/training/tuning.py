"""Letting the trunk learn too. A model stores only its differences from the published checkpoint."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from homsearch.models.esm.trunk import Trunk


class Change(nn.Module):
    """Adds a learned difference to a frozen weight: whole, or of low rank (LoRA; Hu et al. 2022)."""

    def __init__(self, weight: Tensor, rank: int | None) -> None:
        super().__init__()
        columns = weight.shape[-1]
        self.left = nn.Parameter(torch.zeros(len(weight), rank) if rank else torch.zeros_like(weight))
        self.right = nn.Parameter(torch.randn(rank, columns) / columns**0.5) if rank else None

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.left if self.right is None else self.left @ self.right)


def open_to_change(trunk: Trunk, rank: int | None) -> dict[str, Change]:
    """Make the trunk's layers trainable, and return the changes by weight name."""
    changes = {}
    for name, weight in list(trunk.named_parameters()):
        owner, _, kind = name.rpartition(".")
        changes[name] = Change(weight, rank if weight.ndim > 1 else None)
        parametrize.register_parametrization(trunk.get_submodule(owner), kind, changes[name])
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
