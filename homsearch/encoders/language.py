"""The search encoder: an ESM-2 trunk and a head, for proteins of any length."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from homsearch.align import UNIT
from homsearch.encoders import Embedding, spread
from homsearch.encoders.esm import Precision, Trunk, best_precision, convert, tokenise
from homsearch.encoders.head import Head
from homsearch.encoders.model import Model, TrunkSource
from homsearch.encoders.windows import pooling_windows, round_windows
from homsearch.errors import InputError, ModelError
from homsearch.parallel import in_batches, ordered_map

PIECE, OVERLAP = 768, 128


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA, else Apple's MPS, else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [kind for kind, found in present.items() if found]
    usable += [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if name != "auto" and name not in usable:
        raise InputError(f"device {name} is not available here; choose auto, {', '.join(usable)}")
    return torch.device(usable[0] if name == "auto" else name)


def split_pieces(length: int) -> list[tuple[slice, slice]]:
    """Equal overlapping pieces, each with the part of it that is kept. The kept parts tile the protein."""
    count = max(1, -(-(length - OVERLAP) // (PIECE - OVERLAP)))
    pieces = spread(length, -(-(length - OVERLAP) // count) + OVERLAP, OVERLAP)
    cuts = [0, *((a.stop + b.start) // 2 for a, b in pairwise(pieces)), length]
    return [(p, slice(a - p.start, b - p.start)) for p, (a, b) in zip(pieces, pairwise(cuts), strict=True)]


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {key: torch.from_numpy(value.astype(np.float32)) for key, value in arrays.items()}


def open_trunk(source: TrunkSource, taps: Sequence[int]) -> Trunk:
    folder = source.folder()
    try:
        return Trunk(folder, taps)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise ModelError(
            f"{folder} is not a whole ESM-2 checkpoint with {max(taps)} layers: {error}"
        ) from None


def load_networks(model: Model) -> tuple[Trunk, Head]:
    """Both in fp32 on the CPU."""
    trunk = open_trunk(model.trunk, model.taps)
    if trunk.fingerprint != model.trunk_fingerprint:
        raise ModelError(
            f"{model.trunk.folder()} is not the checkpoint {model.trunk.repository} that the model needs"
        )
    trunk.apply_changes(_tensors(model.part("trunk")))
    weights = _tensors(model.part("head"))
    head = Head(len(weights["mean"]), len(weights["hidden.bias"]))
    head.load_state_dict(weights)
    return trunk, head


class Encoder:
    """Embeds proteins. On a CPU, a protein's vectors never depend on the others in its batch."""

    def __init__(self, model: Model, device: str = "auto", precision: Precision | None = None) -> None:
        self.device = choose_device(device)
        self.precision = precision or best_precision(self.device)
        trunk, head = load_networks(model)
        self.trunk, self.head = trunk.use(self.precision).to(self.device), head.to(self.device)
        if self.precision == "int8":
            convert(head, ("hidden", "narrow", "convolution", "align"), "int8")
        # Only integer products round alike in every batch.
        batched = self.precision == "int8" or self.device.type != "cpu"
        self.batch_tokens = trunk.batch_tokens if batched else 1

    def _run(self, pieces: list[np.ndarray]) -> list[tuple[Tensor, Tensor]]:
        try:
            hidden, vectors = self.head(self.head.standardise(self.trunk(pieces)), pieces)
        except torch.OutOfMemoryError:
            if len(pieces) == 1:
                raise
        else:
            sizes, rounded = [len(piece) for piece in pieces], (vectors * UNIT).round().to("cpu", torch.int8)
            return list(zip(hidden.split(sizes), rounded.split(sizes), strict=True))
        self.batch_tokens = min(self.batch_tokens, sum(map(len, pieces)) // 2)
        return self._run(pieces[: len(pieces) // 2]) + self._run(pieces[len(pieces) // 2 :])

    @torch.inference_mode()
    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]:
        """Embed on the calling thread."""
        plans = [split_pieces(len(sequence)) for sequence in sequences]
        pieces = (tokenise(s[piece]) for s, plan in zip(sequences, plans, strict=True) for piece, _ in plan)
        outputs = chain.from_iterable(map(self._run, in_batches(pieces, len, self.batch_tokens)))
        embeddings = []
        for plan in plans:
            parts = [[rows[kept] for rows in next(outputs)] for _, kept in plan]
            hidden, vectors = (torch.cat(column) for column in zip(*parts, strict=True))
            means = torch.stack([hidden[window].mean(0) for window in pooling_windows(len(hidden))])
            embeddings.append(Embedding(vectors.numpy(), round_windows(self.head.pool(means).cpu().numpy())))
        return embeddings

    def encode(self, sequences: Iterable[str], threads: int) -> Iterator[Embedding]:
        """Embed a stream, in order."""
        batches = in_batches(sequences, len, self.batch_tokens)
        workers = threads if self.device.type == "cpu" else 1
        return chain.from_iterable(ordered_map(self.encode_batch, batches, workers))
