"""One checked pass over the input, kept in a scratch file for the long pass that embeds it."""

import hashlib
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from homsearch.index.shard import text_hash
from homsearch.io.sequences import Protein


class Spool:
    """Bad input fails here, before any embedding, and pipes can be read twice."""

    def __init__(self, proteins: Iterable[Protein], near: Path) -> None:
        # The system's scratch folder is often small or in memory; the index's disk must have room anyway.
        folder = next(path for path in near.absolute().parents if path.is_dir())
        self._file = tempfile.TemporaryFile(dir=near if near.is_dir() else folder)  # noqa: SIM115
        digest, hashes, self.residues = hashlib.sha256(), array("q"), 0
        for protein in proteins:
            line = f"{protein.id}\t{protein.sequence}\t{protein.description}\n".encode()
            self._file.write(line)
            digest.update(line)
            hashes.append(text_hash(protein.sequence))
            self.residues += len(protein.sequence)
        self.digest, self.count = digest.hexdigest()[:32], len(hashes)
        values, counts = np.unique(hashes, return_counts=True)
        self.repeated = set(values[counts > 1].tolist())

    def __iter__(self) -> Iterator[Protein]:
        self._file.seek(0)
        return (Protein(*line.decode()[:-1].split("\t")) for line in self._file)

    def close(self) -> None:
        self._file.close()
