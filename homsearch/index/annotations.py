"""The columns of a user's table, which an index keeps beside its shards so that they can change cheaply."""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.index.manifest import FORMAT, read_manifest, write_manifest
from homsearch.index.mapping import damaged, mapped, opened
from homsearch.index.shard import Shard, record_hash
from homsearch.io.annotations import read_annotation_table
from homsearch.io.headers import parse_header
from homsearch.io.names import distinct_names
from homsearch.io.sequences import Protein, Source
from homsearch.runtime.files import replacing


@dataclass(frozen=True)
class Annotations:
    """`rows` has each record's cells, joined by tabs, under the hash of its identifier and sequence.

    So another genome's protein of the same identifier does not get them.
    """

    columns: list[str] = field(default_factory=list)
    rows: dict[int, str] = field(default_factory=dict)

    def of(self, key: int) -> dict[str, str]:
        """A record's cells that are not empty."""
        cells = self.rows.get(key, "").split("\t")
        return {column: cell for column, cell in zip(self.columns, cells, strict=False) if cell}

    def updated(self, other: Annotations) -> Annotations:
        """With the columns of both. Where both fill a cell, the other's counts."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        columns = list(dict.fromkeys(self.columns + other.columns))
        rows = dict(self.rows)
        for key in other.rows:
            cells = self.of(key) | other.of(key)
            rows[key] = "\t".join(cells.get(column, "") for column in columns)
        return Annotations(columns, rows)

    def write(self, folder: Path, shards: Sequence[Shard]) -> dict[str, Any] | None:
        """Store the rows of these shards' records, if there are any, and return the manifest's entry."""
        keys = np.array(sorted(self.rows), np.int64)
        if len(keys):
            keys = keys[np.isin(keys, np.concatenate([shard.data["record_hashes"] for shard in shards]))]
        if not len(keys):
            return None
        lines = ["\t".join(["record", *self.columns]), *(f"{key}\t{self.rows[key]}" for key in keys.tolist())]
        content = "\n".join(lines).encode() + b"\n"
        checksum = zlib.crc32(content)
        name = f"annotations-{checksum:08x}.tsv"
        with replacing(folder / name) as path:
            path.write_bytes(content)
        return {"file": name, "checksum": checksum, "columns": self.columns}


class AnnotationFile:
    """Mapped at once, so that a writer may delete it, and read when it is first needed."""

    def __init__(self, folder: Path, entry: dict[str, Any]) -> None:
        self.columns: list[str] = entry["columns"]
        self._path = folder / entry["file"]
        self._checksum = entry["checksum"]
        with opened(self._path) as file:
            self._memory = mapped(file, self._path)

    @cached_property
    def content(self) -> Annotations:
        if zlib.crc32(self._memory) != self._checksum:
            raise damaged(self._path, "it differs from what was written")
        rows = (line.partition("\t") for line in str(self._memory, "utf-8").split("\n")[1:-1])
        return Annotations(self.columns, {int(key): cells for key, _, cells in rows})


def joint_annotations(files: Iterable[AnnotationFile | None]) -> Annotations:
    return reduce(Annotations.updated, (file.content for file in files if file), Annotations())


def read_annotations(table: Source, proteins: Iterable[Protein]) -> Annotations:
    """A row names a protein as its hits do, by its identifier, or by its accession."""
    records = [(protein.id, parse_header(protein).accession, record_hash(protein)) for protein in proteins]
    shown = distinct_names([identifier for identifier, _, _ in records])
    names = {*shown, *(accession for _, accession, _ in records)}
    columns, cells = read_annotation_table(table, names)
    rows = {
        key: "\t".join(row)
        for name, (identifier, accession, key) in zip(shown, records, strict=True)
        if (row := cells.get(name) or cells.get(identifier) or cells.get(accession))
    }
    return Annotations(columns, rows)


def set_annotations(folder: Path, annotations: Annotations) -> None:
    """Make these the annotations of an index, whose lock the caller holds."""
    old = read_manifest(folder)
    entry = annotations.write(folder, [Shard(folder / shard.file, shard) for shard in old.shards])
    write_manifest(folder, replace(old, annotations=entry, homsearch_format=FORMAT))
    if old.annotations and old.annotations != entry:
        with suppress(OSError):  # Windows keeps a file that a reader has mapped.
            (folder / old.annotations["file"]).unlink()
