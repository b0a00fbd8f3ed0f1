"""Making proteins searchable: `build-index` and `add`, and indexes that serve one run."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from homsearch.engine.relatives import EnrichingEncoder
from homsearch.index.additions import Additions, append
from homsearch.index.annotations import Annotations, joint_annotations, read_annotations, set_annotations
from homsearch.index.build import choose_model, complete, write_index
from homsearch.index.folder import holds_index, refuse_other_files, writing
from homsearch.index.job import Enrichment, Job
from homsearch.index.library import condensed
from homsearch.index.manifest import DEFAULT_FOLDER, INDEX_VARIABLE, OWN_MODEL, find_index, read_manifest
from homsearch.index.reader import Index, index_among
from homsearch.index.sources import Fingerprint, SourceFiles, fingerprint, place_from, place_within
from homsearch.io.families import AlignedFamily, files_of, read_targets
from homsearch.io.sequences import Protein, Skipped, Source, Sources, as_list
from homsearch.io.text import stem_of
from homsearch.models.idr.finding import regions_of
from homsearch.models.model import SHIPPED, Model, load_model
from homsearch.models.protembed.settings import USUAL, LabelTask, ProtEmbedSettings
from homsearch.options import DEVICE, MODEL
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages, thread_count
from homsearch.runtime.places import named_index

log = logging.getLogger(__name__)


def _default_folder(source: object) -> Path:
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


def _check_options(
    model: Model | None,
    settings: ProtEmbedSettings,
    vectors: bool | None,
    compact: bool,
    enriches: bool,
    job: Job,
) -> None:
    learns = model is None or model.kind.learns_from_database
    if settings != USUAL and not learns:
        raise InputError("features, labels, structure pairs and training options are for --model protembed")
    if enriches and vectors is False:
        raise InputError("--enrich changes the vectors, so it does not go with --no-vectors")
    if (compact or enriches or vectors is False) and not (model and model.kind.aligns):
        raise InputError(
            "--compact, --enrich and --no-vectors need a model that aligns: "
            "fast, default, sensitive or your own"
        )
    if job.scheduler and learns:
        raise InputError(
            "ProtEmbed's searches run on one machine; give a cluster's results as --features TABLE"
        )


def _enriching(job: Job, place: str | Path | None) -> Job:
    """The job, with the database of relatives at `place`."""
    if place is None:
        return job
    large = open_database(place)
    digest = hashlib.sha256(large.database.table("record_hashes")).hexdigest()[:16]
    wrap = partial(EnrichingEncoder, large=large)
    return replace(job, enrichment=Enrichment(place_from(job.folder, place), digest, wrap))


def _enriched_from(folder: Path) -> str | None:
    """Where an index got its relatives, so that new vectors are made like the old ones."""
    if not (places := list(read_manifest(folder).enriched_from)):
        return None
    if not named_index(place := place_within(folder, places[-1])).exists():
        raise InputError(f"{folder} is enriched from {place}, which is missing; give its place with --enrich")
    return place


def _held(index: Index) -> Iterable[Protein]:
    return (protein for shard in index.database.shards for protein in shard.proteins())


def _annotate(folder: Path, annotations: Annotations, table: Fingerprint | None) -> None:
    with writing(folder):
        set_annotations(folder, annotations)
        SourceFiles(folder, read_manifest(folder)).record_table(table, replaces=True)
    log.info("%d protein(s) have the columns %s", len(annotations.rows), ", ".join(annotations.columns))


def build_index(
    sources: Sources,
    *,
    index: str | Path | None = None,
    model: str | Path | None = None,
    vectors: bool | None = None,
    compact: bool = False,
    families: bool | None = None,
    enrich: str | Path | None = None,
    annotations: Source | None = None,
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
        sources: Files or proteins; or an index's folder, to give it `vectors`, `enrich` or `annotations`.
        index: The folder. By default $HOMSEARCH_INDEX, else `index/<first file's stem>`.
        model: A name or a folder. By default the model of the index in that folder, else `default`.
        vectors: Whether to embed every protein now. By default, up to 5 million residues.
        families: Whether each alignment is one target, or each of its rows. By default, a folder and a
            Stockholm file of several alignments hold families. Those always get vectors.
        enrich: A large database: an index, a downloaded one's name, or a file. Each target's vectors are
            averaged with those of up to five of its relatives there. ProtEmbed recruits bridging domains.
        annotations: A table with a header row and a column of identifiers. Its other columns come with
            the hits. It replaces the index's earlier ones.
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
    in_place = len(listed) == 1 and isinstance(listed[0], str | os.PathLike) and holds_index(Path(listed[0]))
    named = listed[0] if in_place else index or os.environ.get(INDEX_VARIABLE)
    folder = Path(named or _default_folder(listed[0]))
    job = Job(folder, device, thread_count(threads), scheduler, progress)
    refuse_other_files(folder, force)
    loaded = choose_model(folder, model, force)
    if enrich and (loaded is None or loaded.kind.learns_from_database):
        settings = replace(settings, enrich=enrich)
        enrich = None
    _check_options(loaded, settings, vectors, compact, bool(enrich), job)
    vectors = True if enrich else vectors
    table = fingerprint(annotations, folder)
    if in_place:
        elsewhere = index and Path(index).resolve() != folder.resolve()
        same_model = loaded and loaded.checksum == read_manifest(folder).model_checksum
        changes_records = regions or find_regions or settings != USUAL
        if not (vectors or annotations) or elsewhere or not same_model or changes_records:
            raise InputError(
                f"{folder} is an index: --vectors, --enrich and --annotations change it in place, with its "
                "own model. For anything else, give the FASTA"
            )
        if annotations:
            _annotate(folder, read_annotations(annotations, _held(Index(folder))), table)
        if vectors:
            lacks_vectors = not read_manifest(folder).has_vectors
            complete(_enriching(job, enrich or (_enriched_from(folder) if lacks_vectors else None)), compact)
        return Index(folder)
    job = _enriching(job, enrich)
    files = _fingerprints([*listed, regions], folder)
    skipped: list[Skipped] = []
    records = _targets(listed, loaded, skipped, families=families, regions=regions, find_regions=find_regions)
    with job.spool(records) as spool:
        given = read_annotations(annotations, spool) if annotations else None  # Fails before the long work.
        write_index(job, spool, skipped, loaded, settings, vectors=vectors, compact=compact, force=force)
    if given:
        _annotate(folder, given, table)
    built = job.opened()
    if built.manifest.origin == spool.digest:  # Else another build has just replaced it.
        SourceFiles(folder, built.manifest).record(files)
    return built


def add_to_index(
    sources: Sources,
    *,
    index: str | Path | None = None,
    families: bool | None = None,
    enrich: str | Path | None = None,
    annotations: Source | None = None,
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
    An enriched index takes relatives from the same database as before, unless `enrich` names another.
    The cells of the table `annotations` join those that the index has.

    Raises:
        InputError: If a source is unusable, or the index's model was learned from its proteins.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = build_index(Protein("a", "MKWVTFISLL"), index=folder, model="fast", vectors=False)
    ...     len(add_to_index(Protein("b", "MSEQNNTEMT"), index=folder).database)
    2
    """
    listed = as_list(sources)
    job = Job(folder := find_index(index), device, thread_count(threads), scheduler, progress)
    # This also refuses a wrong folder, before the lock would create it.
    if not read_manifest(folder).enriched_from and enrich:
        raise InputError(
            f"{folder} is not enriched; run `homsearch build-index {folder} --enrich {enrich}` first"
        )
    job = _enriching(job, enrich or _enriched_from(folder))
    files = _fingerprints([*listed, regions], folder)
    table = fingerprint(annotations, folder)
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
            given = read_annotations(annotations, chain(_held(old), spool)) if annotations else Annotations()
            if spool.count:
                append(job, old, spool, additions.outdated(), skipped, given)
            elif annotations:
                set_annotations(folder, joint_annotations([old.parts[0].annotations]).updated(given))
        recorded = SourceFiles(folder, old.manifest)
        recorded.refresh(files)
        if table:
            recorded.record_table(table, replaces=False)
    return job.opened()


