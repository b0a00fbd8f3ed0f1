"""A temporary copy of an index in which every protein has vectors."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from homsearch.index.annotations import joint_annotations
from homsearch.index.folder import explaining_failed_writes
from homsearch.index.reader import Index
from homsearch.index.writer import Writer
from homsearch.models.embedding import Embedding
from homsearch.runtime.parallel import Progress, in_batches, no_progress

CALL_RESIDUES = 100_000
Embed = Callable[[Sequence[str]], list[Embedding]]


@dataclass(frozen=True)
class _CallingEncoder:
    embed: Embed

    def encode(self, sequences: Iterable[str], threads: int) -> Iterator[Embedding]:
        return chain.from_iterable(map(self.embed, in_batches(sequences, len, CALL_RESIDUES)))


def with_vectors(index: Index, embed: Embed, *, threads: int = 1, progress: Progress = no_progress) -> Index:
    """The same proteins under the same numbers and names. `embed` makes the vectors that `index` lacks."""
    if index.has_vectors:
        return index
    scratch = tempfile.TemporaryDirectory(prefix="homsearch-", ignore_cleanup_errors=True)
    folder = Path(scratch.name)
    writer = Writer(folder, index.model, _CallingEncoder(embed), threads)
    with explaining_failed_writes(folder):
        shards = [
            shard.copy_into(folder, np.ones(shard.entry.proteins, bool)) if shard.entry.has_vectors else shard
            for shard in index.database.shards
        ]
        annotations = joint_annotations(part.annotations for part in index.parts)
        shards = writer.complete(shards, progress)
        writer.commit(shards, index.manifest.inputs, index.manifest.skipped, annotations=annotations)
    copy = Index(folder)
    copy.owner = scratch
    return copy
