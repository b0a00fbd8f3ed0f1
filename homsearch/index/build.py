"""Building, extending and merging indexes."""

import logging
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.index.additions import Additions
from homsearch.index.folder import (
    explaining_failed_writes,
    holds_index,
    mark_unfinished,
    refuse_other_files,
    unfinished_build,
    writing,
)
from homsearch.index.library import StreamEncoder, condensed
from homsearch.index.manifest import (
    DEFAULT_FOLDER,
    INDEX_VARIABLE,
    LIBRARY,
    Manifest,
    find_index,
    manifest_if_any,
    read_manifest,
)
from homsearch.index.parts import by_kept_shard, open_parts
from homsearch.index.reader import Index, model_of
from homsearch.index.shard import Shard, lacks_vectors, text_hash
from homsearch.index.sources import Fingerprint, SourceFiles, fingerprint
from homsearch.index.spool import Spool
from homsearch.index.writer import Writer
from homsearch.io.families import AlignedFamily, files_of, read_targets
from homsearch.io.sequences import Protein, Skipped, Source, Sources, as_list, first_few
from homsearch.io.text import stem_of
from homsearch.models.encoder import Encoder
from homsearch.models.idr.finding import regions_of
from homsearch.models.model import ALIASES, Model, load_model, versions_of
from homsearch.models.protembed.settings import USUAL, LabelTask, ProtEmbedSettings, must_be_learned
from homsearch.models.remote import RemoteEncoder
from homsearch.options import DEVICE, MODEL
from homsearch.runtime.devices import every_device
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages, thread_count

log = logging.getLogger(__name__)
EMBEDDED_RESIDUES = 5_000_000  # Up to this size, a build makes vectors unless it is told not to.
PLAIN = "-plain"  # Ends the name of an unfinished build without vectors.


@dataclass(frozen=True)
class _Job:
    """Where and how a command writes."""

    folder: Path
    device: str
    threads: int
    scheduler: str | None = None
    progress: Stages = no_stages

    def __post_init__(self) -> None:
        if self.device != DEVICE and not self.scheduler:
            every_device(self.device)  # A wrong name is refused before the input is read.

    def writer(self, model: Model, compact: bool, *, embeds: bool) -> Writer:
        """Only one that embeds loads the model's trunk."""
        encoder: StreamEncoder | None = None
        if embeds and self.scheduler:
            encoder = RemoteEncoder(model, self.scheduler, self.device)
        elif embeds:
            encoder = Encoder(model, *every_device(self.device))
        return Writer(self.folder, model, encoder, self.threads, compact)

    def spool(self, records: Iterable[Protein]) -> closing[Spool]:
        with explaining_failed_writes(self.folder):
            return closing(Spool(records, self.folder))

    def embedding_time(self, model: Model, residues: int) -> str:
        minutes = residues / (model.kind.residues_per_second(model) * self.threads) / 60
        amount = f"{max(1, minutes):.0f} minute(s)" if minutes < 120 else f"{minutes / 60:,.0f} hours"
        return f"about {amount} on {self.threads} core(s)"

    def say_without_vectors(self, model: Model, shards: Sequence[Shard]) -> None:
        residues = sum(shard.entry.residues for shard in shards if not shard.entry.has_vectors)
        log.info(
            "%s is ready without vectors: searches embed what they need. "
            "`homsearch build-index %s --vectors` embeds everything, for more distant hits, in %s",
            self.folder,
            shlex.quote(str(self.folder)),
            self.embedding_time(model, residues),
        )


def default_folder(source: object) -> Path:
    """`index/proteome` for `proteome.fasta.gz`."""
    if not isinstance(source, str | os.PathLike):
        raise InputError("proteins that come from no file need `index` to name a folder")
    return DEFAULT_FOLDER / ("stdin" if str(source) == "-" else stem_of(os.path.abspath(source)))


def _targets(
    sources: list[Any],
    model: Model | None,
    skipped: list[Skipped],
    *,
    families: bool | None,
    regions: Source | None,
    find_regions: bool,
    for_library: bool = False,
) -> Iterable[Protein]:
    """The proteins, regions or families to index."""
    if regions or find_regions or not (model and model.kind.aligns):
        if families:
            raise InputError("--families needs a model that aligns, and no --regions or --find-regions")
        families = False
    read = read_targets(sources, families=families, for_library=for_library, skipped=skipped)
    targets = (condensed(one) if isinstance(one, AlignedFamily) else one for one in read)
    return regions_of(targets, regions, find_regions, bool(model and model.kind.takes_regions))


