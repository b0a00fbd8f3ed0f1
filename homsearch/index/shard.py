"""One immutable HDF5 file of proteins and, if it has them, their vectors. See index/README.md."""

import hashlib
import io
import mmap
import shlex
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from homsearch.index.mapping import damaged, mapped, opened, release
from homsearch.io.sequences import Protein
from homsearch.models.codebook import compress, expand
from homsearch.models.embedding import Embedding
from homsearch.runtime.arrays import ranges
from homsearch.runtime.errors import InputError
from homsearch.runtime.files import replacing

# Checked when the shard is opened. The bulky rest is checked on first use.
_TABLES = ("residue_offsets", "header_offsets", "window_offsets", "checksums", "id_hashes", "record_hashes")
_CODEBOOKS = ("residue_codebook", "window_codebook")  # Only in a compact shard.
# Each bulky dataset and the table of its proteins' first rows, in the order of a protein's checksum.
_BULK = {
    "residues": "residue_offsets",
    "sequences": "residue_offsets",
    "headers": "header_offsets",
    "windows": "window_offsets",
}
Datasets = dict[str, np.ndarray]


@dataclass(frozen=True)
class ShardEntry:
    """What the manifest knows of a shard. The defaults describe one of format 1 or 2."""

    file: str
    proteins: int
    residues: int
    bytes: int
    tables_checksum: int
    windows_checksum: int
    sequences_checksum: int | None = None
    has_vectors: bool = True


def _hashes(texts: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join([hashlib.blake2b(text, digest_size=8).digest() for text in texts]), "<i8")


def text_hash(text: str) -> int:
    return int(_hashes([text.encode()])[0])


def record_hash(protein: Protein) -> int:
    return text_hash(f"{protein.id} {protein.sequence}")


def _checksum(*parts: np.ndarray | bytes) -> int:
    value = 0
    for part in parts:
        value = zlib.crc32(part, value)  # type: ignore[arg-type]
    return value


def _tables_checksum(data: Datasets) -> int:
    return _checksum(*(data[name] for name in (*_TABLES, *_CODEBOOKS) if name in data))


def _offsets(parts: Sequence[bytes | np.ndarray]) -> np.ndarray:
    return np.cumsum([0, *map(len, parts)])


def _compress_each(parts: list[np.ndarray], codebook: np.ndarray) -> list[np.ndarray]:
    return np.split(compress(np.concatenate(parts), codebook), _offsets(parts)[1:-1])


def _enlarged(codebook: np.ndarray) -> np.ndarray:
    """A code's vector lacks about a tenth of the original. Left so, every true match would score lower."""
    return np.rint(1.1 * codebook).clip(-127, 127).astype(np.int8)


def _text_datasets(headers: Sequence[bytes], sequences: Sequence[bytes]) -> Datasets:
    ids = [header.partition(b" ")[0] for header in headers]
    return {
        "sequences": np.frombuffer(b"".join(sequences), np.uint8),
        "headers": np.frombuffer(b"".join(headers), np.uint8),
        "residue_offsets": _offsets(sequences),
        "header_offsets": _offsets(headers),
        "id_hashes": _hashes(ids),
        "record_hashes": _hashes(map(b" ".join, zip(ids, sequences, strict=True))),
    }


def _write(path: Path, data: Datasets) -> None:
    image = io.BytesIO()  # HDF5 does not recover from a full disk; a plain write does.
    with h5py.File(image, "w", alignment_interval=64) as file:
        for name, array in data.items():
            file[name] = array
        file.attrs["tables_checksum"] = _tables_checksum(data)
        file.attrs["windows_checksum"] = _checksum(data["windows"])
        file.attrs["sequences_checksum"] = _checksum(data["sequences"])
    with replacing(path) as temporary:
        temporary.write_bytes(image.getbuffer())


def write_shard(
    path: Path,
    proteins: Sequence[Protein],
    embeddings: Sequence[Embedding],
    codebooks: Sequence[np.ndarray] = (),
) -> None:
    """With the `codebooks` of residues and windows, the shard is compact."""
    headers = [f"{protein.id} {protein.description}".encode() for protein in proteins]
    sequences = [protein.sequence.encode() for protein in proteins]
    residues = [embedding.residues for embedding in embeddings]
    windows = [embedding.windows for embedding in embeddings]
    if codebooks:
        residues, windows = map(_compress_each, (residues, windows), codebooks, strict=True)
    checksums = map(_checksum, residues, sequences, headers, windows, strict=True)
    vectors = dict(zip(_CODEBOOKS, map(_enlarged, codebooks), strict=False)) | {
        "residues": np.concatenate(residues),
        "windows": np.concatenate(windows),
        "window_offsets": _offsets(windows),
        "checksums": np.fromiter(checksums, np.uint32),
    }
    _write(path, _text_datasets(headers, sequences) | vectors)


def write_shard_without_vectors(path: Path, headers: Sequence[bytes], sequences: Sequence[bytes]) -> None:
    """Both kinds of vector have no columns, so the layout stays the same."""
    data = _text_datasets(headers, sequences)
    data["residues"] = np.empty((len(data["sequences"]), 0), np.int8)
    data["windows"] = np.empty((0, 0), np.int8)
    data["window_offsets"] = np.zeros(len(sequences) + 1, np.int64)
    data["checksums"] = np.fromiter(
        map(zlib.crc32, headers, map(zlib.crc32, sequences), strict=True), np.uint32
    )
    _write(path, data)


