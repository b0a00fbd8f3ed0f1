"""The file that makes a folder an index, and finding that folder."""

import json
import os
import re
import shlex
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from homsearch.index.mapping import damaged, opened
from homsearch.index.shard import ShardEntry
from homsearch.io.sequences import Skipped
from homsearch.models.windows import Metric
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.files import replacing
from homsearch.runtime.places import named_index

FORMAT = 4
MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"  # Names the build that is under way, or was killed.
OWN_MODEL = "model-{checksum}"  # A copy of a user's model, so that the index can travel.
SOURCES = "sources.json"
VECTOR_CACHE = "vectors.sqlite"
DEFAULT_FOLDER = Path("index")
INDEX_VARIABLE = "HOMSEARCH_INDEX"
LIBRARY = "-families"  # Ends the `inputs` of an index that holds families.


@dataclass(frozen=True)
class Manifest:
    model: str | None  # A shipped model's name.
    model_checksum: str
    inputs: str  # A digest of the records, to recognise a repeated build.
    shards: list[ShardEntry]
    neighbours: dict[str, Any] | None  # The FAISS file of a large index, and its checksum.
    decoys: dict[str, Any] | None  # Only for a model that ranks by distance.
    skipped: list[Skipped]
    metric: Metric = "cosine"
    compact: bool = False
    origin: str | None = None  # The digest of the records of `build-index`, which `add` leaves as it is.
    shard_residues: int | None = None  # Fixed at the start, so that embedding resumes after an `add`.
    # The databases of relatives that vectors were averaged with: each one's place, and its records' digest.
    enriched_from: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, Any] | None = None  # The file of a user's columns, its checksum and their names.
    homsearch_format: int = FORMAT

    @property
    def has_vectors(self) -> bool:
        return all(entry.has_vectors for entry in self.shards)

    def has_other_vectors(self, compact: bool) -> bool:
        """Whether vectors of this kind would join vectors of the other."""
        return compact != self.compact and any(entry.has_vectors for entry in self.shards)

    @property
    def is_library(self) -> bool:
        return self.inputs.endswith(LIBRARY)


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = asdict(manifest)
    with replacing(folder / MANIFEST) as path:
        path.write_text(json.dumps({**content, "checksum": _checksum(content)}, indent=1) + "\n")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / UNFINISHED).is_file():
            raise BadIndexError(
                f"{folder} is unfinished; run the same `homsearch build-index` again to resume it"
            )
        source = shlex.quote(str(folder)) if folder.is_file() else "FASTA"
        raise BadIndexError(f"{folder} is not an index; make one with `homsearch build-index {source}`")
    with opened(path) as file:
        text = file.read()
    try:
        content = json.loads(text)
        if (version := content["homsearch_format"]) > FORMAT:
            raise BadIndexError(
                f"{folder} has index format {version}; upgrade homsearch (this one reads {FORMAT})"
            )
        if content.pop("checksum") != _checksum(content):
            raise damaged(path, "it differs from what was written")
    except ValueError, KeyError, TypeError:
        raise damaged(path, "it is not a homsearch manifest") from None
    content["shards"] = [ShardEntry(**entry) for entry in content["shards"]]
    content["skipped"] = [Skipped(**record) for record in content["skipped"]]
    if version < 3 and (built := re.match("([0-9a-f]{32})-", content["inputs"])):
        content["origin"] = built[1]  # These formats show it only until an `add`.
    return Manifest(**content)


def manifest_if_any(folder: Path) -> Manifest | None:
    """For a writer, which may replace a missing or damaged index."""
    try:
        return read_manifest(folder)
    except BadIndexError:
        return None


def find_index(folder: str | Path | None) -> Path:
    """`folder`, which may be a database's name; else $HOMSEARCH_INDEX; else the only index under `index/`."""
    if folder := folder or os.environ.get(INDEX_VARIABLE):
        return named_index(folder)
    # Unfinished ones count, or a killed build would send queries to another database.
    found = sorted(
        {path.parent for name in (MANIFEST, UNFINISHED) for path in DEFAULT_FOLDER.glob(f"*/{name}")}
    )
    if not found:
        raise BadIndexError("no index under index/; run `homsearch build-index FASTA`, or pass --index DIR")
    if len(found) > 1:
        choices = " or ".join(f"--index {shlex.quote(str(path))}" for path in found)
        raise BadIndexError(f"index/ holds {len(found)} indexes; choose one with {choices}")
    return found[0]
