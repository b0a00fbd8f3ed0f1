"""Installing a public database under its name."""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from homsearch.index.folder import writing
from homsearch.index.manifest import SOURCES
from homsearch.io.downloads import DownloadError, download
from homsearch.io.releases import published_md5
from homsearch.io.text import HEAD, Source, open_text
from homsearch.options import DEVICE
from homsearch.runtime.errors import InputError
from homsearch.runtime.files import replacing
from homsearch.runtime.parallel import Stages, no_progress, no_stages
from homsearch.runtime.places import database_folder
from homsearch.workflows.catalog import CATALOG, RECORD, DatabaseInfo, Offer, describe
from homsearch.workflows.indexing import build_index

log = logging.getLogger(__name__)
_NOTES = ("release", "checksums")  # Roles of the small files that only describe the others.


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def _family_of(name: str) -> str:
    """A file's name without what differs between releases and copies: numbers, and compression."""
    return re.sub(r"\.(gz|bz2|xz|zst)$|\d", "", PurePosixPath(name).name.lower())


def _by_role(name: str, offer: Offer, given: Sequence[Path]) -> dict[str, Path]:
    """Files are known by their names. The sequences may have any."""
    roles = {_family_of(file): role for role, file in offer.files.items()}
    files = {roles.get(_family_of(path.name), "sequences"): path for path in given}
    if len(files) < len(given) or offer.files.keys() - files.keys() - set(_NOTES):
        names = (
            PurePosixPath(file).name + " (optional)" * (role in _NOTES) for role, file in offer.files.items()
        )
        raise InputError(f"{name} is built from {', '.join(names)}; give each once")
    if missing := [path for path in given if not path.is_file()]:
        raise InputError(f"cannot read {missing[0]}: there is no such file")
    return files


def _release(offer: Offer, files: Mapping[str, Path]) -> str | None:
    if offer.release is None or offer.release[0] not in files:
        return None
    role, pattern = offer.release
    with open_text(files[role]) as file:
        return found[1] if (found := re.search(pattern, file.read(HEAD))) else None


def _verify(files: Mapping[str, Path]) -> None:
    published = published_md5(files["checksums"]) if "checksums" in files else {}
    for path in files.values():
        if (
            path != files.get("checksums")
            and path.name in published
            and _digest(path, "md5") != published[path.name]
        ):
            raise InputError(f"{path.name} differs from its published checksum; fetch it again")


def _sequences(offer: Offer, files: Mapping[str, Path], scratch: Path) -> Path:
    """The file to index."""
    if offer.convert is None:
        return files["sequences"]
    path = scratch / "converted.fasta"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f">{header}\n{text}\n" for header, text in offer.convert(files))
    return path


def _fetch(
    offer: Offer, address: str, scratch: Path, have: str | None, progress: Stages
) -> dict[str, Path] | None:
    """The offer's files, or None as soon as they turn out to be of the release `have`."""
    files = {}
    for role, file in offer.files.items():
        files[role] = scratch / PurePosixPath(file).name
        report = no_progress if role in _NOTES else progress("downloading")
        download(f"{address.rstrip('/')}/{file}", files[role], report)
        if have and have == _release(offer, files):
            return None
    return files


def get_database(
    name: str,
    *,
    files: Source | Sequence[Source] = (),
    mirror: str | None = None,
    model: str | Path | None = None,
    vectors: bool | None = None,
    force: bool = False,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> DatabaseInfo:
    """Download, verify and index a database, or update it. Its name then stands for its index.

    The same call resumes one that was stopped. Until it succeeds, an earlier release stays in use.

    Args:
        name: One from `list_databases`.
        files: The database's files, if you have them. Nothing is downloaded then.
        mirror: The address of a copy of the publisher's folder.
        model: As for `build_index`, like `vectors`.
        force: Build it again even if it is up to date.

    Raises:
        InputError: If the name is unknown, or one of `files` cannot be used.
        DownloadError: If a download fails, or arrives damaged.
    """
    if (offer := CATALOG.get(name)) is None:
        raise InputError(f"no database is called {name!r}; choose from {', '.join(CATALOG)}")
    given = [Path(file) for file in ([files] if isinstance(files, Source) else files)]
    own = _by_role(name, offer, given) if given else None
    folder = database_folder(name)
    scratch = folder.with_name(f"{name}.download")
    with writing(scratch):
        old = describe(name)
        may_keep = not force and model is None and vectors is None
        try:
            found = own or _fetch(
                offer, mirror or offer.address, scratch, old.release if may_keep else None, progress
            )
            checksums = {path.name: _digest(path, "sha256") for path in (found or {}).values()}
            if found is None or (may_keep and checksums == old.checksums):
                log.info("%s is up to date", name)
            else:
                _verify(found)
                release = _release(offer, found)
                index = build_index(
                    _sequences(offer, found, scratch), index=folder, model=model, vectors=vectors, force=True,
                    families=offer.is_library or None,
                    device=device, threads=threads, progress=progress,
                )  # fmt: skip
                (folder / SOURCES).unlink(
                    missing_ok=True
                )  # The database outlives the files that it came from.
                record = {
                    "name": name, "release": release, "licence": offer.licence, "checksums": checksums,
                    "fetched": datetime.now(UTC).date().isoformat(), "entries": len(index.database),
                    "inputs": index.manifest.inputs,
                }  # fmt: skip
                with replacing(folder / RECORD) as path:
                    path.write_text(json.dumps(record, indent=1) + "\n")
                log.info("%s is ready: %s entries, in %s", name, f"{len(index.database):,}", folder)
        except InputError as error:
            if own:
                raise
            shutil.rmtree(scratch, ignore_errors=True)
            raise DownloadError(str(error)) from None
    shutil.rmtree(scratch, ignore_errors=True)
    return describe(name)
