"""The ESM-2 trunk for inference on a CPU. Its converted weights are kept in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.align.sweep import Floats
from homsearch.models.esm import cpu_ops, weights
from homsearch.models.esm.cpu_attention import Packing
from homsearch.models.esm.cpu_linear import Matrix, Norm, matrix_of
from homsearch.models.esm.network import PRODUCTS, run_layer
from homsearch.models.esm.precision import Precision
from homsearch.models.model import Model, digest
from homsearch.runtime import simd
from homsearch.runtime.kept_arrays import kept_arrays
from homsearch.runtime.kernels import source_digest

NORMS = ("norm1", "norm2")


@dataclass(frozen=True)
class CpuLayer:
    heads: int
    norm1: Norm
    norm2: Norm
    qkv: Matrix
    out: Matrix
    up: Matrix
    down: Matrix

    def __call__(self, x: Floats, packing: Packing) -> Floats:
        return run_layer(cpu_ops, self, x, packing)


def _converted(model: Model, folder: Path, precision: Precision) -> Iterator[np.ndarray]:
    """The arrays of each layer's norms and matrices, one after another."""
    changes = {name: change.astype(np.float32, copy=False) for name, change in model.part("trunk").items()}
    for number in range(max(model.settings["taps"])):
        layer = {
            name: weights.changed(f"layers.{number}.{name}", weight, changes)
            for name, weight in weights.read_layer(folder, number).items()
        }
        for name in NORMS:
            yield from Norm(layer[f"{name}.weight"], layer[f"{name}.bias"])
        for name in PRODUCTS:
            yield from matrix_of(layer[f"{name}.weight"], layer[f"{name}.bias"], precision)


def _key(model: Model, folder: Path, precision: Precision) -> str:
    """All that decides the converted weights."""
    file = (folder / weights.WEIGHTS).stat()
    checkpoint = model.settings["trunk_fingerprint"], file.st_size, file.st_mtime_ns
    arithmetic = precision, simd.LANES, simd.PLAIN_AVX2
    changes = {name: array for name, array in model.weights.items() if name.startswith("trunk.")}
    return digest([checkpoint, arithmetic, source_digest(__name__)], changes)


class CpuTrunk:
    """The layers of a model's checkpoint up to its last tap, with the changes that fine-tuning made."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self.taps = model.settings["taps"]
        with model.trunk.reading(max(self.taps), model.settings["trunk_fingerprint"]) as folder:
            width, heads = weights.read_shape(folder)
            self.embedding = weights.read_embedding(folder)
            key = _key(model, folder, precision)
            arrays = iter(kept_arrays(key, lambda: list(_converted(model, folder, precision))))
        self.frequencies = weights.rotary_frequencies(width // heads)
        self.layers = []
        for _ in range(max(self.taps)):
            parts: dict[str, Any] = {name: Norm(*islice(arrays, len(Norm._fields))) for name in NORMS}
            parts |= {name: Matrix(*islice(arrays, len(Matrix._fields))) for name in PRODUCTS}
            self.layers.append(CpuLayer(heads, **parts))
