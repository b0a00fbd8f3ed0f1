"""The arithmetic of a training step."""

import torch

from homsearch.models.esm.precision import best_precision
from homsearch.runtime import simd


def training_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it. Emulated, it is many times slower than fp32."""
    native = simd.HAS_BF16 if device.type == "cpu" else best_precision(device) == "bf16"
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=training_dtype(device) == torch.bfloat16)
