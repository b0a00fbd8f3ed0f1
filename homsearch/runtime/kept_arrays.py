"""Arrays that are slow to make, kept in the cache. A failure here only ever costs time."""

import json
import math
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from homsearch.runtime.arrays import CACHE_LINE
from homsearch.runtime.cache import cache_folder
from homsearch.runtime.files import replacing

MOST_BYTES = 1 << 30  # Past this in all, the files that were used longest ago are removed.


def _read(path: Path) -> list[np.ndarray]:
    """A file is a line of JSON, with a checksum and each array's type and shape, and then their bytes.

    Each array starts on a cache line.
    """
    with path.open("rb") as file:
        checksum, layout = json.loads(file.readline())
        content = np.memmap(file, np.uint8, "c", file.tell())
    if zlib.crc32(content.data, zlib.crc32(json.dumps(layout).encode())) != checksum:
        raise ValueError(f"{path} is damaged")
    arrays: list[np.ndarray] = []
    at = 0
    for dtype, shape in layout:
        arrays.append(np.ndarray(shape, dtype, content, at))
        at += math.ceil(arrays[-1].nbytes / CACHE_LINE) * CACHE_LINE
    return arrays


def _write(path: Path, arrays: list[np.ndarray]) -> None:
    layout = [(array.dtype.str, array.shape) for array in arrays]
    parts = [part for array in arrays for part in (array.data, memoryview(bytes(-array.nbytes % CACHE_LINE)))]
    checksum = zlib.crc32(json.dumps(layout).encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    header = json.dumps([checksum, layout]).encode()
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(header + b" " * (-(len(header) + 1) % CACHE_LINE) + b"\n")
        file.writelines(parts)


def _make_room(folder: Path, size: int) -> None:
    for path in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True):
        size += path.stat().st_size
        if size > MOST_BYTES:
            path.unlink()


def kept_arrays(key: str, make: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    """What `make` returned for this key, now or in an earlier process. Its arrays must be C-contiguous."""
    folder = cache_folder("weights")
    if folder is None:
        return make()
    with suppress(OSError, ValueError, TypeError):
        arrays = _read(folder / key)
        os.utime(folder / key)
        return arrays
    arrays = make()
    size = sum(array.nbytes for array in arrays)
    if size <= MOST_BYTES:
        with suppress(OSError):
            _make_room(folder, size)
            _write(folder / key, arrays)
    return arrays
