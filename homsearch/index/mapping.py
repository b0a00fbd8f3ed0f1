"""Mapping an index's files into memory, and telling damage from other failures to read them."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from homsearch.runtime.errors import BadIndexError


def damaged(path: Path, cause: object) -> BadIndexError:
    return BadIndexError(
        f"{path} is damaged ({cause}); restore it from a copy, or rebuild the index with --force"
    )


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A denied permission or a limit of the system is no damage, and a rebuild would not help."""
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise BadIndexError(
            f"{path} is missing; copy the index's whole folder, or rebuild it with --force"
        ) from None
    except OSError as error:
        raise BadIndexError(f"cannot read {path}: {error.strerror}") from None


def mapped(file: BinaryIO, path: Path) -> mmap.mmap:
    """The map outlives the file's name, and keeps no descriptor open: macOS allows only 256."""
    if not os.fstat(file.fileno()).st_size:
        raise damaged(path, "it is empty")
    untracked = {"trackfd": False} if os.name == "posix" else {}
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, **untracked)


def release(memory: mmap.mmap) -> None:
    """Hand mapped pages back to the system's cache, so that they stop counting as this process's."""
    if hasattr(mmap, "MADV_DONTNEED"):
        memory.madvise(mmap.MADV_DONTNEED)
