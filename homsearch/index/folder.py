"""An index's folder: who may write in it, and which of its files are ours to remove."""

import errno
import json
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from homsearch.index.manifest import MANIFEST, SOURCES, UNFINISHED, VECTOR_CACHE
from homsearch.runtime.errors import BadIndexError, InputError
from homsearch.runtime.files import PARTIAL, replacing

LOCK = ".lock"
LOCK_MARKER = ".lock-marker"  # Stands in for the lock on a file system that has none.
SHARD_NAME = re.compile(r"shard-[0-9a-f]{24}\.h5")
MODEL_NAME = re.compile(r"model-[0-9a-f]{32}")
_REPLACEABLE = re.compile(
    rf"{SHARD_NAME.pattern}|neighbours-([0-9a-f]{{8}}|new)\.faiss|searches-[0-9a-f]{{32}}"
    rf"|annotations-[0-9a-f]{{8}}\.tsv|{UNFINISHED}|{VECTOR_CACHE}"
)
_SCRATCH = re.compile(rf"({_REPLACEABLE.pattern}|{MANIFEST}|{SOURCES})\.\d+\{PARTIAL}")
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP


def holds_index(folder: Path) -> bool:
    """Finished or not."""
    return (folder / MANIFEST).exists() or (folder / UNFINISHED).exists()


def refuse_other_files(folder: Path, force: bool) -> None:
    """What a killed run left does not count."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --index a folder")
    if force or not folder.exists() or holds_index(folder):
        return
    if not all(path.name.startswith(LOCK) or _SCRATCH.fullmatch(path.name) for path in folder.iterdir()):
        raise InputError(
            f"{folder} holds other files; choose another --index, or write beside them with --force"
        )


def unfinished_build(folder: Path) -> str:
    """The name of the build that is under way or was stopped, or an empty string."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((folder / UNFINISHED).read_bytes())["build"])
    return ""


def mark_unfinished(folder: Path, build: str) -> None:
    with replacing(folder / UNFINISHED) as path:
        path.write_text(json.dumps({"build": build}))


def remove_all_but(folder: Path, needed: Collection[str | None]) -> None:
    """Only files that homsearch wrote and can make again are removed."""
    for path in folder.iterdir():
        if path.name not in needed and (_REPLACEABLE.fullmatch(path.name) or _SCRATCH.fullmatch(path.name)):
            with suppress(OSError):  # Windows keeps a file that a reader has mapped.
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def explaining_failed_writes(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadIndexError(
            f"cannot write {folder}: {error.strerror or error}; finished work is kept, "
            "so fix that and run this again"
        ) from None


def _lock(folder: Path) -> filelock.AcquireReturnProxy:
    busy = f"another homsearch is writing {folder}; wait for it, or"
    try:
        return filelock.FileLock(folder / LOCK, blocking=False, fallback_to_soft=False).acquire()
    except filelock.Timeout:
        raise BadIndexError(f"{busy} choose another --index") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        return filelock.SoftFileLock(folder / LOCK_MARKER, blocking=False).acquire()
    except filelock.Timeout:  # A marker outlives a process that was killed on another machine.
        raise BadIndexError(f"{busy} delete {folder / LOCK_MARKER} if it has ended") from None


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the folder's lock."""
    with explaining_failed_writes(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _lock(folder):
            yield
