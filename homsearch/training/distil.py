"""Learning a larger model's vectors on unlabelled proteins."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from homsearch.align import UNIT
from homsearch.encoders import Embedding
from homsearch.encoders.windows import pooling_windows
from homsearch.training.batches import Batch
from homsearch.training.features import Crop
from homsearch.training.objective import Objective

PROTEINS = 16


def _relations(vectors: Tensor) -> Tensor:
    return vectors @ vectors.T


def distillation_losses(
    objective: Objective,
    tokens: Sequence[np.ndarray],
    teacher: dict[int, Embedding],
    rng: np.random.Generator,
) -> dict[str, Tensor]:
    """`teacher` has an embedding for some slots of `tokens`.

    Only dot products are compared, so the student need not share the teacher's axes.
    """
    slots = rng.choice(list(teacher), min(PROTEINS, len(teacher)), replace=False).tolist()
    pieces = [tokens[slot] for slot in slots]
    starts = np.cumsum([0, *map(len, pieces)])
    windows = [
        (a + w.start, a + w.stop)
        for a, p in zip(starts, pieces, strict=False)
        for w in pooling_windows(len(p))
    ]
    batch = Batch([Crop(slot, 0, len(tokens[slot])) for slot in slots], pieces, np.array(windows))
    pooled, vectors, _ = objective.encode(batch)
    residues = torch.from_numpy(np.concatenate([teacher[slot].residues for slot in slots])).to(vectors) / UNIT
    means = F.normalize(
        torch.from_numpy(np.concatenate([teacher[slot].windows for slot in slots])).to(pooled), dim=1
    )
    rows = torch.from_numpy(rng.permutation(len(residues))[:2048]).to(vectors.device)
    return {
        "teacher residues": 20 * F.mse_loss(_relations(vectors[rows]), _relations(residues[rows])),
        "teacher windows": 10 * F.mse_loss(_relations(pooled), _relations(means)),
    }
