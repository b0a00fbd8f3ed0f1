"""Packages that only some commands need."""

from importlib import import_module
from typing import Any

from homsearch.runtime.errors import ProgramError

_PACKAGES = {"umap": "umap-learn", "distributed": "'dask[distributed]'"}


def optional(module: str, purpose: str) -> Any:
    """Import `module`, or say what to install."""
    try:
        return import_module(module)
    except ImportError as error:
        root = module.partition(".")[0]
        package = _PACKAGES.get(root, root)
        raise ProgramError(f"{purpose} needs `pip install {package}` ({error})") from None
