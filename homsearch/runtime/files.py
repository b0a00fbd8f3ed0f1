"""Writing files so that a crash leaves the old version or the new one."""

import os
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once it is whole and on disk."""
    temporary = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL}")
    # A finalizer also runs at exit, should this thread never get to its `finally`.
    remove = weakref.finalize(replacing, temporary.unlink, missing_ok=True)
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        remove()


def file_checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 24):
            value = zlib.crc32(block, value)
    return value
