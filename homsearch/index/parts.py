"""The folders that make up one database, and which of their proteins it takes."""

import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from homsearch.index.annotations import AnnotationFile
from homsearch.index.manifest import read_manifest
from homsearch.index.mapping import mapped, opened
from homsearch.index.shard import Shard
from homsearch.runtime.errors import BadIndexError, InputError


class Part:
    """One folder's files, all mapped at once so that a writer may delete them. `kept` marks its proteins."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        while True:
            self.manifest = read_manifest(folder)
            try:
                self.shards = [Shard(folder / entry.file, entry) for entry in self.manifest.shards]
                self.inverted_lists = self._map_inverted_lists()
                entry = self.manifest.annotations
                self.annotations = AnnotationFile(folder, entry) if entry else None
                break
            except BadIndexError:
                if read_manifest(folder) == self.manifest:  # Else a writer just finished.
                    raise
        self.kept = np.ones(sum(entry.proteins for entry in self.manifest.shards), bool)

    def _map_inverted_lists(self) -> mmap.mmap | None:
        if not self.manifest.neighbours:
            return None
        with opened(path := self.folder / self.manifest.neighbours["file"]) as file:
            return mapped(file, path)

    def table(self, name: str) -> np.ndarray:
        return np.concatenate([shard.data[name] for shard in self.shards])


def open_parts(folders: Sequence[Path]) -> list[Part]:
    """A record that several folders hold is kept in the largest, so that only small shards are rewritten."""
    first, *others = parts = list(map(Part, folders))
    for other in others:
        if other.manifest.model_checksum != first.manifest.model_checksum:
            raise InputError(
                f"{first.folder} and {other.folder} have different models; only indexes built with one model "
                "can be searched together or merged"
            )
    seen = np.empty(0, np.int64)
    for part in sorted(parts, key=lambda part: -len(part.kept)) if others else ():
        records = part.table("record_hashes")
        part.kept = ~np.isin(records, seen)
        seen = np.append(seen, records)
    return parts


def by_kept_shard(parts: Sequence[Part]) -> Iterator[tuple[Shard, np.ndarray]]:
    """Each shard that has a protein to keep, and its share of the mask."""
    for part in parts:
        ends = np.cumsum([shard.entry.proteins for shard in part.shards])
        for shard, kept in zip(part.shards, np.split(part.kept, ends[:-1]), strict=True):
            if kept.any():
                yield shard, kept
