"""Embedding on the workers of a Dask cluster."""

from collections.abc import Iterable, Iterator
from itertools import chain

from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.models.model import Model
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import in_batches
from homsearch.runtime.remote import kept_open, remote_map

TASK_RESIDUES = 50_000  # Some seconds of work, which is all that a lost worker costs.


def _encode(common: tuple[Model, str, str], sequences: list[str]) -> list[Embedding]:
    model, checksum, device = common
    encoder = kept_open((checksum, device), lambda: Encoder(model, choose_device(device)))
    return [
        e for batch in in_batches(sequences, len, encoder.batch_tokens) for e in encoder.encode_batch(batch)
    ]


class RemoteEncoder:
    """Embeds on the workers. The vectors come back, so they need no folder in common."""

    def __init__(self, model: Model, scheduler: str, device: str) -> None:
        self.common = model, model.checksum, device
        self.scheduler = scheduler

    def encode(self, sequences: Iterable[str], threads: int) -> Iterator[Embedding]:
        tasks = in_batches(sequences, len, TASK_RESIDUES)
        return chain.from_iterable(remote_map(self.scheduler, _encode, self.common, tasks))
