"""The ESM-2 trunk (Lin et al. 2023), on sequences packed end to end with no padding."""

import hashlib
import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.models.esm import cpu_ops
from homsearch.runtime import simd
from homsearch.runtime.parallel import stop_if_cancelled

Precision = Literal["int8", "bf16", "fp32"]
TRUNK_FILES = ("config.json", "model.safetensors")
START, END = 0, 2
MAX_PIECE = 1022  # The longest stretch that ESM-2 saw in training.
_LETTERS = b"LAGVSERTIDPKQNFYMHWCXBUZO"
_TOKENS = np.full(256, 4 + _LETTERS.index(b"X"))
_TOKENS[list(_LETTERS)] = range(4, 4 + len(_LETTERS))
_LAYER_NAMES = {
    "norm1": ["attention.LayerNorm"],
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "out": ["attention.output.dense"],
    "norm2": ["LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
}
PRODUCTS = ("qkv", "out", "up", "down")


def tokenise(sequence: str) -> np.ndarray:
    """ESM-2's number for each residue; letters that it lacks count as X."""
    return _TOKENS[np.frombuffer(sequence.encode("ascii"), np.uint8)]


def best_precision(device: torch.device) -> Precision:
    """The fastest arithmetic that this hardware has instructions for."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "int8" if device.type == "cpu" and (simd.HAS_VNNI or simd.PLAIN_AVX2) else "fp32"


def convert(module: nn.Module, names: Sequence[str], precision: Precision) -> None:
    """Change the arithmetic of the named linear layers, in place, for inference."""
    for name in names:
        if precision == "int8":
            setattr(module, name, cpu_ops.Int8Linear(getattr(module, name)))
        elif precision == "bf16":
            getattr(module, name).bfloat16().dtype = torch.bfloat16


class Packing:
    """Where the sequences of a batch lie, and each token's rotary angles."""

    def __init__(self, sizes: Sequence[int], frequencies: Tensor) -> None:
        bounds = np.cumsum([0, *sizes], dtype=np.int32)
        positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)
        angles = torch.from_numpy(positions).to(frequencies.device)[:, None] * frequencies
        self.cos, self.sin = angles.cos(), angles.sin()
        self.longest = max(sizes)
        self.spans = [slice(a, b) for a, b in pairwise(bounds.tolist())]
        self.bounds = torch.from_numpy(bounds).to(frequencies.device)


def attend(qkv: Tensor, packing: Packing) -> Tensor:
    """Rotary self-attention within each sequence. `qkv` is (tokens, 3, heads, size)."""
    cos, sin = packing.cos, packing.sin
    if qkv.device.type == "cpu" and qkv.dtype == torch.float32 and not qkv.requires_grad:
        out = torch.empty_like(qkv[:, 0])
        for s in packing.spans:
            cpu_ops.attend(qkv[s].numpy(), cos[s].numpy(), sin[s].numpy(), out[s].numpy())
        return out
    halves, values = qkv.unflatten(3, (2, -1)).split([2, 1], 1)
    cos, sin = (torch.stack(pair, 1).to(qkv.dtype)[:, None, None] for pair in ((cos, cos), (-sin, sin)))
    q, k = torch.addcmul(halves * cos, halves.flip(3), sin).flatten(3).unbind(1)
    v = values.flatten(3).squeeze(1)
    if qkv.is_cuda and qkv.dtype == torch.bfloat16 and torch.backends.cuda.is_flash_attention_available():
        from torch.nn.attention.varlen import varlen_attn

        bounds, longest = packing.bounds, packing.longest
        return cast(Tensor, varlen_attn(q, k, v, bounds, bounds, longest, longest))
    q, k, v = (part.transpose(0, 1)[None] for part in (q, k, v))
    outs = [F.scaled_dot_product_attention(q[:, :, s], k[:, :, s], v[:, :, s]) for s in packing.spans]
    return torch.cat(outs, 2)[0].transpose(0, 1)


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        dtype = getattr(self.qkv, "dtype", torch.float32)  # The running sum stays in fp32.
        qkv = self.qkv(self.norm1(x).to(dtype)).view(len(x), 3, self.heads, -1)
        x = x + self.out(attend(qkv, packing).flatten(1))
        return x + self.down(F.gelu(self.up(self.norm2(x).to(dtype))))


