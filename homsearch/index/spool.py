"""One checked pass over the input, kept in a scratch file for the pass that writes its shards."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import numpy as np

from homsearch.index.library import Family, sequences_of
from homsearch.io.sequences import Protein


def _line(record: Protein) -> str:
    members = "".join(f"\t{row}" for row in record.members) if isinstance(record, Family) else ""
    return f"{record.id}\t{record.sequence}\t{record.description}{members}\n"


def _record(line: bytes) -> Protein:
    name, sequence, description, *members = line.decode()[:-1].split("\t")
    if members:
        return Family(name, sequence, description, tuple(members))
    return Protein(name, sequence, description)


class Spool:
    """Bad input fails here, before any embedding, and pipes can be read twice."""

    def __init__(self, proteins: Iterable[Protein], near: Path) -> None:
        # The system's scratch folder is often small or in memory; the index's disk must have room anyway.
        folder = next(path for path in (near.absolute(), *near.absolute().parents) if path.is_dir())
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.count = self.residues = 0
        self.has_families = False
        digest = hashlib.sha256()
        for batch in batched(proteins, 256, strict=False):
            lines = "".join(map(_line, batch)).encode()
            self._file.write(lines)
            digest.update(lines)
            self.count += len(batch)
            self.has_families |= Family in map(type, batch)
            self.residues += sum([len(protein.sequence) for protein in batch])
        self.digest = digest.hexdigest()[:32]

    def __iter__(self) -> Iterator[Protein]:
        self._file.seek(0)
        return map(_record, self._file)

    def chunks(self, size: int) -> Iterator[tuple[list[bytes], list[bytes]]]:
        """Headers and sequences as a shard stores them, about `size` bytes at a time. Not for families."""
        self._file.seek(0)
        while (
            cells := (self._file.read(size) + self._file.readline()).replace(b"\n", b"\t").split(b"\t")[:-1]
        ):
            yield list(map(b" ".join, zip(cells[::3], cells[2::3], strict=True))), cells[1::3]

    def repeated(self) -> set[int]:
        """The built-in `hash` of each `sequences_of` that occurs more than once."""
        hashes = np.fromiter((hash(sequences_of(protein)) for protein in self), np.int64)
        values, counts = np.unique(hashes, return_counts=True)
        return set(values[counts > 1].tolist())

    def close(self) -> None:
        self._file.close()
