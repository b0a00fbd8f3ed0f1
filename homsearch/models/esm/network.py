"""What a language model computes: the ESM-2 trunk (Lin et al. 2023), the head and the profile head.

`ops` does the arithmetic: the module `torch_ops` for training and GPUs, or `cpu_ops`, which needs no torch.
The weights are any object that has them as attributes, under their stored names. Sequences lie end to end,
with a row for each token and no padding.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from homsearch.align.sweep import WIDTH
from homsearch.runtime.parallel import stop_if_cancelled

START, END = 0, 2
MAX_PIECE = 1022  # The longest stretch that ESM-2 saw in training.
PRODUCTS = ("qkv", "out", "up", "down")  # The linear parts of a trunk's layer.
HEAD_PRODUCTS = ("hidden", "narrow", "convolution", "align")
PROFILE_PRODUCTS = ("hidden", "out")
LETTERS = 32  # Room for every residue token.
CONTEXT, REACH = 96, 3  # The convolution's channels, and how far it sees to each side.
_ALPHABET = b"LAGVSERTIDPKQNFYMHWCXBUZO"
_TOKENS = np.full(256, 4 + _ALPHABET.index(b"X"))
_TOKENS[list(_ALPHABET)] = range(4, 4 + len(_ALPHABET))
type Rows = Any  # An array or a tensor.


class Operations(Protocol):
    def linear(self, layer: Any, x: Rows, *, norm: Any = None, gelu: bool = False, plus: Rows = None) -> Rows:
        """`plus + gelu(layer(norm(x)))`, with only the steps that are asked for."""

    def pack(self, sizes: Sequence[int], frequencies: Rows) -> Any:
        """What `attend` must know of a batch."""

    def attend(self, qkv: Rows, packing: Any) -> Rows:
        """Rotary self-attention within each sequence, from (tokens, 3, heads, size) to (tokens, width)."""

    def normalise(self, x: Rows) -> Rows:
        """A layer norm without weights."""

    def into_ball(self, x: Rows) -> Rows:
        """Shrink each row to less than unit length, in fp32."""

    def places(self, numbers: np.ndarray, like: Rows) -> Rows:
        """Row numbers, on the device of `like`."""

    def take(self, x: Rows, places: Rows) -> Rows: ...

    def spread(self, x: Rows, places: Rows, count: int) -> Rows:
        """`count` rows: those of `x` at `places`, and zeros."""

    def one_hot(self, tokens: np.ndarray, value: float, like: Rows) -> Rows: ...

    def side_by_side(self, parts: Sequence[Rows]) -> Rows: ...


def tokenise(sequence: str) -> np.ndarray:
    """ESM-2's number for each residue; letters that it lacks count as X."""
    return _TOKENS[np.frombuffer(sequence.encode("ascii"), np.uint8)]


def run_layer(ops: Operations, layer: Any, x: Rows, packing: Any) -> Rows:
    qkv = ops.linear(layer.qkv, x, norm=layer.norm1).reshape(len(x), 3, layer.heads, -1)
    x = ops.linear(layer.out, ops.attend(qkv, packing), plus=x)
    return ops.linear(layer.down, ops.linear(layer.up, x, norm=layer.norm2, gelu=True), plus=x)


def run_trunk(ops: Operations, trunk: Any, pieces: Sequence[np.ndarray]) -> Rows:
    """The tapped layers' normalised outputs side by side, a row for each residue of `pieces`."""
    tokens = np.concatenate([part for piece in pieces for part in ([START], piece, [END])])
    packing = ops.pack([len(piece) + 2 for piece in pieces], trunk.frequencies)
    x = trunk.embedding[ops.places(tokens, trunk.embedding)]
    residues = ops.places(np.flatnonzero(tokens > END), x)
    outputs = []
    for number, layer in enumerate(trunk.layers, 1):
        stop_if_cancelled()
        x = layer(x, packing)
        if number in trunk.taps:
            outputs.append(ops.normalise(ops.take(x, residues)))
    return ops.side_by_side(outputs)


def standardise(head: Any, trunk_output: Rows) -> Rows:
    return (trunk_output - head.mean) / head.deviation


def run_head(ops: Operations, head: Any, features: Rows, pieces: Sequence[np.ndarray]) -> tuple[Rows, Rows]:
    """Each residue's hidden vector and the vector to align on, from the standardised trunk output.

    Alignment vectors lie inside the unit ball, so they fit int8.
    """
    letters = ops.one_hot(np.concatenate(pieces), 6.0, features)
    hidden = ops.linear(head.hidden, ops.side_by_side([features, letters]), gelu=True)
    narrow = ops.linear(head.narrow, hidden)
    direct, context = narrow[:, :WIDTH], narrow[:, WIDTH:]
    # Zero rows between pieces keep the convolution from reading its neighbours in the batch.
    spaced = np.arange(len(features)) + REACH * np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    rows = ops.places(spaced, features)
    count = int(spaced[-1]) + 1
    padded = ops.spread(context, rows + REACH, count + 2 * REACH)
    windows = ops.side_by_side([padded[k : k + count] for k in range(2 * REACH + 1)])
    nearby = ops.linear(head.align, ops.linear(head.convolution, windows, gelu=True))
    return hidden, ops.into_ball(direct + ops.take(nearby, rows))


def run_profile_head(ops: Operations, head: Any, features: Rows, vectors: Rows, tokens: np.ndarray) -> Rows:
    """The logits of the amino acid that a distant homolog has at each residue."""
    inputs = ops.side_by_side([features, 4 * vectors, ops.one_hot(tokens, 4.0, features)])
    return ops.linear(head.out, ops.linear(head.hidden, inputs, gelu=True))[:, :20]
