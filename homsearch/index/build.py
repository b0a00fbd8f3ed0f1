"""Building, extending and merging indexes."""

import json
import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from homsearch.index.manifest import DEFAULT_FOLDER, MANIFEST, UNFINISHED, find_index, read_manifest
from homsearch.index.reader import Index
from homsearch.index.shard import Shard, record_hash, text_hash
from homsearch.index.spool import Spool
from homsearch.index.writer import Writer, holds_anything, writing
from homsearch.io.sequences import Protein, Skipped, Source, Sources, as_list, read_proteins
from homsearch.models.encoder import Encoder
from homsearch.models.idr.finding import regions_of
from homsearch.models.model import ALIASES, Model, load_model, versions_of
from homsearch.models.protembed.settings import PROTEMBED, ProtEmbedSettings
from homsearch.models.remote import RemoteEncoder
from homsearch.runtime.devices import every_device
from homsearch.runtime.errors import BadIndexError, InputError
from homsearch.runtime.files import replacing
from homsearch.runtime.parallel import Stages, no_stages, thread_count

log = logging.getLogger(__name__)
EMBEDDED_RESIDUES = 5_000_000  # Up to this size, a build makes vectors unless it is told not to.


def default_folder(source: Source | Protein) -> Path:
    """`index/proteome` for `proteome.fasta.gz`."""
    if isinstance(source, Protein):
        raise InputError("proteins that come from no file need `index` to name a folder")
    name = "stdin" if str(source) == "-" else re.sub(r"\.(gz|bz2|xz|zst)$", "", Path(source).name)
    return DEFAULT_FOLDER / Path(name).stem


