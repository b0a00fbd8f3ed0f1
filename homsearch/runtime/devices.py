"""Choosing where the work runs."""

import torch

from homsearch.runtime.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA, else Apple's MPS, else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [kind for kind, found in present.items() if found]
    usable += [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if name != "auto" and name not in usable:
        raise InputError(f"device {name} is not available here; choose auto, {', '.join(usable)}")
    return torch.device(usable[0] if name == "auto" else name)


def every_device(name: str) -> list[torch.device]:
    """For a build: all CUDA devices, unless `name` picks one."""
    device = choose_device(name)
    if device != torch.device("cuda"):
        return [device]
    return [torch.device("cuda", number) for number in range(torch.cuda.device_count())]
