"""Choosing where the work runs. torch takes seconds to import, so it is asked only if there may be a GPU."""

import ctypes
import logging
import os
import platform
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from homsearch.runtime.errors import InputError, first_line

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)
TRITON_CAPABILITY = (8, 0)  # The oldest NVIDIA cards that Triton supports.
_DRIVERS = ("nvcuda.dll", "amdhip64.dll") if sys.platform == "win32" else ("libcuda.so.1",)
_mps_lock = threading.RLock()


class Device(str):
    """`cpu`, `mps` or a card such as `cuda:0`. torch takes such a name wherever it takes a device."""

    @property
    def type(self) -> str:
        return self.partition(":")[0]


CPU = Device("cpu")


@cache
def _works(name: str) -> bool:
    """torch also lists GPUs that it has no kernels for, or that are taken. Only a trial shows that."""
    import torch

    try:
        with exclusive(Device(name)), warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=name).add(1).item()
    except RuntimeError as error:
        log.warning("this build of torch cannot use %s (%s)", name, first_line(error))
        return False
    return True


def _has_gpu_driver() -> bool:
    """Whether this machine has the driver of any GPU that torch can use."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if os.path.exists("/dev/kfd"):  # AMD's, which torch also calls `cuda`.
        return True
    for library in _DRIVERS:
        with suppress(OSError):
            ctypes.CDLL(library)
            return True
    return False


def _present() -> list[str]:
    import torch

    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(f"cuda:{number}" for number in range(cards)), *apple, "cpu"]


def _usable(name: str) -> Iterator[Device]:
    """The working devices that `name` stands for, best first."""
    cpu_only = name == "cpu" or (name == "auto" and not _has_gpu_driver())
    for present in ["cpu"] if cpu_only else _present():
        if name in ("auto", present, present.partition(":")[0]) and (present == "cpu" or _works(present)):
            yield Device(present)


def choose_device(name: str) -> Device:
    """`auto` is a CUDA card that works, else Apple's MPS, else the CPU."""
    if device := next(_usable(name), None):
        return device
    raise InputError(f"device {name} is not available here; choose auto, {', '.join(_usable('auto'))}")


def every_device(name: str) -> list[Device]:
    """For a build: all CUDA cards that work, unless `name` picks one."""
    best = choose_device(name)
    return [device for device in _usable(name) if device.type == best.type]


def exclusive(device: Device | torch.device) -> AbstractContextManager[Any]:
    """Hold this while using `device`. torch crashes if two threads use MPS at once."""
    return _mps_lock if device.type == "mps" else nullcontext()


@cache
def runs_triton(device: Device) -> bool:
    """Whether Triton's kernels can run there. The first call takes seconds, so ask only when one is due."""
    if device.type != "cuda":
        return False
    import torch

    if torch.cuda.get_device_capability(device) < TRITON_CAPABILITY:
        return False
    try:
        from triton.runtime import driver

        # This builds Triton's launcher, which needs a C compiler, Python's headers and a writable cache.
        driver.active.get_current_target()
    except Exception as error:  # Each of those fails with another type.
        log.info("aligning on the CPU, as Triton cannot run here (%s)", first_line(error))
        return False
    return True
