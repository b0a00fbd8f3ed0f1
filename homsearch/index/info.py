"""Describing and checking an index."""

from dataclasses import dataclass
from pathlib import Path

from homsearch.index.manifest import find_index, read_manifest
from homsearch.index.neighbours import Neighbours
from homsearch.index.parts import Part
from homsearch.index.reader import model_of
from homsearch.index.shard import Shard
from homsearch.io.sequences import Skipped
from homsearch.runtime.errors import BadIndexError, ModelError


@dataclass(frozen=True)
class IndexInfo:
    """`problems` is empty when every file is intact and the model is at hand."""

    folder: Path
    format: int
    model: str
    proteins: int
    residues: int
    shards: int
    bytes: int
    search: str
    skipped: list[Skipped]
    problems: list[str]


def info(index: str | Path | None = None) -> IndexInfo:
    """Read the whole index, and compare it with its checksums."""
    folder = find_index(index)
    manifest, shards, problems = read_manifest(folder), [], []
    for entry in manifest.shards:
        try:
            shards.append(Shard(folder / entry.file, entry).verified())
        except BadIndexError as error:
            problems.append(str(error))
    try:
        model_of(folder, manifest)
        if manifest.has_vectors and not problems:
            Neighbours([Part(folder)])
    except (BadIndexError, ModelError) as error:
        problems.append(str(error))
    own = "protembed" if manifest.metric == "l1" else "trained by the user"
    return IndexInfo(
        folder=folder,
        format=manifest.homsearch_format,
        model=f"{manifest.model or own} ({manifest.model_checksum})",
        proteins=sum(entry.proteins for entry in manifest.shards),
        residues=sum(entry.residues for entry in manifest.shards),
        shards=len(manifest.shards),
        bytes=sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()),
        search="inverted lists" if manifest.neighbours else "exact",
        skipped=manifest.skipped,
        problems=problems,
    )
