"""Describing and checking an index."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from homsearch.index.annotations import joint_annotations
from homsearch.index.manifest import VECTOR_CACHE, find_index, read_manifest
from homsearch.index.neighbours import Neighbours
from homsearch.index.parts import Part
from homsearch.index.reader import model_of
from homsearch.index.shard import Shard
from homsearch.index.sources import SourceFiles, place_within
from homsearch.io.sequences import Skipped
from homsearch.runtime.errors import BadIndexError, ModelError


@dataclass(frozen=True)
class IndexInfo:
    """`problems` is empty when every file is intact and the model is at hand.

    `bytes` counts the whole folder, with the `cache_bytes` of vectors that searches have kept in it.
    `changed_sources` are those of `sources` that differ from when the index was built.
    `enriched_from` are the databases of relatives, and `annotations` the names of the user's columns.
    """

    folder: Path
    format: int
    model: str
    proteins: int
    residues: int
    shards: int
    bytes: int
    vectors: bool
    enriched_from: list[str]
    annotations: list[str]
    cache_bytes: int
    search: str
    sources: list[Path]
    changed_sources: list[Path]
    skipped: list[Skipped]
    problems: list[str]


def _size(path: Path) -> int:
    with suppress(OSError):  # A search or a build may have just removed it.
        return path.stat().st_size if path.is_file() else 0
    return 0


def info(index: str | Path | None = None) -> IndexInfo:
    """Read the whole index, and compare it with its checksums.

    Raises:
        BadIndexError: If the folder has no readable manifest.
    """
    folder = find_index(index)
    manifest = read_manifest(folder)
    problems = []
    for entry in manifest.shards:
        try:
            Shard(folder / entry.file, entry).verified()
        except BadIndexError as error:
            problems.append(str(error))
    model = manifest.model or "unknown"
    try:
        loaded = model_of(folder, manifest)
        model = loaded.name or (loaded.encoder if loaded.kind.learns_from_database else "trained by the user")
        if not problems:
            part = Part(folder)
            joint_annotations([part.annotations])
            if manifest.has_vectors:
                Neighbours([part])
    except (BadIndexError, ModelError) as error:
        problems.append(str(error))
    search = "inverted lists" if manifest.neighbours else "exact"
    sources = SourceFiles(folder, manifest)
    return IndexInfo(
        folder=folder,
        format=manifest.homsearch_format,
        model=f"{model} ({manifest.model_checksum})",
        proteins=sum(entry.proteins for entry in manifest.shards),
        residues=sum(entry.residues for entry in manifest.shards),
        shards=len(manifest.shards),
        bytes=sum(map(_size, folder.rglob("*"))),
        vectors=manifest.has_vectors,
        enriched_from=[place_within(folder, place) for place in manifest.enriched_from],
        annotations=manifest.annotations["columns"] if manifest.annotations else [],
        cache_bytes=_size(folder / VECTOR_CACHE),
        search=search if manifest.has_vectors else "scan",
        sources=sources.paths,
        changed_sources=sources.changed(),
        skipped=manifest.skipped,
        problems=problems,
    )