def _fingerprints(sources: list[Any], folder: Path) -> list[Fingerprint | None]:
    return [fingerprint(file, folder) for source in filter(None, sources) for file in files_of(source)]


def _opened(folder: Path) -> Index:
    """The index that a command has just written."""
    index = Index(folder)
    if len(repeats := index.database.names.repeats()):
        names = first_few([index.database.protein(number).id for number in repeats[:6].tolist()])
        log.warning("%d identifier(s) occur more than once and get a number in hits: %s", len(repeats), names)
    return index


def _refuse_another_index(folder: Path, build: str, force: bool) -> None:
    refuse_other_files(folder, force)
    if holds_index(folder) and not force and unfinished_build(folder).removesuffix(PLAIN) != build:
        raise InputError(f"{folder} holds another index; choose another --index, or replace it with --force")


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


def _choose_model(folder: Path, name: str | Path | None, force: bool) -> Model | None:
    """The named model, else the index's own. None if it has yet to be learned from the database."""
    if name is None and (manifest := manifest_if_any(folder)):
        return model_of(folder, manifest)
    name = name or MODEL
    return None if must_be_learned(name) else load_model(name if force else _as_begun(folder, name))


def _check_options(
    model: Model | None, settings: ProtEmbedSettings, vectors: bool | None, compact: bool, job: _Job
) -> None:
    learns = model is None or model.kind.learns_from_database
    if settings != USUAL and not learns:
        raise InputError("features, labels, structure pairs and training options are for --model protembed")
    if (compact or vectors is False) and not (model and model.kind.aligns):
        raise InputError(
            "--compact and --no-vectors need a model that aligns: fast, default, sensitive or your own"
        )
    if job.scheduler and learns:
        raise InputError(
            "ProtEmbed's searches run on one machine; give a cluster's results as --features TABLE"
        )


def _is_mixed(manifest: Manifest, compact: bool) -> bool:
    """Whether vectors of this kind would join vectors of the other."""
    return compact != manifest.compact and any(entry.has_vectors for entry in manifest.shards)


def _complete(job: _Job, compact: bool) -> Index:
    """Embed the shards that have no vectors. Searches use the old ones until the manifest changes."""
    if not read_manifest(job.folder).has_vectors:
        with writing(job.folder):
            old = Index(job.folder)
            if compact and _is_mixed(old.manifest, compact):
                raise InputError(f"{job.folder} has vectors that are not compact; rebuild it with --force")
            writer = job.writer(old.model, compact or old.manifest.compact, embeds=True)
            shards = writer.complete(
                old.database.shards, job.progress("embedding"), old.manifest.shard_residues
            )
            writer.commit(shards, old.manifest.inputs, old.manifest.skipped, continues=old.manifest)
    return Index(job.folder)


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


