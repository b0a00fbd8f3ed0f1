"""A language model's encoder in torch, for GPUs and for training."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from homsearch.align import UNIT
from homsearch.models.embedding import Embedding
from homsearch.models.esm.checkpoints import TrunkSource
from homsearch.models.esm.head import Head
from homsearch.models.esm.network import HEAD_PRODUCTS, PROFILE_PRODUCTS
from homsearch.models.esm.pieces import Pieces
from homsearch.models.esm.precision import Precision, best_precision
from homsearch.models.esm.profile_head import ProfileHead
from homsearch.models.esm.torch_ops import convert
from homsearch.models.esm.trunk import Trunk
from homsearch.models.model import Model
from homsearch.runtime.devices import Device
from homsearch.runtime.parallel import in_batches


def open_trunk(source: TrunkSource, taps: Sequence[int], fingerprint: str | None = None) -> Trunk:
    with source.reading(max(taps), fingerprint) as folder:
        return Trunk(folder, taps)


def load_networks(model: Model) -> tuple[Trunk, Head]:
    """Both in fp32 on the CPU."""
    trunk = open_trunk(model.trunk, model.settings["taps"], model.settings["trunk_fingerprint"])
    trunk.apply_changes(model.tensors("trunk"))
    weights = model.tensors("head")
    head = Head(len(weights["mean"]), len(weights["hidden.bias"]))
    head.load_state_dict(weights)
    return trunk, head


class LanguageEncoder:
    """Embeds on one device. On a CPU, a protein's vectors never depend on the others in its batch."""

    def __init__(
        self, model: Model, device: Device | torch.device, precision: Precision | None = None
    ) -> None:
        self.device = device
        self.precision = precision or best_precision(device)
        trunk, head = load_networks(model)
        self.trunk, self.head = trunk.use(self.precision).to(device), head.to(device)
        if self.precision == "int8":
            convert(head, HEAD_PRODUCTS, "int8")
        self.profile_head = None
        if weights := model.profile_tensors():
            self.profile_head = ProfileHead(len(head.mean)).to(device)
            self.profile_head.load_state_dict(weights)
            if self.precision == "int8":
                convert(self.profile_head, PROFILE_PRODUCTS, "int8")
        # Only integer products round alike in every batch.
        batched = self.precision == "int8" or device.type != "cpu"
        self.batch_tokens = trunk.batch_tokens if batched else 1

    def _run(self, pieces: list[np.ndarray]) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Hidden vectors, alignment vectors and logits: of as many pieces at a time as fit in memory."""
        try:
            features = self.head.standardise(self.trunk(pieces))
            hidden, vectors = self.head(features, pieces)
            if self.profile_head is None:
                return [(hidden, vectors, vectors[:, :0])]
            return [(hidden, vectors, self.profile_head(features, vectors, np.concatenate(pieces)))]
        except torch.OutOfMemoryError:
            if len(pieces) == 1:
                raise
        self.batch_tokens = min(self.batch_tokens, sum(map(len, pieces)) // 2)
        return self._run(pieces[: len(pieces) // 2]) + self._run(pieces[len(pieces) // 2 :])

    @torch.inference_mode()
    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]:
        """Embed on the calling thread."""
        pieces = Pieces(sequences)
        outputs = chain.from_iterable(map(self._run, in_batches(pieces.tokens, len, self.batch_tokens)))
        hidden, vectors, logits = (torch.cat(column) for column in zip(*outputs, strict=True))
        bags = pieces.window_rows, pieces.window_starts
        members, offsets = (torch.from_numpy(part).to(self.device) for part in bags)
        means = F.embedding_bag(members, hidden, offsets, mode="mean")
        groups = means.split(pieces.window_counts) if self.device.type == "cpu" else [means]
        pooled = torch.cat([self.head.pool(group) for group in groups])
        rounded = (vectors * UNIT).round().to(torch.int8)
        return pieces.embeddings(*(part.cpu().numpy() for part in (rounded, logits, pooled)))