def _open_weights(folder: Path) -> Any:
    return safe_open(folder / "model.safetensors", "pt", backend="pread")  # mmap needs a path in UTF-8.


def _embedding(file: Any) -> Tensor:
    """ESM-2's token dropout scales every embedding by 0.88 when nothing is masked."""
    return file.get_tensor("esm.embeddings.word_embeddings.weight").float() * 0.88


def fingerprint(folder: Path, layer: int) -> str | None:
    """Identifies a checkpoint that is read up to `layer`; None if it has no such layer.

    Hashing every weight would slow each start, and these two differ between any two trainings.
    """
    bias = f"esm.encoder.layer.{layer - 1}.output.dense.bias"
    with _open_weights(folder) as file:
        if bias not in file.keys():  # noqa: SIM118
            return None
        marks = _embedding(file), file.get_tensor(bias).float()
    return hashlib.sha256(b"".join(mark.numpy().tobytes() for mark in marks)).hexdigest()[:16]


class Trunk(nn.Module):
    """The layers of an ESM-2 checkpoint up to the last of `taps`, which count from 1."""

    def __init__(self, folder: Path, taps: Sequence[int]) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        self.taps = tuple(taps)
        self.width = int(config["hidden_size"])
        heads = config["num_attention_heads"]
        with torch.device("meta"):
            self.layers = nn.ModuleList(Layer(self.width, heads) for _ in range(max(taps)))
        with _open_weights(folder) as file:
            embedding = _embedding(file)
            for number, layer in enumerate(self.layers):
                state = {}
                for name, sources in _LAYER_NAMES.items():
                    for kind in ("weight", "bias"):
                        parts = [file.get_tensor(f"esm.encoder.layer.{number}.{s}.{kind}") for s in sources]
                        state[f"{name}.{kind}"] = (torch.cat(parts) if parts[1:] else parts[0]).float()
                layer.load_state_dict(state, assign=True)
        size = self.width // heads
        self.embedding = nn.Buffer(embedding, persistent=False)
        self.frequencies = nn.Buffer(10000 ** (-torch.arange(0, size, 2) / size), persistent=False)
        self.requires_grad_(False)
        self.fingerprint = fingerprint(folder, max(taps))

    def apply_changes(self, changes: dict[str, Tensor]) -> None:
        """Add fine-tuned differences: whole under a weight's name, or as its factors `.left` and `.right`."""
        for name, weight in self.named_parameters():
            if name in changes:
                weight.data = weight.data + changes[name]
            if f"{name}.left" in changes:
                weight.data = weight.data + changes[f"{name}.left"] @ changes[f"{name}.right"]

    @property
    def batch_tokens(self) -> int:
        """Enough to keep a GPU busy, or few enough to stay in a CPU's cache."""
        return 512 if self.embedding.device.type == "cpu" else 65_536

    def use(self, precision: Precision) -> Trunk:
        """Convert the matrix products, in place, for inference."""
        for layer in self.layers:
            convert(layer, PRODUCTS, precision)
        return self

    def forward(self, pieces: Sequence[np.ndarray]) -> Tensor:
        """The tapped layers' normalised outputs side by side, a row for each residue of `pieces`."""
        device = self.embedding.device
        tokens = np.concatenate([part for piece in pieces for part in ([START], piece, [END])])
        packing = Packing([len(piece) + 2 for piece in pieces], self.frequencies)
        x = self.embedding[torch.from_numpy(tokens).to(device)]
        residues = torch.from_numpy(np.flatnonzero(tokens > END)).to(device)
        outputs = []
        for number, layer in enumerate(self.layers, 1):
            stop_if_cancelled()
            x = layer(x, packing)
            if number in self.taps:
                outputs.append(F.layer_norm(x.index_select(0, residues), [self.width]))
        return torch.cat(outputs, 1)
