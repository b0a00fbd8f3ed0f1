"""The files that an index was built from, so that a search can notice that they have changed."""

import json
import logging
import os
import shlex
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from homsearch.index.manifest import SOURCES, Manifest
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.files import file_checksum, replacing
from homsearch.runtime.places import DATABASE_NAMES, named_index

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fingerprint:
    path: str  # From the index's folder, so that the two can move together.
    size: int
    modified: int  # In nanoseconds.
    checksum: int


def _place_of(folder: Path) -> int:
    return zlib.crc32(os.fsencode(folder.resolve()))


def place_from(folder: Path, place: str | Path) -> str:
    """A database's name, or a path as seen from an index's folder, so that the two can move together."""
    is_name = named_index(place) != Path(place)
    return (
        str(place)
        if is_name
        else os.path.join(".", os.path.relpath(os.path.abspath(place), folder.resolve()))
    )


def place_within(folder: Path, place: str) -> str:
    """The reverse of `place_from`."""
    return place if place in DATABASE_NAMES else os.path.normpath(folder.resolve() / place)


def fingerprint(source: object, folder: Path) -> Fingerprint | None:
    """None unless `source` is a file that can be read again under that name."""
    if isinstance(source, str | os.PathLike) and str(source) != "-":
        with suppress(OSError, ValueError):
            path = Path(os.path.abspath(source))
            if path.is_file() and path.parts[1] not in ("dev", "proc"):
                status = path.stat()
                relative = os.path.relpath(path, folder.resolve())
                return Fingerprint(relative, status.st_size, status.st_mtime_ns, file_checksum(path))
    return None


class SourceFiles:
    """The record in `sources.json`. An index works without it, so failing to read or write it is no error."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self._origin = manifest.origin
        self._added_to = not manifest.inputs.startswith(f"{manifest.origin}-")
        self._files: list[Fingerprint | None] = []  # None stands for a pipe, or proteins from Python.
        self._tables: list[Fingerprint] = []  # Of annotations.
        self._place = _place_of(folder)
        with suppress(OSError, ValueError, LookupError, TypeError):
            content = json.loads((folder / SOURCES).read_bytes())
            if content["origin"] == self._origin:
                self._place = content["place"]
                self._files = [file and Fingerprint(**file) for file in content["files"]]
                self._tables = [Fingerprint(**file) for file in content.get("tables", ())]

    def _path(self, file: Fingerprint) -> Path:
        return Path(os.path.normpath(self.folder.resolve() / file.path))

    def _save(self) -> None:
        content = {
            "origin": self._origin,
            "place": self._place,
            "files": [file and asdict(file) for file in self._files],
            "tables": [asdict(file) for file in self._tables],
        }
        with suppress(OSError), replacing(self.folder / SOURCES) as path:
            path.write_text(json.dumps(content, indent=1))

    def record(self, files: Iterable[Fingerprint | None]) -> None:
        self._files = list(dict.fromkeys(files))
        self._place = _place_of(self.folder)
        self._save()

    def record_table(self, table: Fingerprint | None, *, replaces: bool) -> None:
        """A table of annotations, in place of the earlier ones or beside them."""
        earlier = [] if replaces else [file for file in self._tables if not table or file.path != table.path]
        self._tables = [*earlier, table] if table else earlier
        self._save()

    def refresh(self, files: Iterable[Fingerprint | None]) -> None:
        """Accept the present content of those files that are on record."""
        newer = {file.path: file for file in files if file}
        refreshed = [file and newer.get(file.path, file) for file in self._files]
        tables = [newer.get(file.path, file) for file in self._tables]
        if (refreshed, tables) != (self._files, self._tables):
            self._files = refreshed
            self._tables = tables
            self._save()

    def _is_same(self, file: Fingerprint) -> bool | None:
        """None if it cannot be read. A file is only read if its time has changed and its size has not."""
        path = self._path(file)
        try:
            status = path.stat()
            if status.st_size != file.size:
                return False
            if status.st_mtime_ns != file.modified:
                if file_checksum(path) != file.checksum:
                    return False
                self.refresh([replace(file, modified=status.st_mtime_ns)])
        except OSError:
            return None
        return True

    @property
    def paths(self) -> list[Path]:
        return [self._path(file) for file in (*self._files, *self._tables) if file]

    def changed(self) -> list[Path]:
        files = (*self._files, *self._tables)
        return [self._path(file) for file in files if file and self._is_same(file) is False]

    def hold_every_protein(self) -> bool:
        """Whether the index could be built again from these files."""
        return bool(self._files) and not self._added_to and all(f and self._is_same(f) for f in self._files)

    def check(self) -> None:
        """Refuse an outdated index. One that was copied or moved may be kept as it is on purpose."""
        for path in self.changed():
            cause = f"{path} has changed since {self.folder} was built from it"
            if self._place != _place_of(self.folder):
                log.warning("%s; this copy of the index holds the proteins as they were", cause)
                continue
            add = shlex.join(["homsearch", "add", str(path), "--index", str(self.folder)])
            remedy = f"build it again with --force, take in new and corrected records with `{add}`"
            if path in map(self._path, self._tables):
                words = "homsearch", "build-index", str(self.folder), "--annotations", str(path)
                remedy = f"read it again with `{shlex.join(words)}`"
            raise BadIndexError(f"{cause}; {remedy}, or delete {self.folder / SOURCES} to search it as it is")
