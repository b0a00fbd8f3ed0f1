"""Joining indexes into a new one."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homsearch.index.annotations import joint_annotations
from homsearch.index.folder import mark_unfinished, writing
from homsearch.index.job import PLAIN, Job
from homsearch.index.manifest import LIBRARY, Manifest, manifest_if_any
from homsearch.index.parts import Part, by_kept_shard, open_parts
from homsearch.index.reader import Index, model_of
from homsearch.index.shard import text_hash
from homsearch.index.sources import place_from, place_within
from homsearch.io.sequences import as_list
from homsearch.options import DEVICE
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import thread_count
from homsearch.runtime.places import DATABASE_NAMES

log = logging.getLogger(__name__)


def _content(manifest: Manifest) -> str:
    """All that can change in an index, so that a repeated merge is known for one."""
    annotations = manifest.annotations["file"] if manifest.annotations else ""
    return (
        manifest.inputs
        + PLAIN * (not manifest.has_vectors)
        + "".join(manifest.enriched_from.values())
        + annotations
    )


def _enriched_from(parts: Sequence[Part], folder: Path) -> dict[str, str]:
    plain = [part.folder for part in parts if not part.manifest.enriched_from]
    if 0 < len(plain) < len(parts):
        log.warning("%s is not enriched, and its proteins keep the vectors that they have", plain[0])
    return {
        place if place in DATABASE_NAMES else place_from(folder, place_within(part.folder, place)): digest
        for part in parts
        for place, digest in part.manifest.enriched_from.items()
    }


def merge_indexes(
    sources: Sequence[str | Path],
    *,
    index: str | Path,
    device: str = DEVICE,
    threads: int | None = None,
    force: bool = False,
) -> Index:
    """Copy indexes of one model into a new one, without embedding. A record that they share is kept once.

    If one lacks vectors, so does the result, until `build_index(index, vectors=True)` embeds that part.

    Raises:
        InputError: If the models differ, only some are compact, or `index` holds something else.
    """
    if not (folders := list(map(Path, as_list(sources)))):
        raise InputError("no indexes to merge; name at least one")
    job = Job(folder := Path(index), device, thread_count(threads))
    parts = open_parts(folders)
    manifests = [part.manifest for part in parts]
    embedded = [manifest for manifest in manifests if any(entry.has_vectors for entry in manifest.shards)]
    compact = any(manifest.compact for manifest in embedded or manifests)
    if any(manifest.has_other_vectors(compact) for manifest in manifests):
        raise InputError("compact indexes cannot be merged with others; rebuild one kind")
    build = f"{text_hash(' '.join(map(_content, manifests))):x}"
    build += LIBRARY * any(manifest.is_library for manifest in manifests)
    if not force and (old := manifest_if_any(folder)) and old.inputs == build:
        return Index(folder)
    job.refuse_another_index(build, force)
    model = model_of(parts[0].folder, manifests[0])
    writer = job.writer(model, compact, embeds=not model.kind.aligns)  # For its decoys.
    with writing(folder):
        job.refuse_another_index(build, force)
        mark_unfinished(folder, build)
        shards = [shard.copy_into(folder, kept) for shard, kept in by_kept_shard(parts)]
        skipped = [record for manifest in manifests for record in manifest.skipped]
        writer.enriched_from = _enriched_from(parts, folder)
        writer.commit(
            shards, build, skipped, annotations=joint_annotations([part.annotations for part in parts])
        )
    if shared := sum(np.count_nonzero(~part.kept) for part in parts):
        log.info("%d record(s) were in more than one index, and are kept once", shared)
    if not all(shard.entry.has_vectors for shard in shards):
        job.say_without_vectors(model, shards)
    return job.opened()
