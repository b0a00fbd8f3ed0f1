"""Which records are new to an index, and which of its own they correct."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from homsearch.index.database import Database
from homsearch.index.shard import record_hash, text_hash
from homsearch.io.sequences import Protein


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
