"""What the commands that write an index have in common."""

import logging
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from homsearch.index.folder import explaining_failed_writes, holds_index, refuse_other_files, unfinished_build
from homsearch.index.library import StreamEncoder
from homsearch.index.reader import Index
from homsearch.index.shard import Shard
from homsearch.index.spool import Spool
from homsearch.index.writer import Writer
from homsearch.io.sequences import Protein, first_few
from homsearch.models.encoder import Encoder
from homsearch.models.model import Model
from homsearch.models.remote import RemoteEncoder
from homsearch.options import DEVICE
from homsearch.runtime.devices import every_device
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages

log = logging.getLogger(__name__)
PLAIN = "-plain"  # Ends the name of an unfinished build without vectors.


@dataclass(frozen=True)
class Enrichment:
    """A database whose proteins are averaged into the vectors of the targets that they are related to."""

    place: str  # Its name, or its path from the index.
    digest: str  # Of its records.
    wrap: Callable[[StreamEncoder], StreamEncoder]  # Makes an encoder that averages.


@dataclass(frozen=True)
class Job:
    """Where and how a command writes."""

    folder: Path
    device: str
    threads: int
    scheduler: str | None = None
    progress: Stages = no_stages
    enrichment: Enrichment | None = None

    def __post_init__(self) -> None:
        if self.device != DEVICE and not self.scheduler:
            every_device(self.device)  # A wrong name is refused before the input is read.

    def writer(self, model: Model, compact: bool, *, embeds: bool) -> Writer:
        """Only one that embeds loads the model's trunk."""
        if not embeds:
            return Writer(self.folder, model, None, self.threads, compact)
        encoder: StreamEncoder = (
            RemoteEncoder(model, self.scheduler, self.device)
            if self.scheduler
            else Encoder(model, *every_device(self.device))
        )
        if not (enrichment := self.enrichment):
            return Writer(self.folder, model, encoder, self.threads, compact)
        record = {enrichment.place: enrichment.digest}
        return Writer(self.folder, model, enrichment.wrap(encoder), self.threads, compact, record)

    def refuse_enriching_families(self, has_families: bool) -> None:
        if self.enrichment and has_families:
            raise InputError("families are averaged with their own rows, so they do not go with --enrich")

    def refuse_another_index(self, build: str, force: bool) -> None:
        refuse_other_files(self.folder, force)
        if (
            holds_index(self.folder)
            and not force
            and unfinished_build(self.folder).removesuffix(PLAIN) != build
        ):
            raise InputError(
                f"{self.folder} holds another index; choose another --index, or replace it with --force"
            )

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

    def opened(self) -> Index:
        """The index that has just been written."""
        index = Index(self.folder)
        if len(repeats := index.database.names.repeats()):
            names = first_few([index.database.protein(number).id for number in repeats[:6].tolist()])
            log.warning(
                "%d identifier(s) occur more than once and get a number in hits: %s", len(repeats), names
            )
        return index
