"""Writing an index of some records, or finding that the folder has it already."""

import logging
from collections.abc import Iterable
from pathlib import Path

from homsearch.index.folder import mark_unfinished, unfinished_build, writing
from homsearch.index.job import PLAIN, Job
from homsearch.index.manifest import LIBRARY, Manifest, manifest_if_any, read_manifest
from homsearch.index.reader import Index, index_among, model_of
from homsearch.index.spool import Spool
from homsearch.io.sequences import Protein, Skipped, Source, read_proteins
from homsearch.models.model import ALIASES, Model, load_model, versions_of
from homsearch.models.protembed.settings import USUAL, ProtEmbedSettings, must_be_learned
from homsearch.options import MODEL
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
EMBEDDED_RESIDUES = 5_000_000  # Up to this size, a build makes vectors unless it is told not to.


def _as_begun(folder: Path, model: str | Path) -> str | Path:
    """The version of an alias that `folder` was begun with, so that a command repeats after an upgrade."""
    manifest = manifest_if_any(folder)
    records = unfinished_build(folder), manifest.model_checksum if manifest else ""
    begun = [name for text in records for checksum, name in versions_of(model).items() if checksum in text]
    if not begun:
        return model
    if begun[0] != (newest := ALIASES[str(model)]):
        log.info(
            "%s keeps the model %s; --model %s --force rebuilds it with %s", folder, begun[0], model, newest
        )
    return begun[0]


def choose_model(folder: Path, name: str | Path | None, force: bool) -> Model | None:
    """The named model, else the index's own. None if it has yet to be learned from the database."""
    if name is None and (manifest := manifest_if_any(folder)):
        return model_of(folder, manifest)
    name = name or MODEL
    return None if must_be_learned(name) else load_model(name if force else _as_begun(folder, name))


def _is_complete(job: Job, manifest: Manifest) -> bool:
    """Whether the index has all the vectors that the job would give it."""
    return manifest.has_vectors and not _must_enrich(job, manifest)


def _must_enrich(job: Job, manifest: Manifest) -> bool:
    return job.enrichment is not None and job.enrichment.digest not in manifest.enriched_from.values()


def complete(job: Job, compact: bool) -> None:
    """Embed the shards that have no vectors, or all of them if the index is to be enriched.

    Searches use the old ones until the manifest changes.
    """
    if _is_complete(job, read_manifest(job.folder)):
        return
    with writing(job.folder):
        old = Index(job.folder)
        manifest = old.manifest
        job.refuse_enriching_families(manifest.is_library)
        if compact and manifest.has_other_vectors(compact):
            raise InputError(f"{job.folder} has vectors that are not compact; rebuild it with --force")
        writer = job.writer(old.model, compact or manifest.compact, embeds=True)
        shards = writer.complete(
            old.database.shards,
            job.progress("embedding"),
            manifest.shard_residues,
            again=_must_enrich(job, manifest),
        )
        writer.commit(shards, manifest.inputs, manifest.skipped, continues=manifest)


def _wants_vectors(folder: Path, build: str, model: Model | None, residues: int) -> bool:
    """A large database gets them only where its folder shows that they were asked for."""
    if (
        not (model and model.kind.aligns)
        or residues <= EMBEDDED_RESIDUES
        or unfinished_build(folder) == build
    ):
        return True
    old = manifest_if_any(folder)
    return bool(old and old.has_vectors and sum(entry.residues for entry in old.shards) > EMBEDDED_RESIDUES)


def _proteins_of(place: Source) -> Iterable[Protein]:
    """Of an index, a downloaded database or a file."""
    if index := index_among(place):
        return (protein for shard in index.database.shards for protein in shard.proteins())
    return read_proteins(place)


def write_index(
    job: Job,
    spool: Spool,
    skipped: list[Skipped],
    model: Model | None,
    settings: ProtEmbedSettings,
    *,
    vectors: bool | None,
    compact: bool,
    force: bool,
) -> None:
    """Write the index of these records, unless the folder has it."""
    job.refuse_enriching_families(spool.has_families)
    if spool.has_families:
        if vectors is False:
            raise InputError("a family's members count through its vectors; drop --no-vectors, or add --each")
        vectors = True
    folder = job.folder
    old = manifest_if_any(folder)
    same_records = old is not None and old.origin == spool.digest
    if model and model.kind.learns_from_database and not (same_records and settings == USUAL):
        settings = settings.following(model.settings)
        model = None
        if force:
            log.warning(
                "the model is learned anew; labels, tables and other options count only if given again"
            )
    if model is None:
        from homsearch.models.protembed.fitting import Fitting  # SciPy is slow to import.

        fitting = Fitting(list(spool), settings, _proteins_of(settings.enrich) if settings.enrich else None)
    build = f"{spool.digest}-{model.checksum if model else fitting.digest}" + "-compact" * compact
    build += f"-{job.enrichment.digest}" if job.enrichment else ""
    build += LIBRARY * spool.has_families
    if old and model and same_records and old.model_checksum == model.checksum:
        is_built = not (compact and old.has_other_vectors(compact))
        build = old.inputs if model.kind.learns_from_database else build
    else:
        is_built = old is not None and old.inputs == build
    resumes = unfinished_build(folder).removesuffix(PLAIN) == build
    if old and is_built and not (force or resumes):
        if vectors and not _is_complete(job, old):
            complete(job, compact)
        else:
            log.info("%s is up to date", folder)
        if vectors is False and old.has_vectors:
            log.info("it keeps its vectors; --force drops them")
        return
    job.refuse_another_index(build, force)
    if old and old.enriched_from and not job.enrichment:
        log.warning("%s is enriched now, and the new index will not be unless you give --enrich", folder)
    embeds = _wants_vectors(folder, build, model, spool.residues) if vectors is None else vectors
    writer = model and job.writer(model, compact, embeds=embeds)  # A failed download leaves no folder.
    with writing(folder):
        job.refuse_another_index(build, force)  # Again: another build may have ended meanwhile.
        mark_unfinished(folder, build if embeds else build + PLAIN)
        if not writer:
            fitted = fitting.fit(folder / f"searches-{spool.digest}", job.threads, job.progress)
            writer = job.writer(fitted, compact, embeds=True)
        shards = writer.embed(spool, job.progress("embedding")) if embeds else writer.store(spool)
        writer.commit(shards, build, skipped, origin=spool.digest, resumes=resumes or is_built)
    if not embeds and vectors is None:
        job.say_without_vectors(writer.model, shards)
