"""The folder for what can be made again: compiled kernels, and vectors."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "HOMSEARCH_CACHE"


def _candidates() -> Iterator[Path]:
    yield Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("homsearch", appauthor=False))
    if hasattr(os, "getuid"):
        # Containers and cluster jobs often have no home. Others can write in the scratch folder, and
        # the cache holds machine code, so only a folder that is ours alone will do.
        private = Path(tempfile.gettempdir(), f"homsearch-cache-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        found = private.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
            yield private


def is_writable(folder: Path) -> bool:
    """Make the folder if need be, and try it: permissions do not show a read-only mount."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache
def cache_folder(name: str) -> Path | None:
    """A writable folder called `name` in the user's cache, or None if this machine has no such place."""
    with suppress(OSError):
        return next((root / name for root in _candidates() if is_writable(root / name)), None)
    return None


def home_is_writable() -> bool:
    """Whether other libraries can keep their caches in the usual place."""
    return is_writable(platformdirs.user_cache_path())