def _claim(folder: Path, build: str, force: bool) -> bool:
    """Refuse a folder that holds something else. True if it holds this very build, finished."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --index a folder")
    if force or not holds_anything(folder):
        return False
    with suppress(OSError, ValueError):
        if json.loads((folder / UNFINISHED).read_text()) == {"build": build}:
            return False
    with suppress(BadIndexError):
        if read_manifest(folder).inputs == build:
            return True
    if (folder / MANIFEST).exists() or (folder / UNFINISHED).exists():
        raise InputError(f"{folder} holds another index; choose another --index, or replace it with --force")
    raise InputError(f"{folder} holds other files; choose another --index, or write beside them with --force")


def _as_begun(folder: Path, model: str | Path) -> str | Path:
    """The version of an alias that `folder` was begun with, so that a command repeats after an upgrade."""
    records, versions = [], versions_of(model)
    for name in (UNFINISHED, MANIFEST):
        with suppress(OSError):
            records.append((folder / name).read_bytes())
    begun = [name for record in records for checksum, name in versions.items() if checksum.encode() in record]
    if not begun:
        return model
    if begun[0] != (newest := ALIASES[str(model)]):
        log.info("%s keeps the model %s; --force rebuilds it with %s", folder, begun[0], newest)
    return begun[0]


def _mark_unfinished(folder: Path, build: str) -> None:
    with replacing(folder / UNFINISHED) as path:
        path.write_text(json.dumps({"build": build}))


def _writer(
    folder: Path, model: Model, device: str, threads: int | None, scheduler: str | None, compact: bool
) -> Writer:
    encoder = RemoteEncoder(model, scheduler, device) if scheduler else Encoder(model, *every_device(device))
    return Writer(folder, model, encoder, thread_count(threads), compact)


def build_index(
    sources: Sources,
    *,
    index: str | Path | None = None,
    model: str | Path = "default",
    vectors: bool | None = None,
    compact: bool = False,
    regions: Source | None = None,
    find_regions: bool = False,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Stages = no_stages,
    **protembed: Any,
) -> Index:
    """Embed the proteins of `sources` into the folder `index`, by default `index/<first file's stem>`.

    With `model="protembed"`, further options are the fields of `ProtEmbedSettings`. The same call resumes
    a build that was stopped.

    Raises:
        InputError: If a source is unusable, or the folder holds something else and `force` is not set.
    """
    if not as_list(sources):
        raise InputError("no input files; name at least one")
    folder, workers = Path(index) if index else default_folder(as_list(sources)[0]), thread_count(threads)
    settings, skipped = ProtEmbedSettings(**protembed), list[Skipped]()
    loaded = None if model == PROTEMBED else load_model(model if force else _as_begun(folder, model))
    if loaded and settings != ProtEmbedSettings():
        raise InputError("features, labels, structure pairs and training options are for --model protembed")
    if compact and not (loaded and loaded.kind.aligns):
        raise InputError(f"--compact shrinks the vectors of residues, which the model {model} does not have")
    if scheduler and not loaded:
        raise InputError(
            "ProtEmbed's searches run on one machine; give a cluster's results as --features TABLE"
        )
    proteins = read_proteins(sources, skipped=skipped)
    records = regions_of(proteins, regions, find_regions, bool(loaded and loaded.kind.takes_regions))
    with closing(Spool(records, folder)) as spool:
        if loaded is None:
            from homsearch.models.protembed.fitting import Fitting  # SciPy is slow to import.

            fitting = Fitting(list(spool), settings)
        build = f"{spool.digest}-{loaded.checksum if loaded else fitting.digest}" + "-compact" * compact
        if _claim(folder, build, force):
            log.info("%s is up to date", folder)
            return Index(folder)
        if (
            loaded
            and loaded.kind.aligns
            and not (spool.residues <= EMBEDDED_RESIDUES if vectors is None else vectors)
        ):
            with writing(folder):
                _claim(folder, build, force)
                _mark_unfinished(folder, build)
                plain = Writer(folder, loaded, None, workers, compact)
                plain.commit(plain.store(spool), build, skipped)
            return Index(folder)
        writer = loaded and _writer(folder, loaded, device, threads, scheduler, compact)
        with writing(folder):
            if not _claim(folder, build, force):  # Again: another build may have ended meanwhile.
                _mark_unfinished(folder, build)
                if not writer:
                    fitted = fitting.fit(folder / f"searches-{spool.digest}", workers, progress)
                    writer = _writer(folder, fitted, device, threads, None, False)
                writer.commit(writer.embed(spool, progress("embedding")), build, skipped)
    return Index(folder)


def add_to_index(
    sources: Sources,
    *,
    index: str | Path | None = None,
    regions: Source | None = None,
    find_regions: bool = False,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> Index:
    """Embed and append the records whose identifier and sequence the index does not hold yet."""
    folder, skipped = find_index(index), list[Skipped]()
    read_manifest(folder)
    with writing(folder):
        old = Index(folder)
        known = set(old.database.table("record_hashes").tolist())
        proteins = read_proteins(sources, skipped=skipped)
        records = regions_of(proteins, regions, find_regions, old.model.kind.takes_regions)
        with closing(
            Spool((record for record in records if record_hash(record) not in known), folder)
        ) as spool:
            log.info("%d new protein(s)", spool.count)
            if not spool.count:
                return old
            if old.model.kind.learns_from_database:
                raise InputError(
                    "ProtEmbed learns its embedding from the whole database, and new families would have no "
                    "place in it; run `build-index --force` on the old and new proteins together"
                )
            writer = _writer(folder, old.model, device, threads, scheduler, old.manifest.compact)
            shards = [*old.database.shards, *writer.embed(spool, progress("embedding"))]
            inputs = f"{text_hash(old.manifest.inputs + spool.digest):x}"
            writer.commit(shards, inputs, old.manifest.skipped + skipped)
    return Index(folder)


def merge_indexes(
    sources: Sequence[str | Path],
    *,
    index: str | Path,
    device: str = "auto",
    threads: int | None = None,
    force: bool = False,
) -> Index:
    """Copy indexes of one model into a new one, without embedding them again."""
    folder, parts = Path(index), [Index(source) for source in sources]
    if len({part.manifest.model_checksum for part in parts}) != 1:
        raise InputError("only indexes built with one model can be merged; `homsearch info` shows each one's")
    if len({part.manifest.compact for part in parts}) != 1:
        raise InputError("compact indexes cannot be merged with others; rebuild one kind")
    build = f"{text_hash(' '.join(part.manifest.inputs for part in parts)):x}"
    if _claim(folder, build, force):
        return Index(folder)
    writer = _writer(folder, parts[0].model, device, threads, None, parts[0].manifest.compact)
    with writing(folder):
        _claim(folder, build, force)
        _mark_unfinished(folder, build)
        originals = {shard.path.name: shard for part in parts for shard in part.database.shards}
        for name, shard in originals.items():
            with replacing(folder / name) as path:
                shutil.copyfile(shard.path, path)
        shards = [Shard(folder / name, shard.entry).verified() for name, shard in originals.items()]
        writer.commit(shards, build, [record for part in parts for record in part.manifest.skipped])
    return Index(folder)
