"""Reverse homology (Lu et al. 2022) for both of a head's vectors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.models.esm.head import Head
from homsearch.models.esm.profile_head import ProfileHead
from homsearch.training.batches import Batch, LabelledBatch
from homsearch.training.features import Crop
from homsearch.training.precision import autocast
from homsearch.training.soft_align import AllPairs

SHARPNESS = 16  # The inverse temperature on cosines.
THRESHOLD = 2.7  # Where compressed alignment scores should part homologs from strangers.
DROPOUT = 0.4  # High: a head learns its training superfamilies by heart within an epoch.


def info_nce(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """The mean loss of picking each positive of a row from among that row's negatives."""
    rivals = logits.masked_fill(~negative, -1e4).logsumexp(1, keepdim=True)
    return ((F.softplus(rivals - logits) * positive).sum(1) / positive.sum(1).clamp(min=1)).mean()


def window_means(rows: Tensor, windows: np.ndarray) -> Tensor:
    bounds = torch.from_numpy(windows).to(rows.device)
    at = torch.arange(len(rows), device=rows.device)
    inside = (at >= bounds[:, :1]) & (at < bounds[:, 1:])
    return (inside.to(rows.dtype) @ rows) / bounds.diff(dim=1)


class Encoded(NamedTuple):
    """What the heads make of a batch."""

    pooled: Tensor  # For each window. The others have a row for each residue.
    vectors: Tensor
    logits: Tensor  # Of the letters in homologs.
    states: Tensor  # Logits of the 3Di states.


class Objective(nn.Module):
    """The heads that learn. Calling it gives the losses of a batch's vectors, by name."""

    def __init__(
        self,
        head: Head,
        profile: ProfileHead,
        features: Callable[[Sequence[Crop]], Tensor],
        threads: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.head = head
        self.profile = profile
        self.features = features
        self.threads = threads
        self.dropout = dropout
        self.states = nn.Linear(head.pool.in_features, 32)
        # Drawing a dropout mask for each batch would take longer than the head itself.
        self.keep = nn.Buffer(
            F.dropout(torch.ones(1 << 15, len(head.mean)), dropout).bfloat16(), persistent=False
        )

    def encode(self, *batches: Batch) -> list[Encoded]:
        """All batches share one pass, as a GPU would otherwise wait for its many small calls."""
        tokens = [piece for batch in batches for piece in batch.tokens]
        sizes = [sum(map(len, batch.tokens)) for batch in batches]
        features = self.features([crop for batch in batches for crop in batch.crops])
        if self.training and self.dropout:
            first = int(torch.randint(1 << 14, ()))
            features = torch.cat(
                [part * self.keep[first : first + len(part)] for part in features.split(1 << 14)]
            )
        with autocast(features.device):
            hidden, vectors = self.head(features, tokens)
            logits = self.profile(features, vectors.detach(), np.concatenate(tokens))
            pooled = [
                F.normalize(self.head.pool(window_means(rows, batch.windows)).float(), dim=1)
                for rows, batch in zip(hidden.split(sizes), batches, strict=True)
            ]
            by_residue = (rows.split(sizes) for rows in (vectors, logits, self.states(hidden)))
            return list(map(Encoded, pooled, *by_residue, strict=True))

    def forward(self, batch: LabelledBatch, encoded: Encoded) -> dict[str, Tensor]:
        pooled, vectors, _, states = encoded
        count, anchors, device = len(pooled), batch.anchors, pooled.device
        sets, folds = (torch.from_numpy(labels).to(device) for labels in (batch.sets, batch.folds))
        itself = torch.eye(anchors, count, dtype=torch.bool, device=device)
        homolog, stranger = (sets[:anchors, None] == sets) & ~itself, folds[:anchors, None] != folds
        cousin = ~(homolog | stranger | itself)
        cosines = SHARPNESS * pooled[:anchors] @ pooled.T
        rest_of_set = F.normalize(homolog.float() @ pooled, dim=1)

        bounds = np.cumsum([0, *map(len, batch.tokens[:count])])
        scores = AllPairs.apply(vectors, self.head.scale, self.head.shift, bounds, self.threads)[:anchors]
        scores = 4 * torch.asinh(scores / 12)  # Close homologs and wrong labels must not dominate.
        missed = (F.softplus(THRESHOLD - scores) * homolog).sum(1) / homolog.sum(1)
        false = (F.softplus(scores - THRESHOLD) * stranger).sum(1)
        losses = {
            "pair": info_nce(cosines, homolog, stranger),
            "set": 0.5 * info_nce(SHARPNESS * rest_of_set @ pooled.T, itself, stranger),
            "fold": 0.2 * info_nce(cosines, cousin, stranger),
            "align": info_nce(scores, homolog, stranger) + 0.3 * info_nce(scores, cousin, stranger),
            "threshold": 0.5 * (missed + false).mean(),
        }
        if (batch.states >= 0).any():
            known = torch.from_numpy(batch.states).to(device)
            losses["states"] = 0.5 * F.cross_entropy(states.float(), known, ignore_index=-1)
        if len(batch.aligned):
            a, b, number, fold = torch.from_numpy(batch.aligned).to(device).T
            unknown = (fold[:, None] == fold) & (number[:, None] != number)
            logits = (12 * vectors.index_select(0, a) @ vectors.index_select(0, b).T).masked_fill(
                unknown, -1e4
            )
            losses["residue"] = 0.6 * F.cross_entropy(logits, torch.arange(len(a), device=device))
        return losses
