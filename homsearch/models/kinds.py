"""The kinds of model, by the name that `model.json` gives them.

Each imports its encoder on first use, as a search needs only one, and torch and SciPy are slow to import.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from homsearch.models.embedding import Embedding
from homsearch.models.kind import BatchEncoder, ModelKind
from homsearch.runtime.devices import Device
from homsearch.runtime.parallel import ordered_map

if TYPE_CHECKING:
    from homsearch.models.model import Model


class LanguageModels(ModelKind):
    aligns = True

    def encoder(self, model: Model, device: Device) -> BatchEncoder:
        if device.type == "cpu":
            from homsearch.models.esm.cpu_encoder import CpuEncoder

            return CpuEncoder(model)
        from homsearch.models.esm.encoder import LanguageEncoder

        return LanguageEncoder(model, device)

    def residues_per_second(self, model: Model) -> float:
        """The work grows with the layers, and a little less than with the square of their width."""
        taps = model.settings["taps"]
        width = len(model.weights["head.mean"]) / len(taps)
        return 7500 * (10 / max(taps)) * (480 / width) ** 1.5

    def checksummed(self, settings: dict[str, Any]) -> list[Any]:
        """Where the trunk lies makes no difference."""
        return [settings[name] for name in ("trunk_fingerprint", "taps", "scoring")]


class RegionModels(ModelKind):
    takes_regions = True

    def encoder(self, model: Model, device: Device) -> BatchEncoder:
        import torch

        from homsearch.models.idr.encoder import RegionEncoder

        return RegionEncoder(model, torch.device(device))

    def exported(
        self, model: Model, sequences: Iterable[str], embeddings: Iterable[Embedding], threads: int
    ) -> Iterator[np.ndarray]:
        """The 512 features."""
        from homsearch.models.idr.encoder import describe, load_network

        network = load_network(model)
        return ordered_map(lambda sequence: describe(network, [sequence], "features")[0], sequences, threads)


class ProtEmbedModels(ModelKind):
    metric = "l1"
    learns_from_database = True
    runs_on_gpu = False

    def encoder(self, model: Model, device: Device) -> BatchEncoder:
        from homsearch.models.protembed.encoder import LinearEncoder

        return LinearEncoder(model)

    def exported(
        self, model: Model, sequences: Iterable[str], embeddings: Iterable[Embedding], threads: int
    ) -> Iterator[np.ndarray]:
        """The mean of the protein's domains, or NaN if it cannot be placed."""
        for embedding in embeddings:
            windows = embedding.windows
            mean = windows.mean(0) if len(windows) else np.full(windows.shape[1], np.nan)
            yield mean / np.abs(mean).sum()


KINDS: dict[str, ModelKind] = {
    "esm2": LanguageModels(),
    "cnn": RegionModels(),
    "protembed": ProtEmbedModels(),
}
