"""An index, opened for reading."""

import os
from functools import cached_property
from pathlib import Path

from homsearch.index.database import Database
from homsearch.index.manifest import OWN_MODEL, Manifest, find_index, read_manifest
from homsearch.index.neighbours import Neighbours
from homsearch.index.shard import Shard
from homsearch.io.sequences import Source, Sources, as_list
from homsearch.models.model import SHIPPED, Model, load_model
from homsearch.runtime.errors import BadIndexError, ModelError


def model_of(folder: Path, manifest: Manifest) -> Model:
    source = manifest.model or folder / OWN_MODEL.format(checksum=manifest.model_checksum)
    try:
        model = load_model(source)
    except ModelError as error:
        remedy = "upgrade homsearch" if manifest.model and not (SHIPPED / manifest.model).is_dir() else error
        raise ModelError(f"{folder} needs the model {source}, which cannot be loaded: {remedy}") from None
    if model.checksum != manifest.model_checksum:
        raise ModelError(
            f"{folder} was built with other weights than {source} now has; rebuild it with --force"
        )
    return model


class Index:
    """What the folder held when it was opened; a later `add` or rebuild does not disturb it."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = find_index(folder)
        while True:
            self.manifest = read_manifest(self.folder)
            try:
                shards = [Shard(self.folder / entry.file, entry) for entry in self.manifest.shards]
                self.neighbours = Neighbours(self.folder, shards, self.manifest)
                break
            except BadIndexError:
                if read_manifest(self.folder) == self.manifest:  # Else a writer just finished.
                    raise
        self.database = Database(shards)
        self.has_vectors = True
        self.owner: object = None  # Keeps a temporary folder alive.

    @cached_property
    def model(self) -> Model:
        return model_of(self.folder, self.manifest)


def index_among(sources: Sources) -> Index | None:
    """The index that `sources` names, if it is one folder and nothing else."""
    listed = as_list(sources)
    is_folder = len(listed) == 1 and isinstance(listed[0], Source) and os.path.isdir(listed[0])
    return Index(listed[0]) if is_folder else None
