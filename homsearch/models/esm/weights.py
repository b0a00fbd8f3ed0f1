"""Reading the weights of an ESM-2 checkpoint."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

CONFIG, WEIGHTS = TRUNK_FILES = ("config.json", "model.safetensors")
_LAYER_NAMES = {
    "norm1": ["attention.LayerNorm"],
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "out": ["attention.output.dense"],
    "norm2": ["LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
}


def _open(folder: Path, framework: str = "np") -> Any:
    return safe_open(folder / WEIGHTS, framework, backend="pread")  # mmap needs a path in UTF-8.


def _read(folder: Path, name: str) -> np.ndarray:
    with _open(folder) as file:
        if file.get_slice(name).get_dtype() != "BF16":
            return file.get_tensor(name).astype(np.float32, copy=False)
    with _open(folder, "pt") as file:  # NumPy has no such type.
        return file.get_tensor(name).float().numpy()


def read_shape(folder: Path) -> tuple[int, int]:
    """The width, and the number of attention heads."""
    config = json.loads((folder / CONFIG).read_bytes())
    return int(config["hidden_size"]), int(config["num_attention_heads"])


def rotary_frequencies(head_size: int) -> np.ndarray:
    return (10000 ** (-np.arange(0, head_size, 2) / head_size)).astype(np.float32)


def read_embedding(folder: Path) -> np.ndarray:
    """ESM-2's token dropout scales every embedding by 0.88 when nothing is masked."""
    return _read(folder, "esm.embeddings.word_embeddings.weight") * 0.88


def read_layer(folder: Path, number: int) -> dict[str, np.ndarray]:
    """The weights of a layer, counted from 0, under names such as `qkv.bias`."""
    return {
        f"{name}.{kind}": np.concatenate(
            [_read(folder, f"esm.encoder.layer.{number}.{s}.{kind}") for s in sources]
        )
        for name, sources in _LAYER_NAMES.items()
        for kind in ("weight", "bias")
    }


def changed(name: str, weight: Any, changes: Mapping[str, Any]) -> Any:
    """Add fine-tuned differences: whole under a weight's name, or as its factors `.left` and `.right`."""
    if name in changes:
        weight = weight + changes[name]
    if f"{name}.left" in changes:
        weight = weight + changes[f"{name}.left"] @ changes[f"{name}.right"]
    return weight


def fingerprint(folder: Path, layer: int) -> str | None:
    """Identifies a checkpoint that is read up to `layer`; None if it has no such layer.

    Hashing every weight would slow each start, and these two differ between any two trainings.
    """
    bias = f"esm.encoder.layer.{layer - 1}.output.dense.bias"
    with _open(folder) as file:
        if bias not in file.keys():  # noqa: SIM118
            return None
    marks = read_embedding(folder), _read(folder, bias)
    return hashlib.sha256(b"".join(mark.tobytes() for mark in marks)).hexdigest()[:16]
