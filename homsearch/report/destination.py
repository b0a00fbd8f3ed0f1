"""The one way to write a user's output: checked before the work, and never at the cost of other data."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from homsearch.io.formats import holds_proteins
from homsearch.report.protected import is_read, refuse_inside_store
from homsearch.runtime.errors import HomsearchError, OutputError
from homsearch.runtime.files import replacing

Output = str | Path | None  # None and "-" are standard output.
_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": lambda file, mode: gzip.GzipFile("", mode, 6, file, mtime=0),  # Without the temporary name.
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_MOST_LINKS = 40  # As Linux follows.


def suffix_of(output: Output) -> str:
    """`.tsv` for `hits.TSV.gz`."""
    path = Path(str(output or "").lower())
    return Path(path.stem).suffix if path.suffix in _COMPRESSORS else path.suffix


def _descriptor(path: Path) -> int | None:
    """The open file that a name like /dev/stdout stands for. Opening it by name would empty it."""
    descriptors = Path("/dev/fd").resolve()
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


class Destination:
    """A file, link, pipe, device or standard output. A file appears once it is whole.

    `inputs` is what this run reads; anything in it but paths and open files is ignored. A file of proteins
    is replaced only with `force`, or if `is_own` takes it for an earlier output of the same command.

    Raises:
        OutputError: If it cannot be written, is an input, lies in an index or a model, or holds proteins.
    """

    def __init__(
        self,
        output: Output,
        inputs: Iterable[object] = (),
        *,
        force: bool = False,
        is_own: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self.path = None if output is None or str(output) == "-" else Path(output)
        self.name = str(self.path or "standard output")
        self.suffix = suffix_of(self.path)
        with self._explained():
            self._descriptor = _descriptor(self.path) if self.path else None
            self._found = self._status()
            is_file = bool(self._found and stat.S_ISREG(self._found.st_mode))
            if self._found and is_file and is_read(self._found, inputs):
                raise OutputError(f"{self.name} is also an input; choose another name for the output")
            if self.path is None or self._descriptor is not None:
                return
            self._check_place(self.path)
            if is_file and not force and holds_proteins(self.path) and not is_own(self.path):
                raise OutputError(
                    f"{self.name} holds sequences; name another output, or replace it with --force"
                )

    def _status(self) -> os.stat_result | None:
        if self.path:
            with suppress(FileNotFoundError):
                return self.path.stat() if self._descriptor is None else os.fstat(self._descriptor)
        elif sys.stdout is None:
            raise OutputError("standard output is closed; name a file with --output")
        else:
            with suppress(OSError, ValueError):  # A notebook's standard output is no file.
                return os.fstat(sys.stdout.fileno())
        return None

    @property
    def _is_stream(self) -> bool:
        return bool(self._found and not stat.S_ISREG(self._found.st_mode))

    def _check_place(self, path: Path) -> None:
        if path.is_dir():
            raise OutputError(f"{path} is a folder; give the output a file name")
        if self._found and not os.access(path, os.W_OK):
            raise OutputError(f"cannot write {path}: it is read-only")
        if not self._is_stream:
            refuse_inside_store(path)
            tempfile.TemporaryFile(dir=path.resolve().parent).close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except HomsearchError, BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(f"cannot write {self.name}: {error.strerror or error}") from None

    def _copy_permissions(self, path: Path) -> None:
        """Done before any content is written, so that a private file is never readable by others."""
        if self._found:
            with suppress(OSError):  # Only some users and file systems may set these.
                shutil.chown(path, group=self._found.st_gid)
                shutil.chown(path, user=self._found.st_uid)
            with suppress(OSError):
                path.chmod(stat.S_IMODE(self._found.st_mode))

    def _raw(self, stack: ExitStack) -> IO[bytes]:
        if self.path is None:
            sys.stdout.flush()
            stack.callback(sys.stdout.flush)
            return sys.stdout.buffer
        if self._descriptor is not None:
            return stack.enter_context(open(self._descriptor, "wb", closefd=False))
        if self._is_stream:
            return stack.enter_context(self.path.open("wb"))
        temporary = stack.enter_context(replacing(self.path.resolve()))
        file = stack.enter_context(temporary.open("w+b"))
        self._copy_permissions(temporary)
        return file

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """A binary file, compressed as the name says. Ask for `seekable` to write out of order."""
        with self._explained(), ExitStack() as stack:
            file = self._raw(stack)
            compressor = self.path and _COMPRESSORS.get(self.path.suffix.lower())
            if compressor:
                file = stack.enter_context(compressor(file, "wb"))
            if not seekable or (file.seekable() and file.readable()):
                yield file
                return
            scratch = stack.enter_context(tempfile.TemporaryFile())
            yield scratch
            scratch.seek(0)
            shutil.copyfileobj(scratch, file)

    def write(self, pieces: Iterable[str]) -> None:
        """Write text as UTF-8, piece by piece."""
        if self.path is None:
            with self._explained():
                sys.stdout.writelines(pieces)
                sys.stdout.flush()
        else:
            with self.open() as file:
                file.writelines(piece.encode(errors="surrogateescape") for piece in pieces)
