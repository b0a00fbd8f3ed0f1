"""Files that no output may take the place of: a run's inputs, and those of an index or a model."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from homsearch.models.esm.weights import TRUNK_FILES
from homsearch.runtime.errors import OutputError

# A file that marks such a folder, and words from it: other programs have a manifest.json too.
_MARKS = {
    "manifest.json": (b'"homsearch_format"', "an index"),
    "unfinished.json": (b'{"build": ', "an index"),
    "model.json": (b'"encoder"', "a model"),
}
_INDEX_SUBFOLDERS = ("model-", "searches-")


def _statuses(source: Any) -> Iterator[os.stat_result]:
    """Of a file, or of the files in a folder. A typed sequence or a model's name has none."""
    with suppress(OSError, ValueError):
        if isinstance(source, str | os.PathLike) and str(source) != "-":
            paths = Path(source).iterdir() if os.path.isdir(source) else [Path(source)]
            yield from (path.stat() for path in paths if path.is_file())
        elif hasattr(file := sys.stdin if isinstance(source, str | os.PathLike) else source, "fileno"):
            yield os.fstat(file.fileno())


def is_read(output: os.stat_result, inputs: Iterable[object]) -> bool:
    """Compares the files themselves, so that links and redirections cannot hide a match."""
    return any(os.path.samestat(output, found) for source in inputs for found in _statuses(source))


def _kind_of(folder: Path) -> str | None:
    for name, (words, kind) in _MARKS.items():
        with suppress(OSError):
            if (folder / name).is_file() and words in (folder / name).read_bytes():
                return kind
    return None


def _store_around(path: Path) -> str | None:
    if path.name in TRUNK_FILES and all(path.with_name(name).is_file() for name in TRUNK_FILES):
        return "a model"
    for step in (path, *path.parents):
        # A user's own folders within an index are not part of it.
        if (step == path or step.name.startswith(_INDEX_SUBFOLDERS)) and (kind := _kind_of(step.parent)):
            return kind
    return None


def refuse_inside_store(path: Path) -> None:
    """Raise an `OutputError` if `path`, or what it links to, lies in an index or a model."""
    if kind := _store_around(path.parent.resolve() / path.name) or _store_around(path.resolve()):
        raise OutputError(f"{path} would be part of {kind}; write the output to another folder")
