"""The search encoder: an ESM-2 trunk and a head, for proteins of any length."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional as F

from homsearch.align import UNIT
from homsearch.models.embedding import Embedding, spread
from homsearch.models.esm.checkpoints import Mark, TrunkSource
from homsearch.models.esm.head import Head
from homsearch.models.esm.profile_head import ProfileHead
from homsearch.models.esm.trunk import Precision, Trunk, best_precision, convert, tokenise
from homsearch.models.model import Model
from homsearch.models.windows import round_windows, window_spans
from homsearch.runtime.arrays import ranges
from homsearch.runtime.errors import ModelError
from homsearch.runtime.parallel import in_batches

PIECE, OVERLAP = 768, 128


def split_pieces(length: int) -> list[tuple[slice, slice]]:
    """Equal overlapping pieces, each with the part of it that is kept. The kept parts tile the protein."""
    count = max(1, -(-(length - OVERLAP) // (PIECE - OVERLAP)))
    pieces = spread(length, -(-(length - OVERLAP) // count) + OVERLAP, OVERLAP)
    cuts = [0, *((a.stop + b.start) // 2 for a, b in pairwise(pieces)), length]
    return [(p, slice(a - p.start, b - p.start)) for p, (a, b) in zip(pieces, pairwise(cuts), strict=True)]


def open_trunk(source: TrunkSource, taps: Sequence[int], fingerprint: str | None = None) -> Trunk:
    folder = source.folder(Mark(max(taps), fingerprint) if fingerprint else None)
    try:
        return Trunk(folder, taps)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise ModelError(
            f"{folder} is not a whole ESM-2 checkpoint with {max(taps)} layers: {error}"
        ) from None


def load_networks(model: Model) -> tuple[Trunk, Head]:
    """Both in fp32 on the CPU."""
    trunk = open_trunk(model.trunk, model.settings["taps"], model.settings["trunk_fingerprint"])
    if trunk.fingerprint != model.settings["trunk_fingerprint"]:
        raise ModelError(
            f"{model.trunk.folder()} is not the checkpoint {model.trunk.repository} that the model needs"
        )
    trunk.apply_changes(model.tensors("trunk"))
    weights = model.tensors("head")
    head = Head(len(weights["mean"]), len(weights["hidden.bias"]))
    head.load_state_dict(weights)
    return trunk, head


class LanguageEncoder:
    """Embeds on one device. On a CPU, a protein's vectors never depend on the others in its batch."""

    def __init__(self, model: Model, device: torch.device, precision: Precision | None = None) -> None:
        self.device, self.precision = device, precision or best_precision(device)
        trunk, head = load_networks(model)
        self.trunk, self.head = trunk.use(self.precision).to(device), head.to(device)
        if self.precision == "int8":
            convert(head, ("hidden", "narrow", "convolution", "align"), "int8")
        self.profile_head = None
        if weights := model.profile_tensors():
            self.profile_head = ProfileHead(len(head.mean)).to(device)
            self.profile_head.load_state_dict(weights)
            if self.precision == "int8":
                convert(self.profile_head, ("hidden", "out"), "int8")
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
        pieces, kept, row = [], [], 0
        for sequence in sequences:
            for piece, part in split_pieces(len(sequence)):
                pieces.append(tokenise(sequence[piece]))
                kept.append((row + part.start, row + part.stop))
                row += len(pieces[-1])
        outputs = chain.from_iterable(map(self._run, in_batches(pieces, len, self.batch_tokens)))
        hidden, vectors, logits = (torch.cat(column) for column in zip(*outputs, strict=True))
        rows, firsts = ranges(*np.array(kept).T), np.cumsum([0, *map(len, sequences)])
        spans = [window_spans(len(sequence)) for sequence in sequences]
        counts = list(map(len, spans))
        starts, ends = np.concatenate(spans).T + np.repeat(firsts[:-1], counts)
        bags = rows[ranges(starts, ends)], np.cumsum(ends - starts) - (ends - starts)
        members, offsets = (torch.from_numpy(part).to(self.device) for part in bags)
        means = F.embedding_bag(members, hidden, offsets, mode="mean")
        groups = means.split(counts) if self.device.type == "cpu" else [means]
        windows = round_windows(torch.cat([self.head.pool(group) for group in groups]).cpu().numpy())
        residues = (vectors * UNIT).round().to(torch.int8).cpu().numpy()[rows]
        profiles = logits.cpu().numpy()[rows]
        return [
            Embedding(residues[a:b], own, profiles[a:b] if self.profile_head else None)
            for (a, b), own in zip(pairwise(firsts), np.split(windows, np.cumsum(counts)[:-1]), strict=True)
        ]