def temporary_index(
    sources: Sources,
    *,
    model: str | Path,
    vectors: bool | None = None,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> Index:
    """An index that is deleted when nothing uses it any more."""
    scratch = tempfile.TemporaryDirectory(prefix="homsearch-", ignore_cleanup_errors=True)
    index = build_index(
        sources, index=scratch.name, model=model, vectors=vectors, families=False, device=device,
        threads=threads, scheduler=scheduler, progress=progress,
    )  # fmt: skip
    index.owner = scratch
    return index


def completed(
    temporary: Index, *, device: str, threads: int | None, scheduler: str | None = None, progress: Stages
) -> Index:
    """A temporary index, with vectors."""
    complete(Job(temporary.folder, device, thread_count(threads), scheduler, progress), compact=False)
    index = Index(temporary.folder)
    index.owner = temporary.owner
    return index


def model_for(indexes: Sequence[Index], model: str | Path) -> str | Path:
    """The model of these indexes, or `model` if there are none. A choice of another model is refused."""
    checksums = {index.manifest.model_checksum for index in indexes}
    if indexes and model != MODEL:
        checksums.add(load_model(model).checksum)
    if len(checksums) > 1:
        raise InputError("this would mix different models; use one model, or give FASTA files")
    if not indexes:
        return model
    for index in indexes:
        index.check_sources()
    if name := indexes[0].manifest.model:
        return SHIPPED / name
    return indexes[0].folder / OWN_MODEL.format(checksum=checksums.pop())


def open_database(place: str | Path | Index, model: str | Path = MODEL) -> Index:
    """An index, a downloaded database, or a file, which is indexed without vectors for this run alone."""
    if isinstance(place, Index):
        index = place
    else:
        index = index_among(place) or temporary_index(place, model=model, vectors=False)
    index.check_sources()
    return index
