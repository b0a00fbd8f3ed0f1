"""A language model's encoder on a CPU. It needs no torch, which takes longer to import than to search."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from homsearch.align import UNIT
from homsearch.align.sweep import Floats
from homsearch.models.embedding import Embedding
from homsearch.models.esm import cpu_ops, network
from homsearch.models.esm.cpu_trunk import CpuTrunk
from homsearch.models.esm.pieces import Pieces
from homsearch.models.esm.precision import Precision, best_precision
from homsearch.models.model import Model
from homsearch.runtime.devices import CPU
from homsearch.runtime.parallel import in_batches


def _matrices(
    weights: Mapping[str, np.ndarray], names: Sequence[str], precision: Precision
) -> SimpleNamespace:
    return SimpleNamespace(
        {
            name: cpu_ops.matrix_of(weights[f"{name}.weight"], weights[f"{name}.bias"], precision)
            for name in names
        }
    )


def _in_fp32(weights: Mapping[str, np.ndarray]) -> dict[str, Floats]:
    return {name: array.astype(np.float32, copy=False) for name, array in weights.items()}


class CpuEncoder:
    """A protein's vectors never depend on the others in its batch."""

    batch_tokens = cpu_ops.BATCH_TOKENS

    def __init__(self, model: Model, precision: Precision | None = None) -> None:
        precision = precision or best_precision(CPU)
        self.trunk = CpuTrunk(model, precision)
        head = _in_fp32(model.part("head"))
        self.head = _matrices(head, network.HEAD_PRODUCTS, precision)
        self.head.mean, self.head.deviation = head["mean"], head["deviation"]
        self.pool_weight, self.pool_bias = head["pool.weight"], head["pool.bias"]
        self.profile_head = None
        if model.profile:
            self.profile_head = _matrices(_in_fp32(model.profile), network.PROFILE_PRODUCTS, precision)

    def _run(self, pieces: list[np.ndarray]) -> tuple[Floats, Floats, Floats]:
        """Hidden vectors, alignment vectors and logits."""
        features = network.standardise(self.head, network.run_trunk(cpu_ops, self.trunk, pieces))
        hidden, vectors = network.run_head(cpu_ops, self.head, features, pieces)
        if self.profile_head is None:
            return hidden, vectors, vectors[:, :0]
        logits = network.run_profile_head(
            cpu_ops, self.profile_head, features, vectors, np.concatenate(pieces)
        )
        return hidden, vectors, logits

    def _pool(self, hidden: Floats) -> Floats:
        """One window's vector. BLAS would start threads of its own, and round by their number."""
        return np.einsum("oi,i", self.pool_weight, hidden.mean(0)) + self.pool_bias

    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]:
        """Embed on the calling thread."""
        pieces = Pieces(sequences)
        outputs = map(self._run, in_batches(pieces.tokens, len, self.batch_tokens))
        hidden, vectors, logits = map(np.concatenate, zip(*outputs, strict=True))
        pooled = [self._pool(hidden[rows]) for rows in np.split(pieces.window_rows, pieces.window_starts[1:])]
        return pieces.embeddings(np.rint(vectors * UNIT).astype(np.int8), logits, np.stack(pooled))
