"""What differs between kinds of model. No other folder asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from homsearch.models.embedding import Embedding
from homsearch.models.windows import Metric
from homsearch.runtime.devices import Device

if TYPE_CHECKING:
    from homsearch.models.model import Model


class BatchEncoder(Protocol):
    """A model on one device. `batch_tokens` is the number of residues that it best takes at once."""

    batch_tokens: int

    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]: ...


class ModelKind(ABC):
    """How models of one kind embed, how their targets are ranked, and what their indexes allow."""

    metric: Metric = "cosine"  # Between pooled vectors.
    aligns = False  # Whether residues have vectors. Without them, targets are ranked by distance.
    takes_regions = False  # Whether records are disordered regions, whose hits have no alignment.
    learns_from_database = False  # Such a model has no place for proteins that are added later.
    runs_on_gpu = True

    @abstractmethod
    def encoder(self, model: Model, device: Device) -> BatchEncoder: ...

    def residues_per_second(self, model: Model) -> float:
        """About what one recent core embeds."""
        return 50_000

    def checksummed(self, settings: dict[str, Any]) -> list[Any]:
        """The settings that decide a protein's vectors, in the order of the stored checksum."""
        return [settings[name] for name in sorted(settings)]

    def exported(
        self, model: Model, sequences: Iterable[str], embeddings: Iterable[Embedding], threads: int
    ) -> Iterator[np.ndarray]:
        """The one vector that stands for each protein outside homsearch. `embeddings` may be lazy."""
        for embedding in embeddings:
            whole = embedding.windows[0].astype(float)
            yield whole / np.linalg.norm(whole)
