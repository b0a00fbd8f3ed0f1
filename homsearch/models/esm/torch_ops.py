"""`network.Operations` in torch, for training and for GPUs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from homsearch.models.esm import cpu_ops
from homsearch.models.esm.network import LETTERS
from homsearch.models.esm.precision import Precision


class Int8Linear(nn.Module):
    """A frozen linear layer on a CPU."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.matrix = cpu_ops.matrix_of(layer.weight.detach().numpy(), layer.bias.detach().numpy(), "int8")

    def forward(self, x: Tensor) -> Tensor:
        return torch.from_numpy(cpu_ops.linear(self.matrix, x.contiguous().numpy()))


def convert(module: nn.Module, names: Sequence[str], precision: Precision) -> None:
    """Change the arithmetic of the named linear layers, in place, for inference."""
    for name in names:
        if precision == "int8":
            setattr(module, name, Int8Linear(getattr(module, name)))
        elif precision == "bf16":
            getattr(module, name).bfloat16().dtype = torch.bfloat16


def linear(
    layer: nn.Module,
    x: Tensor,
    *,
    norm: nn.Module | None = None,
    gelu: bool = False,
    plus: Tensor | None = None,
) -> Tensor:
    if norm is not None:
        x = norm(x).to(getattr(layer, "dtype", torch.float32))  # The running sum stays in fp32.
    x = F.gelu(layer(x)) if gelu else layer(x)
    return x if plus is None else plus + x


class Packing:
    """Where the sequences of a batch lie, and each token's rotary angles."""

    def __init__(self, sizes: Sequence[int], frequencies: Tensor) -> None:
        self.sizes = sizes
        self.frequencies = frequencies
        bounds = np.cumsum([0, *sizes], dtype=np.int32)
        positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)
        angles = torch.from_numpy(positions).to(frequencies.device)[:, None] * frequencies
        self.cos, self.sin = angles.cos(), angles.sin()
        self.longest = max(sizes)
        self.spans = [slice(a, b) for a, b in pairwise(bounds.tolist())]
        self.bounds = torch.from_numpy(bounds).to(frequencies.device)


def pack(sizes: Sequence[int], frequencies: Tensor) -> Packing:
    return Packing(sizes, frequencies)


def attend(qkv: Tensor, packing: Packing) -> Tensor:
    if qkv.device.type == "cpu" and qkv.dtype == torch.float32 and not qkv.requires_grad:
        on_cpu = cpu_ops.pack(packing.sizes, packing.frequencies.numpy())
        return torch.from_numpy(cpu_ops.attend(qkv.numpy(), on_cpu))
    cos, sin = packing.cos, packing.sin
    halves, values = qkv.unflatten(3, (2, -1)).split([2, 1], 1)
    cos, sin = (torch.stack(pair, 1).to(qkv.dtype)[:, None, None] for pair in ((cos, cos), (-sin, sin)))
    q, k = torch.addcmul(halves * cos, halves.flip(3), sin).flatten(3).unbind(1)
    v = values.flatten(3).squeeze(1)
    if qkv.is_cuda and qkv.dtype == torch.bfloat16 and torch.backends.cuda.is_flash_attention_available():
        from torch.nn.attention.varlen import varlen_attn

        bounds, longest = packing.bounds, packing.longest
        return cast(Tensor, varlen_attn(q, k, v, bounds, bounds, longest, longest)).flatten(1)
    q, k, v = (part.transpose(0, 1)[None] for part in (q, k, v))
    outs = [F.scaled_dot_product_attention(q[:, :, s], k[:, :, s], v[:, :, s]) for s in packing.spans]
    return torch.cat(outs, 2)[0].transpose(0, 1).flatten(1)


def normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, [x.shape[1]])


def into_ball(x: Tensor) -> Tensor:
    x = x.float()
    return x * torch.rsqrt(1 + x.square().sum(1, keepdim=True))


def places(numbers: np.ndarray, like: Tensor) -> Tensor:
    return torch.from_numpy(numbers).to(like.device)


def take(x: Tensor, places: Tensor) -> Tensor:
    return x.index_select(0, places)


def spread(x: Tensor, places: Tensor, count: int) -> Tensor:
    return x.new_zeros(count, x.shape[1]).index_copy(0, places, x)


def one_hot(tokens: np.ndarray, value: float, like: Tensor) -> Tensor:
    return like.new_zeros(len(tokens), LETTERS).scatter_(1, places(tokens, like)[:, None], value)


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(parts), 1)
