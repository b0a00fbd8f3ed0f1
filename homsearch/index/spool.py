"""One checked pass over the input, kept in a scratch file for the pass that writes its shards."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import numpy as np

from homsearch.io.sequences import Protein


class Spool:
    """Bad input fails here, before any embedding, and pipes can be read twice."""

    def __init__(self, proteins: Iterable[Protein], near: Path) -> None:
        # The system's scratch folder is often small or in memory; the index's disk must have room anyway.
        folder = next(path for path in (near.absolute(), *near.absolute().parents) if path.is_dir())
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.count = self.residues = 0
        digest = hashlib.sha256()
        for batch in batched(proteins, 256, strict=False):
            lines = "".join([f"{p.id}\t{p.sequence}\t{p.description}\n" for p in batch]).encode()
            self._file.write(lines)
            digest.update(lines)
            self.count += len(batch)
            self.residues += sum([len(protein.sequence) for protein in batch])
        self.digest = digest.hexdigest()[:32]

    def __iter__(self) -> Iterator[Protein]:
        self._file.seek(0)
        return (Protein(*line.decode()[:-1].split("\t")) for line in self._file)

    def chunks(self, size: int) -> Iterator[tuple[list[bytes], list[bytes]]]:
        """Headers and sequences as a shard stores them, about `size` bytes at a time."""
        self._file.seek(0)
        while (
            cells := (self._file.read(size) + self._file.readline()).replace(b"\n", b"\t").split(b"\t")[:-1]
        ):
            yield list(map(b" ".join, zip(cells[::3], cells[2::3], strict=True))), cells[1::3]

    def repeated(self) -> set[int]:
        """The built-in `hash` of each sequence that occurs more than once."""
        hashes = np.fromiter((hash(protein.sequence) for protein in self), np.int64)
        values, counts = np.unique(hashes, return_counts=True)
        return set(values[counts > 1].tolist())

    def close(self) -> None:
        self._file.close()
