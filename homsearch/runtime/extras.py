"""Packages that only some commands need."""

import os
from importlib import import_module
from typing import Any

from homsearch.runtime.cache import cache_folder, home_is_writable
from homsearch.runtime.errors import ProgramError

_PACKAGES = {"kalign": "kalign-python", "umap": "umap-learn", "distributed": "'dask[distributed]'"}
# Without a writable home, UMAP cannot be imported, and matplotlib lists the fonts anew on every run.
_CACHE_VARIABLES = {"umap": "NUMBA_CACHE_DIR", "matplotlib": "MPLCONFIGDIR"}


def _lend_cache(package: str) -> None:
    variable = _CACHE_VARIABLES.get(package)
    if (
        variable
        and variable not in os.environ
        and not home_is_writable()
        and (folder := cache_folder(package))
    ):
        os.environ[variable] = str(folder)
        import_module("numba.core.config").reload_config()  # It read its variables on import.


def optional(module: str, purpose: str) -> Any:
    """Import `module`, or say what to install."""
    root = module.partition(".")[0]
    _lend_cache(root)
    try:
        return import_module(module)
    except ImportError as error:
        package = _PACKAGES.get(root, root)
        raise ProgramError(f"{purpose} needs `pip install {package}` ({error})") from None
