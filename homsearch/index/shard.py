"""One immutable HDF5 file of proteins and their vectors. index/README.md describes the layout."""

import hashlib
import io
import mmap
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from homsearch.io.sequences import Protein
from homsearch.models.codebook import compress, expand
from homsearch.models.embedding import Embedding
from homsearch.runtime.arrays import ranges
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.files import replacing

# Checked when the shard is opened. The bulky rest is checked protein by protein, on first use.
_TABLES = ("residue_offsets", "header_offsets", "window_offsets", "checksums", "id_hashes", "record_hashes")
_BULK = ("residues", "sequences", "headers", "windows")
_CODEBOOKS = ("residue_codebook", "window_codebook")  # Only in a compact shard.


@dataclass(frozen=True)
class ShardEntry:
    """What the manifest knows of a shard."""

    file: str
    proteins: int
    residues: int
    bytes: int
    tables_checksum: int
    windows_checksum: int


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def record_hash(protein: Protein) -> int:
    return text_hash(f"{protein.id} {protein.sequence}")


def _checksum(*parts: np.ndarray | bytes) -> int:
    value = 0
    for part in parts:
        value = zlib.crc32(part, value)  # type: ignore[arg-type]
    return value


def damaged(path: Path, cause: object) -> BadIndexError:
    return BadIndexError(
        f"{path} is damaged ({cause}); restore it from a copy, or rebuild the index with --force"
    )


def _tables_checksum(data: dict[str, np.ndarray]) -> int:
    return _checksum(*(data[name] for name in (*_TABLES, *_CODEBOOKS) if name in data))


def _compress_each(parts: list[np.ndarray], codebook: np.ndarray) -> list[np.ndarray]:
    return np.split(compress(np.concatenate(parts), codebook), np.cumsum(list(map(len, parts)))[:-1])


def _enlarged(codebook: np.ndarray) -> np.ndarray:
    """A code's vector lacks about a tenth of the original. Left so, every true match would score lower."""
    return np.rint(1.1 * codebook).clip(-127, 127).astype(np.int8)


def write_shard(
    path: Path,
    proteins: Sequence[Protein],
    embeddings: Sequence[Embedding],
    codebooks: Sequence[np.ndarray] = (),
) -> None:
    """With the `codebooks` of residues and windows, the shard is compact."""
    headers = [f"{protein.id} {protein.description}".encode() for protein in proteins]
    sequences = [protein.sequence.encode() for protein in proteins]
    residues, windows = [e.residues for e in embeddings], [e.windows for e in embeddings]
    if codebooks:
        residues, windows = map(_compress_each, (residues, windows), codebooks, strict=True)
    data = dict(zip(_CODEBOOKS, map(_enlarged, codebooks), strict=False)) | {
        "residues": np.concatenate(residues),
        "sequences": np.frombuffer(b"".join(sequences), np.uint8),
        "headers": np.frombuffer(b"".join(headers), np.uint8),
        "windows": np.concatenate(windows),
        "residue_offsets": np.cumsum([0, *map(len, sequences)]),
        "header_offsets": np.cumsum([0, *map(len, headers)]),
        "window_offsets": np.cumsum([0, *map(len, windows)]),
        "checksums": np.array(
            list(map(_checksum, residues, sequences, headers, windows, strict=True)), np.uint32
        ),
        "id_hashes": np.array([text_hash(protein.id) for protein in proteins], np.int64),
        "record_hashes": np.array([record_hash(protein) for protein in proteins], np.int64),
    }
    image = io.BytesIO()  # HDF5 does not recover from a full disk; a plain write does.
    with h5py.File(image, "w", alignment_interval=64) as file:
        for name, array in data.items():
            file[name] = array
        file.attrs["tables_checksum"] = _tables_checksum(data)
        file.attrs["windows_checksum"] = _checksum(data["windows"])
    with replacing(path) as temporary:
        temporary.write_bytes(image.getbuffer())


class Shard:
    """A memory-mapped shard. With `expected`, it must be the file that the manifest lists."""

    def __init__(self, path: Path, expected: ShardEntry | None = None) -> None:
        self.path = path
        try:
            with path.open("rb") as raw:
                self._memory = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
            with h5py.File(path, locking=False) as file:
                sets = {
                    name: file[name] for name in (*_TABLES, *_BULK, *(n for n in _CODEBOOKS if n in file))
                }
                data = {
                    n: np.ndarray(d.shape, d.dtype, self._memory, d.id.get_offset() or 0)
                    for n, d in sets.items()
                }
                sums = int(file.attrs["tables_checksum"]), int(file.attrs["windows_checksum"])
        except FileNotFoundError:
            raise damaged(path, "the file is missing") from None
        except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise damaged(path, str(error).splitlines()[0]) from None
        self.data, self.offsets = data, data["residue_offsets"]
        self.entry = ShardEntry(
            path.name, len(data["checksums"]), len(data["residues"]), len(self._memory), *sums
        )
        if self.entry != (expected or self.entry) or _tables_checksum(data) != sums[0]:
            raise damaged(path, "it differs from what was written")
        self.compact = _CODEBOOKS[0] in data
        self._checked = np.zeros(self.entry.proteins, bool)

    def _parts(self, number: int) -> list[np.ndarray]:
        tables = (self.offsets, self.offsets, self.data["header_offsets"], self.data["window_offsets"])
        return [self.data[name][t[number] : t[number + 1]] for name, t in zip(_BULK, tables, strict=True)]

    def check(self, numbers: np.ndarray) -> None:
        """Compare these proteins with their checksums, once."""
        for number in numbers[~self._checked[numbers]].tolist():
            if _checksum(*self._parts(number)) != self.data["checksums"][number]:
                raise damaged(self.path, f"protein {number + 1} differs from what was written")
            self._checked[number] = True

    def verified(self) -> Shard:
        self.check(np.arange(self.entry.proteins))
        self.release()
        return self

    def read(self, number: int) -> tuple[Protein, Embedding]:
        if not self._checked[number]:
            self.check(np.array([number]))
        residues, sequence, header, windows = self._parts(number)
        if self.compact:
            residues, windows = map(
                expand, (residues, windows), (self.data[name] for name in _CODEBOOKS), strict=True
            )
        name, _, description = header.tobytes().decode().partition(" ")
        return Protein(name, sequence.tobytes().decode(), description), Embedding(residues, windows)

    def windows(self) -> np.ndarray:
        if _checksum(self.data["windows"]) != self.entry.windows_checksum:
            raise damaged(self.path, "its window vectors differ from what was written")
        stored = self.data["windows"]
        return expand(stored, self.data["window_codebook"]) if self.compact else stored

    def words(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Residue vectors as the kernels take them, and where these stretches lie in them."""
        if not self.compact:
            return self.data["residues"].view(np.int32), starts, ends
        vectors = expand(self.data["residues"].take(ranges(starts, ends), 0), self.data["residue_codebook"])
        bounds = np.append(0, np.cumsum(ends - starts))
        return vectors.view(np.int32), bounds[:-1], bounds[1:]

    def release(self) -> None:
        """Hand mapped pages back to the system's cache, so that they stop counting as this process's."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._memory.madvise(mmap.MADV_DONTNEED)
