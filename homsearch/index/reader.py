"""An index, or several as one, opened for reading."""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from homsearch.index.database import Database
from homsearch.index.manifest import OWN_MODEL, Manifest, find_index
from homsearch.index.neighbours import Neighbours
from homsearch.index.parts import Part, by_kept_shard, open_parts
from homsearch.index.shard import Shard, lacks_vectors, text_hash
from homsearch.index.sources import SourceFiles
from homsearch.io.sequences import Source, Sources, as_list
from homsearch.models.model import SHIPPED, Model, load_model
from homsearch.runtime.errors import ModelError
from homsearch.runtime.places import named_index


def model_of(folder: Path, manifest: Manifest) -> Model:
    own = folder / OWN_MODEL.format(checksum=manifest.model_checksum)
    source = manifest.model or own
    try:
        # By its path, as a folder of the user's could have a shipped model's name.
        model = replace(load_model(SHIPPED / manifest.model if manifest.model else own), name=manifest.model)
    except ModelError as error:
        remedy = "upgrade homsearch" if manifest.model and not (SHIPPED / manifest.model).is_dir() else error
        raise ModelError(f"{folder} needs the model {source}, which cannot be loaded: {remedy}") from None
    if model.checksum != manifest.model_checksum:
        raise ModelError(
            f"{folder} was built with other weights than {source} has; rebuild it with --model and --force"
        )
    return model


def _joint_manifest(parts: Sequence[Part], shards: Sequence[Shard]) -> Manifest:
    """Decoys depend on the database's composition, so the largest part's fit stands for all."""
    return replace(
        max(parts, key=lambda part: len(part.kept)).manifest,
        inputs=" ".join(part.manifest.inputs for part in parts),
        shards=[shard.entry for shard in shards],
        skipped=[record for part in parts for record in part.manifest.skipped],
    )


class Index:
    """What a folder held when it was opened; a later `add` or rebuild does not disturb it.

    Several folders are searched as one database, in which a record that they share counts once. `folder`
    is then the first of `folders`.

    Raises:
        InputError: If the folders were built with different models.
    """

    def __init__(self, folder: str | Path | Sequence[str | Path] | None = None) -> None:
        self.folders = [find_index(one) for one in (as_list(folder) if folder else [None])]
        self.folder = self.folders[0]
        self.parts = open_parts(self.folders)
        shards = [self._kept(shard, kept) for shard, kept in by_kept_shard(self.parts)]
        self.manifest = _joint_manifest(self.parts, shards)
        self.database = Database(shards, [part.annotations for part in self.parts if part.annotations])
        self.has_vectors = all(part.manifest.has_vectors for part in self.parts)
        self.owner: object = None  # Keeps a temporary folder alive.

    def __repr__(self) -> str:
        return f"<Index {', '.join(map(str, self.folders))}: {len(self.database):,} proteins>"

    @staticmethod
    def _kept(shard: Shard, kept: np.ndarray) -> Shard:
        if kept.all():
            return shard
        with tempfile.TemporaryDirectory(prefix="homsearch-", ignore_cleanup_errors=True) as scratch:
            copy = shard.copy_into(Path(scratch), kept)  # Its memory map outlives the file.
        copy.path = shard.path
        return copy

    @cached_property
    def model(self) -> Model:
        return model_of(self.folder, self.parts[0].manifest)

    @cached_property
    def neighbours(self) -> Neighbours | None:
        """Made on first use, from files that were mapped when the index was opened."""
        return Neighbours(self.parts) if self.has_vectors else None

    @property
    def digest(self) -> int:
        """Of all that hits depend on. The files are named by their content."""
        files = [entry.file for entry in self.manifest.shards]
        annotations = [part.manifest.annotations for part in self.parts]
        return text_hash(json.dumps([self.manifest.model_checksum, files, annotations], sort_keys=True))

    @property
    def sources(self) -> list[Path]:
        """The files that `build-index` read, as far as they are known."""
        return [path for part in self.parts for path in SourceFiles(part.folder, part.manifest).paths]

    def check_sources(self) -> None:
        """Raise BadIndexError if a file has changed since the index was built from it."""
        for part in self.parts if self.owner is None else ():
            SourceFiles(part.folder, part.manifest).check()

    def require_vectors(self) -> None:
        """For work that reads every protein's vectors."""
        for part in self.parts:
            if not part.manifest.has_vectors:
                raise lacks_vectors(part.folder)


def index_among(sources: Sources) -> Index | None:
    """The index that `sources` names, if it is one folder or downloaded database and nothing else."""
    listed = as_list(sources)
    is_folder = len(listed) == 1 and isinstance(listed[0], Source) and os.path.isdir(named_index(listed[0]))
    return Index(listed[0]) if is_folder else None
