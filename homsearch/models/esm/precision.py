"""The arithmetic of a language model's matrix products."""

from typing import TYPE_CHECKING, Literal

from homsearch.runtime import simd
from homsearch.runtime.devices import Device

if TYPE_CHECKING:
    import torch

Precision = Literal["int8", "bf16", "fp32"]
REVISION = 2  # Rises with each change to how the kernels round.


def best_precision(device: Device | torch.device) -> Precision:
    """The fastest arithmetic that this hardware has instructions for."""
    if device.type == "cuda":
        import torch

        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "int8" if device.type == "cpu" and (simd.HAS_VNNI or simd.PLAIN_AVX2) else "fp32"


def arithmetic(device: Device) -> str:
    """Names all that makes vectors differ slightly between machines and releases."""
    return f"{device.type} {best_precision(device)} {simd.LANES} {simd.HAS_VNNI} {REVISION}"
