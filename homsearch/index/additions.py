"""Adding the records that are new to an index, in place of those of its own that they correct."""

import logging
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from homsearch.index.annotations import Annotations, joint_annotations
from homsearch.index.build import EMBEDDED_RESIDUES
from homsearch.index.database import Database
from homsearch.index.job import Job
from homsearch.index.manifest import LIBRARY
from homsearch.index.parts import by_kept_shard
from homsearch.index.reader import Index
from homsearch.index.shard import Shard, lacks_vectors, record_hash, text_hash
from homsearch.index.spool import Spool
from homsearch.io.sequences import Protein, Skipped, first_few
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)


class Additions:
    def __init__(self, database: Database) -> None:
        self._database = database
        records = database.table("record_hashes")
        self._order = np.argsort(records)
        self._records = records[self._order]
        self._confirmed = np.zeros(len(database), bool)
        self._new_ids = array("q")

    def _copies(self, record: Protein) -> list[int]:
        """A record without a description does not correct one that has it."""
        key = record_hash(record)
        same = self._order[self._records.searchsorted(key) : self._records.searchsorted(key, "right")]
        return [n for n in same.tolist() if record.description in ("", self._database.protein(n).description)]

    def new(self, records: Iterable[Protein]) -> Iterator[Protein]:
        for record in records:
            if copies := self._copies(record):
                self._confirmed[copies] = True
            else:
                self._new_ids.append(text_hash(record.id))
                yield record

    def outdated(self) -> np.ndarray:
        """After `new`: a mask of the proteins with a new record's identifier that were not given again."""
        return np.isin(self._database.table("id_hashes"), self._new_ids) & ~self._confirmed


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


def _passed_on(old: Index, outdated: np.ndarray, spool: Spool) -> Annotations:
    """The index's annotations. A corrected record takes over those of the one that it replaces."""
    annotations = joint_annotations([part.annotations for part in old.parts])
    if not annotations.rows:
        return annotations
    names, records = (old.database.table(name)[outdated].tolist() for name in ("id_hashes", "record_hashes"))
    former = {
        name: row for name, key in zip(names, records, strict=True) if (row := annotations.rows.get(key))
    }
    rows = {record_hash(new): row for new in spool if (row := former.get(text_hash(new.id)))}
    return annotations.updated(Annotations(annotations.columns, rows))


def append(
    job: Job, old: Index, spool: Spool, outdated: np.ndarray, skipped: list[Skipped], given: Annotations
) -> None:
    """Write the records in `spool`, and drop those that `outdated` marks. The caller holds the lock."""
    manifest = old.manifest
    if old.model.kind.learns_from_database:
        raise InputError(
            "ProtEmbed learns its embedding from the whole database, and new families would have "
            "no place in it; run `build-index --force` on the old and new proteins together"
        )
    job.refuse_enriching_families(spool.has_families)
    if spool.has_families and not old.has_vectors:  # A search would ignore their members.
        raise lacks_vectors(job.folder)
    if old.has_vectors and spool.residues > EMBEDDED_RESIDUES and old.model.kind.aligns:
        log.info("embedding them takes %s", job.embedding_time(old.model, spool.residues))
    writer = job.writer(old.model, manifest.compact, embeds=old.has_vectors)
    new = writer.embed(spool, job.progress("embedding")) if old.has_vectors else writer.store(spool)
    inputs = f"{text_hash(manifest.inputs + spool.digest):x}"
    inputs += LIBRARY * (manifest.is_library or spool.has_families)
    known = set(manifest.skipped)
    writer.commit(
        _without_outdated(old, outdated) + new,
        inputs,
        manifest.skipped + [record for record in skipped if record not in known],
        continues=manifest,
        annotations=_passed_on(old, outdated, spool).updated(given),
    )
