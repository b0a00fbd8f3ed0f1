"""Setting aside what a change takes out of an index, where the index may hold its only copy."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from homsearch.index.folder import MODEL_NAME, SHARD_NAME
from homsearch.index.manifest import MANIFEST, Manifest
from homsearch.index.shard import Shard
from homsearch.index.sources import SourceFiles
from homsearch.io.sequences import Protein
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.files import replacing

log = logging.getLogger(__name__)
REPLACED = "replaced"  # A folder in the index, which homsearch never empties.


def _leaving(paths: Sequence[Path], staying: np.ndarray) -> Iterator[Protein]:
    """A rebuild is the remedy for damage, so it saves what can be read and goes on."""
    for path in paths:
        with suppress(BadIndexError):
            shard = Shard(path)
            records = shard.data["record_hashes"]
            stays = staying[staying.searchsorted(records) % len(staying)] == records
            for number in np.flatnonzero(~stays).tolist():
                with suppress(BadIndexError):
                    yield shard.protein(number)
            shard.release()


def set_aside_proteins(folder: Path, old: Manifest | None, shards: Sequence[Shard]) -> None:
    """Write the proteins of the `old` index that `shards` lack as FASTA, unless its sources have them."""
    if old:
        names = {entry.file for entry in old.shards}
    elif (folder / MANIFEST).exists():  # It is unreadable, so any shard may have been part of the index.
        names = {path.name for path in folder.iterdir() if SHARD_NAME.fullmatch(path.name)}
    else:
        return
    dropped = sorted(names - {shard.entry.file for shard in shards})
    if not dropped or (old and SourceFiles(folder, old).hold_every_protein()):
        return
    staying = np.sort(np.concatenate([shard.data["record_hashes"] for shard in shards]))
    leaving = _leaving([folder / name for name in dropped], staying)
    if not (first := next(leaving, None)):
        return
    digest = hashlib.sha256(" ".join(dropped).encode() + staying.tobytes()).hexdigest()
    path = folder / REPLACED / f"proteins-{digest[:12]}.fasta"
    path.parent.mkdir(exist_ok=True)
    count = 0
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        for protein in chain([first], leaving):
            file.write(f">{protein.id} {protein.description}".rstrip() + f"\n{protein.sequence}\n")
            count += 1
    log.warning(
        "%s protein(s) leave the index and may exist nowhere else; they are in %s", f"{count:,}", path
    )


def set_aside_models(folder: Path, needed: str) -> None:
    """Move every model but `needed`: one that was learned here, or the last copy of a user's."""
    for path in list(folder.iterdir()):
        if MODEL_NAME.fullmatch(path.name) and path.name != needed:
            kept = folder / REPLACED / path.name
            shutil.copytree(path, kept, dirs_exist_ok=True)  # The same model may have been set aside before.
            shutil.rmtree(path, ignore_errors=True)
            log.warning("the index's former model may exist nowhere else; it is now in %s", kept)
