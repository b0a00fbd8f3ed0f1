"""Opening a file as text, however it is compressed or encoded."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from homsearch.runtime.errors import InputError

Source = str | Path
Readable = Source | IO[Any]
HEAD = 1 << 16  # How much of a file's start decides its encoding and its format.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*[mK]|[\0\x1a\ufeff\u200b]")


def name_of(source: Readable) -> str:
    """What messages call a source."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if str(source) == "-" else os.fspath(source)
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "the open file"


def stem_of(name: Source) -> str:
    """`proteome` for `data/proteome.fasta.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", Path(name).name)).stem


class _Borrowed(io.RawIOBase):
    """A view of a stream that leaves it open, and reports its failures as damage to the file."""

    def __init__(self, stream: IO[bytes], label: str) -> None:
        self._stream = stream
        self._label = label

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor has error classes of its own.
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise InputError(f"cannot read {self._label}: {cause}") from None
        buffer[: len(data)] = data
        return len(data)


def _buffered(stream: IO[bytes], name: str) -> io.BufferedReader[_Borrowed]:
    return io.BufferedReader(_Borrowed(stream, name), HEAD)


def _open_bytes(source: Readable, stack: ExitStack) -> IO[bytes]:
    if not isinstance(source, str | os.PathLike):
        return source
    if str(source) == "-":
        if sys.stdin is None:
            raise InputError("cannot read standard input: it is closed")
        return sys.stdin.buffer
    try:
        return stack.enter_context(open(source, "rb"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from None


def _only_member(file: IO[bytes], name: str, stack: ExitStack) -> IO[bytes]:
    import zipfile

    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
        # The Finder adds a folder of its own to each archive.
        members = [m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX/")]
        if len(members) == 1:
            return stack.enter_context(archive.open(members[0]))
    except (zipfile.BadZipFile, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot read {name}: it is a damaged or locked zip archive ({error})") from None
    if {"[Content_Types].xml", "mimetype"} & set(members):
        raise InputError(f"{name} is a spreadsheet or a document; save it as CSV or as plain text")
    raise InputError(f"{name} is a zip archive of {len(members)} files; unpack it and name those to read")


@contextmanager
def open_text(source: Readable) -> Iterator[IO[str]]:
    """Open a plain or compressed file, or standard input for `-`. A file given open is left open."""
    import chardet
    from xopen import xopen

    name = name_of(source)
    with ExitStack() as stack:
        file: Any = _open_bytes(source, stack)
        if hasattr(file, "encoding"):
            try:
                yield file
            except UnicodeError as error:
                raise InputError(f"cannot read {name}: {error}; open it in binary mode") from None
            return
        stream = _buffered(file, name)
        if stream.peek().startswith(b"PK\x03\x04"):
            if not file.seekable():
                raise InputError(f"{name} is a zip archive; unpack it first")
            stream = _buffered(_only_member(file, name, stack), name)
        # The stream has no name, so xopen goes by the content. Browsers unpack files and leave the `.gz`.
        stream = _buffered(stack.enter_context(xopen(stream, "rb", threads=0)), name)
        head = stream.peek()
        if head[257:262] == b"ustar":
            raise InputError(f"{name} is a tar archive; unpack it and name the files to read")
        encoding = chardet.detect(head, include_encodings=_ENCODINGS, no_match_encoding="utf-8")["encoding"]
        if encoding is None:
            raise InputError(f"{name} is not a text file")
        yield io.TextIOWrapper(stream, encoding, errors="replace")


def visible(text: str) -> str:
    """Drop colour codes, padding and byte-order marks, and make a web page's spaces plain."""
    return _INVISIBLE.sub("", text).replace("\xa0", " ")


def lines_of(head: str, file: IO[str]) -> Iterator[str]:
    """The lines of a file whose start has been read already."""
    return chain(io.StringIO(head + file.readline()), file)


def entries_of(lines: Iterator[str], name: str) -> Iterator[list[str]]:
    """Split GenBank, EMBL or Stockholm text at its `//` lines, so that one entry is in memory at a time."""
    entry: list[str] = []
    for line in lines:
        if line.startswith("//"):
            yield [*map(visible, entry), "//\n"]
            entry = []
        elif not line.isspace():
            entry.append(line)
    if any(visible(line).strip() and not line.startswith("#") for line in entry):
        raise InputError(f"{name} does not end with a '//' line, so it may be cut short; fetch it again")


@contextmanager
def parsing(name: str, kind: str) -> Iterator[None]:
    """Run one of Biopython's readers, which fail on bad input with errors of any class."""
    import warnings

    from Bio import BiopythonWarning

    try:
        with warnings.catch_warnings(action="ignore", category=BiopythonWarning):
            yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or "it breaks the format's layout"
        raise InputError(f"{name} is not a valid {kind} file: {cause}") from None
