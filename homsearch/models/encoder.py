"""Any model's encoder, on one device or several."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle

from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.runtime.devices import CPU, Device, exclusive
from homsearch.runtime.parallel import in_batches, ordered_map

GPU_THREADS = 3  # One prepares a batch and one unpacks another, while a third keeps the device busy.


class Encoder:
    """Batches go to a copy of the model on each of `devices` in turn."""

    def __init__(self, model: Model, *devices: Device) -> None:
        devices = devices if model.kind.runs_on_gpu else (CPU,)
        self._device = devices[0]  # The others are of its type.
        with exclusive(self._device):
            self.copies = [model.kind.encoder(model, device) for device in devices]
        self._turns = cycle(self.copies)

    @property
    def batch_tokens(self) -> int:
        return min(copy.batch_tokens for copy in self.copies)

    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]:
        """Embed on the calling thread."""
        with exclusive(self._device):
            return next(self._turns).encode_batch(sequences)

    def encode(self, sequences: Iterable[str], threads: int) -> Iterator[Embedding]:
        """Embed a stream, in order."""
        workers = threads if self._device.type == "cpu" else GPU_THREADS * len(self.copies)
        batches = in_batches(sequences, len, self.batch_tokens)
        return chain.from_iterable(ordered_map(self.encode_batch, batches, workers))
