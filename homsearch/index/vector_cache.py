"""Vectors that searches made on demand, kept in SQLite. A failure here only ever costs time."""

import hashlib
import logging
import sqlite3
import struct
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from homsearch.index.manifest import VECTOR_CACHE
from homsearch.index.reader import Index
from homsearch.models.embedding import Embedding
from homsearch.runtime.cache import cache_folder

log = logging.getLogger(__name__)
CACHE_BYTES = 2 << 30  # For each file: about 50 million residues.
PATIENCE = 2  # Seconds to wait for another process, after which embedding again is the better deal.
_SHAPES = struct.Struct("<4I")
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used INTEGER, checksum INTEGER, content BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON vectors (used);
"""
_turn = threading.Lock()  # SQLite would make this process's threads sleep and retry.


def _packed(embedding: Embedding) -> bytes:
    residues, windows = embedding.residues, embedding.windows
    return _SHAPES.pack(*residues.shape, *windows.shape) + residues.tobytes() + windows.tobytes()


def _unpacked(content: bytes) -> Embedding:
    length, width, *window_shape = _SHAPES.unpack_from(content)
    values = np.frombuffer(content, np.int8, offset=_SHAPES.size).copy()
    residues, windows = np.split(values, [length * width])
    return Embedding(residues.reshape(length, width), windows.reshape(window_shape))


def _checksum(key: bytes, content: bytes) -> int:
    """It covers the key, so that a damaged file cannot pass one sequence's vectors off as another's."""
    return zlib.crc32(content, zlib.crc32(key))


@contextmanager
def _attempt(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """One transaction. A file that SQLite cannot make sense of is removed, so that the next starts afresh."""
    address = f"{path.as_uri()}?mode={mode}"
    with _turn:
        try:
            with closing(sqlite3.connect(address, timeout=PATIENCE, uri=True)) as database, database:
                database.text_factory = bytes
                database.execute("PRAGMA synchronous = OFF")  # Checksums catch what a power cut leaves.
                database.executescript(_SCHEMA)
                yield database
        except (sqlite3.Error, UnicodeDecodeError) as error:
            log.debug("vector cache %s: %s", path, error)
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                path.unlink()
            raise OSError from error


def _fetch(path: Path, keys: Iterable[bytes]) -> dict[bytes, Embedding]:
    """What was read counts, even where the file is read-only and its use cannot be noted."""
    found = {}
    with suppress(OSError), _attempt(path, "rw") as database:
        for key in keys:
            for checksum, content in database.execute(
                "SELECT checksum, content FROM vectors WHERE key = ?", [key]
            ):
                if isinstance(content, bytes) and checksum == _checksum(key, content):
                    found[key] = _unpacked(content)
        now = time.time_ns()
        database.executemany("UPDATE vectors SET used = ? WHERE key = ?", [(now, key) for key in found])
    return found


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


def _keep(path: Path, made: dict[bytes, Embedding], limit: int) -> bool:
    """False if this file cannot be written."""
    with suppress(OSError):
        with _attempt(path, "rwc") as database:
            database.execute("BEGIN IMMEDIATE")
            for key, embedding in made.items():
                content = _packed(embedding)
                row = key, time.time_ns(), _checksum(key, content), content
                database.execute("REPLACE INTO vectors VALUES (?, ?, ?, ?)", row)
                oldest = "DELETE FROM vectors WHERE rowid = (SELECT rowid FROM vectors ORDER BY used LIMIT 1)"
                while _bytes_in_use(database) > limit and database.execute(oldest).rowcount:
                    pass
        return True
    return False


class VectorCache:
    """Keeps vectors in the index's folder or, where that fails or is temporary, in the user's cache.

    `arithmetic` names the hardware and precision, as vectors differ slightly between them. Past `limit`
    bytes, the least recently used go first.
    """

    def __init__(self, index: Index, arithmetic: str = "", *, limit: int = CACHE_BYTES) -> None:
        self._index = index
        self._prefix = f"{index.manifest.model_checksum} {arithmetic} "
        self._limit = limit

    def _paths(self) -> Iterator[Path]:
        if self._index.owner is None:
            yield self._index.folder.absolute() / VECTOR_CACHE
        if folder := cache_folder("vectors"):
            yield folder.absolute() / VECTOR_CACHE

    def get(
        self, sequences: Sequence[str], embed: Callable[[list[str]], Iterable[Embedding]]
    ) -> list[Embedding]:
        """Each sequence's vectors. `embed` is called once, with those that are not kept, if there are any."""
        keys = [hashlib.sha256((self._prefix + sequence).encode()).digest() for sequence in sequences]
        missing = dict(zip(keys, sequences, strict=True))
        found: dict[bytes, Embedding] = {}
        for path in self._paths():
            found |= _fetch(path, missing)
            missing = {key: sequence for key, sequence in missing.items() if key not in found}
            if not missing:
                break
        if missing:
            made = dict(zip(missing, embed(list(missing.values())), strict=True))
            found |= made
            for path in self._paths():
                if _keep(path, made, self._limit):
                    break
        return [found[key] for key in keys]