def _datasets(file: h5py.File, memory: mmap.mmap) -> Datasets:
    sets = {name: file[name] for name in (*_TABLES, *_BULK, *(n for n in _CODEBOOKS if n in file))}
    return {name: np.ndarray(d.shape, d.dtype, memory, d.id.get_offset() or 0) for name, d in sets.items()}


class Shard:
    """A memory-mapped shard. With `expected`, it must be the file that the manifest lists."""

    def __init__(self, path: Path, expected: ShardEntry | None = None) -> None:
        self.path = path
        with opened(path) as raw:
            self._memory = mapped(raw, path)
            try:
                # Given a file object, HDF5 takes no lock and ignores who else has the file open.
                with h5py.File(raw) as file:
                    self.data = _datasets(file, self._memory)
                    checksums = {name: int(value) for name, value in file.attrs.items()}
                self.entry = ShardEntry(
                    file=path.name,
                    proteins=len(self.data["checksums"]),
                    residues=len(self.data["residues"]),
                    bytes=len(self._memory),
                    has_vectors=self.data["windows"].shape[1] > 0,
                    **checksums,
                )
            except (OSError, LookupError, ValueError, TypeError, RuntimeError, OverflowError) as error:
                if getattr(error, "errno", None):  # The system failed to read it; HDF5 found no fault.
                    raise
                raise damaged(path, "it is not a whole shard") from None
        if (
            self.entry != (expected or self.entry)
            or _tables_checksum(self.data) != self.entry.tables_checksum
        ):
            raise damaged(path, "it differs from what was written")
        self.offsets = self.data["residue_offsets"]
        self.compact = _CODEBOOKS[0] in self.data
        self._checked = np.zeros(self.entry.proteins, bool)
        self._sequences_checked = self.entry.sequences_checksum is None
        self.release()

    def _rows(self, name: str, number: int) -> np.ndarray:
        offsets = self.data[_BULK[name]]
        return self.data[name][offsets[number] : offsets[number + 1]]

    def _check(self, number: int) -> None:
        if not self._checked[number]:
            if _checksum(*(self._rows(name, number) for name in _BULK)) != self.data["checksums"][number]:
                raise damaged(self.path, f"protein {number + 1} differs from what was written")
            self._checked[number] = True

    def check(self, numbers: np.ndarray) -> None:
        """Compare these proteins with their checksums, once."""
        for number in numbers[~self._checked[numbers]].tolist():
            self._check(number)

    def verified(self) -> Shard:
        self.check(np.arange(self.entry.proteins))
        self.release()
        return self

    def protein(self, number: int) -> Protein:
        self._check(number)
        name, _, description = self._rows("headers", number).tobytes().decode().partition(" ")
        return Protein(name, self._rows("sequences", number).tobytes().decode(), description)

    def proteins(self) -> Iterator[Protein]:
        yield from map(self.protein, range(self.entry.proteins))
        self.release()

    def read(self, number: int) -> tuple[Protein, Embedding]:
        if not self.entry.has_vectors:
            raise lacks_vectors(self.path.parent)
        protein = self.protein(number)
        residues, windows = self._rows("residues", number), self._rows("windows", number)
        if self.compact:
            residues = expand(residues, self.data["residue_codebook"])
            windows = expand(windows, self.data["window_codebook"])
        return protein, Embedding(residues, windows)

    def sequences(self) -> np.ndarray:
        """All letters, checked once: a scan would overlook a protein whose letters were damaged."""
        if not self._sequences_checked:
            if _checksum(self.data["sequences"]) != self.entry.sequences_checksum:
                raise damaged(self.path, "its sequences differ from what was written")
            self._sequences_checked = True
        return self.data["sequences"]

    def windows(self) -> np.ndarray:
        if _checksum(self.data["windows"]) != self.entry.windows_checksum:
            raise damaged(self.path, "its window vectors differ from what was written")
        stored = self.data["windows"]
        return expand(stored, self.data["window_codebook"]) if self.compact else stored

    def words(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Residue vectors as the kernels take them, and where these stretches lie in them."""
        if not self.entry.has_vectors:
            raise lacks_vectors(self.path.parent)
        if not self.compact:
            return self.data["residues"].view(np.int32), starts, ends
        vectors = expand(self.data["residues"].take(ranges(starts, ends), 0), self.data["residue_codebook"])
        bounds = np.append(0, np.cumsum(ends - starts))
        return vectors.view(np.int32), bounds[:-1], bounds[1:]

    def copy_into(self, folder: Path, kept: np.ndarray) -> Shard:
        """A shard in `folder` with the proteins that the mask `kept` marks, and their vectors as they are."""
        if kept.all():
            with replacing(folder / self.path.name) as temporary:
                temporary.write_bytes(self._memory)
            return Shard(folder / self.path.name, self.entry).verified()
        data = {name: self.data[name] for name in _CODEBOOKS if self.compact}
        data |= {name: self.data[name][kept] for name in _TABLES if name not in _BULK.values()}
        for name, table in _BULK.items():
            sizes = np.diff(self.data[table])
            data[table] = np.append(0, np.cumsum(sizes[kept]))
            source = self.data[name]
            # A mask would cost eight bytes for each row of an array without columns.
            data[name] = source[kept.repeat(sizes)] if source.size else source[: data[table][-1]]
        digest = hashlib.sha256(self.path.name.encode() + kept.tobytes()).hexdigest()
        _write(path := folder / f"shard-{digest[:24]}.h5", data)
        self.release()
        return Shard(path).verified()

    def release(self) -> None:
        release(self._memory)


def lacks_vectors(folder: Path) -> InputError:
    command = shlex.join(["homsearch", "build-index", str(folder), "--vectors"])
    return InputError(f"{folder} has no vectors; add them with `{command}`")