def _build(
    job: _Job,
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

        fitting = Fitting(list(spool), settings)
    build = f"{spool.digest}-{model.checksum if model else fitting.digest}" + "-compact" * compact
    build += LIBRARY * spool.has_families
    if old and model and same_records and old.model_checksum == model.checksum:
        is_built = not (compact and _is_mixed(old, compact))
        build = old.inputs if model.kind.learns_from_database else build
    else:
        is_built = old is not None and old.inputs == build
    resumes = unfinished_build(folder).removesuffix(PLAIN) == build
    if old and is_built and not (force or resumes):
        if vectors and not old.has_vectors:
            _complete(job, compact)
        else:
            log.info("%s is up to date", folder)
        if vectors is False and old.has_vectors:
            log.info("it keeps its vectors; --force drops them")
        return
    _refuse_another_index(folder, build, force)
    embeds = _wants_vectors(folder, build, model, spool.residues) if vectors is None else vectors
    writer = model and job.writer(model, compact, embeds=embeds)  # A failed download leaves no folder.
    with writing(folder):
        _refuse_another_index(folder, build, force)  # Again: another build may have ended meanwhile.
        mark_unfinished(folder, build if embeds else build + PLAIN)
        if not writer:
            fitted = fitting.fit(folder / f"searches-{spool.digest}", job.threads, job.progress)
            writer = job.writer(fitted, compact, embeds=True)
        shards = writer.embed(spool, job.progress("embedding")) if embeds else writer.store(spool)
        writer.commit(shards, build, skipped, origin=spool.digest, resumes=resumes or is_built)
    if not embeds and vectors is None:
        job.say_without_vectors(writer.model, shards)


def build_index(
    sources: Sources,
    *,
    index: str | Path | None = None,
    model: str | Path | None = None,
    vectors: bool | None = None,
    compact: bool = False,
    families: bool | None = None,
    regions: Source | None = None,
    find_regions: bool = False,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Stages = no_stages,
    features: str | Path = USUAL.features,
    labels: str | Path | None = None,
    label_task: LabelTask = USUAL.label_task,
    structure_pairs: str | Path | None = None,
    structure_cutoff: float = USUAL.structure_cutoff,
    dimensions: int | None = None,
    learning_rate: float | None = None,
    epochs: int | None = None,
    sigma: float = USUAL.sigma,
) -> Index:
    """Make the proteins of `sources` searchable. The same call resumes a build that was stopped.

    Args:
        sources: Files or proteins; or, with `vectors=True`, the folder of an index that lacks vectors.
        index: The folder. By default $HOMSEARCH_INDEX, else `index/<first file's stem>`.
        model: A name or a folder. By default the model of the index in that folder, else `default`.
        vectors: Whether to embed every protein now. By default, up to 5 million residues.
        families: Whether each alignment is one target, or each of its rows. By default, a folder and a
            Stockholm file of several alignments hold families. Those always get vectors.
        force: Replace another index. Whatever may exist only there is moved to its folder `replaced`.
        features: This and the later options are for `model="protembed"`; see docs/protembed.md.

    Raises:
        InputError: If a source or an option is unusable, or the folder holds something else.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     built = build_index(Protein("a", "MKWVTFISLL"), index=folder, model="fast", vectors=False)
    ...     len(built.database), built.has_vectors
    (1, False)
    """
    if not (listed := as_list(sources)):
        raise InputError("no input files; name at least one")
    settings = ProtEmbedSettings(
        features=features, labels=labels, label_task=label_task, structure_pairs=structure_pairs,
        structure_cutoff=structure_cutoff, dimensions=dimensions, learning_rate=learning_rate,
        epochs=epochs, sigma=sigma,
    )  # fmt: skip
    completes = len(listed) == 1 and isinstance(listed[0], str | os.PathLike) and holds_index(Path(listed[0]))
    named = listed[0] if completes else index or os.environ.get(INDEX_VARIABLE)
    folder = Path(named or default_folder(listed[0]))
    job = _Job(folder, device, thread_count(threads), scheduler, progress)
    refuse_other_files(folder, force)
    loaded = _choose_model(folder, model, force)
    _check_options(loaded, settings, vectors, compact, job)
    if completes:
        elsewhere = index and Path(index).resolve() != folder.resolve()
        same_model = loaded and loaded.checksum == read_manifest(folder).model_checksum
        if not vectors or elsewhere or not same_model or regions or find_regions or settings != USUAL:
            raise InputError(
                f"{folder} is an index: --vectors completes it in place, with its own model. "
                "For anything else, give the FASTA"
            )
        return _complete(job, compact)
    files = _fingerprints([*listed, regions], folder)
    skipped: list[Skipped] = []
    records = _targets(listed, loaded, skipped, families=families, regions=regions, find_regions=find_regions)
    with job.spool(records) as spool:
        _build(job, spool, skipped, loaded, settings, vectors=vectors, compact=compact, force=force)
    built = _opened(folder)
    if built.manifest.origin == spool.digest:  # Else another build has just replaced it.
        SourceFiles(folder, built.manifest).record(files)
    return built


def _without_outdated(old: Index, outdated: np.ndarray) -> list[Shard]:
    (part,) = old.parts
    part.kept = ~outdated
    if outdated.any():
        names = first_few(
            [old.database.protein(number).id for number in np.flatnonzero(outdated)[:6].tolist()]
        )
        log.warning("%d record(s) are replaced by new ones with their identifier: %s", outdated.sum(), names)
    return [
        shard if kept.all() else shard.copy_into(old.folder, kept) for shard, kept in by_kept_shard([part])
    ]


def add_to_index(
    sources: Sources,
    *,
    index: str | Path | None = None,
    families: bool | None = None,
    regions: Source | None = None,
    find_regions: bool = False,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> Index:
    """Append the records that an index lacks, with vectors if it has them.

    A record whose identifier the index has with another sequence or description replaces that one.
    `families` is as in `build_index`; by default, an index that holds families takes any alignment as one.

    Raises:
        InputError: If a source is unusable, or the index's model was learned from its proteins.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = build_index(Protein("a", "MKWVTFISLL"), index=folder, model="fast", vectors=False)
    ...     len(add_to_index(Protein("b", "MSEQNNTEMT"), index=folder).database)
    2
    """
    listed = as_list(sources)
    job = _Job(folder := find_index(index), device, thread_count(threads), scheduler, progress)
    read_manifest(folder)  # Refuses a wrong folder before the lock would create it.
    files = _fingerprints([*listed, regions], folder)
    with writing(folder):
        old = Index(folder)
        additions = Additions(old.database)
        skipped: list[Skipped] = []
        records = _targets(
            listed, old.model, skipped, families=families, regions=regions, find_regions=find_regions,
            for_library=old.manifest.is_library,
        )  # fmt: skip
        with job.spool(additions.new(records)) as spool:
            log.info("%d new %s(s)", spool.count, "target" if spool.has_families else "protein")
            if spool.count:
                if old.model.kind.learns_from_database:
                    raise InputError(
                        "ProtEmbed learns its embedding from the whole database, and new families would have "
                        "no place in it; run `build-index --force` on the old and new proteins together"
                    )
                if spool.has_families and not old.has_vectors:  # A search would ignore their members.
                    raise lacks_vectors(folder)
                if old.has_vectors and spool.residues > EMBEDDED_RESIDUES and old.model.kind.aligns:
                    log.info("embedding them takes %s", job.embedding_time(old.model, spool.residues))
                writer = job.writer(old.model, old.manifest.compact, embeds=old.has_vectors)
                new = writer.embed(spool, progress("embedding")) if old.has_vectors else writer.store(spool)
                shards = _without_outdated(old, additions.outdated()) + new
                inputs = f"{text_hash(old.manifest.inputs + spool.digest):x}"
                inputs += LIBRARY * (old.manifest.is_library or spool.has_families)
                known = set(old.manifest.skipped)
                skipped = old.manifest.skipped + [record for record in skipped if record not in known]
                writer.commit(shards, inputs, skipped, continues=old.manifest)
        SourceFiles(folder, old.manifest).refresh(files)
    return _opened(folder)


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
    job = _Job(folder := Path(index), device, thread_count(threads))
    parts = open_parts(folders)
    manifests = [part.manifest for part in parts]
    embedded = [manifest for manifest in manifests if any(entry.has_vectors for entry in manifest.shards)]
    compact = any(manifest.compact for manifest in embedded or manifests)
    if any(_is_mixed(manifest, compact) for manifest in manifests):
        raise InputError("compact indexes cannot be merged with others; rebuild one kind")
    build = f"{text_hash(' '.join(m.inputs if m.has_vectors else m.inputs + PLAIN for m in manifests)):x}"
    build += LIBRARY * any(manifest.is_library for manifest in manifests)
    if not force and (old := manifest_if_any(folder)) and old.inputs == build:
        return Index(folder)
    _refuse_another_index(folder, build, force)
    model = model_of(parts[0].folder, manifests[0])
    writer = job.writer(model, compact, embeds=not model.kind.aligns)  # For its decoys.
    with writing(folder):
        _refuse_another_index(folder, build, force)
        mark_unfinished(folder, build)
        shards = [shard.copy_into(folder, kept) for shard, kept in by_kept_shard(parts)]
        writer.commit(shards, build, [record for manifest in manifests for record in manifest.skipped])
    if shared := sum(np.count_nonzero(~part.kept) for part in parts):
        log.info("%d record(s) were in more than one index, and are kept once", shared)
    if not all(shard.entry.has_vectors for shard in shards):
        job.say_without_vectors(model, shards)
    return _opened(folder)
