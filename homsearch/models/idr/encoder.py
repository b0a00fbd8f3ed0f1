"""The encoder of disordered regions: a region gets one vector, and its residues none."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from homsearch.models.embedding import Embedding
from homsearch.models.idr.networks import NETWORKS, RegionNetwork, Regions, pool
from homsearch.models.model import Model
from homsearch.models.windows import round_windows
from homsearch.runtime.errors import InputError, ModelError


def load_network(model: Model) -> RegionNetwork:
    if not model.kind.takes_regions:
        raise InputError("this needs a convolutional model: `idr`, or one from `train --encoder cnn`")
    if (name := model.settings["network"]) not in NETWORKS:
        raise ModelError(f"this model's network is {name}; upgrade homsearch to use it")
    network = NETWORKS[name]()
    network.repeats = model.settings.get("repeats", True)  # Models without this key all did, for features.
    network.load_state_dict(model.tensors("network"))
    return network.eval().requires_grad_(False)


@torch.no_grad()
def describe(network: RegionNetwork, sequences: Sequence[str], space: str) -> np.ndarray:
    """Each region's 512 `features`, its `output` as a target, or its output as a `query`."""
    device = next(network.parameters()).device

    reads_once = space == "features" and not network.repeats

    def run(part: Sequence[str]) -> Tensor:
        regions = Regions.of(part, device)
        if space == "features":
            width = regions.lengths[0] if reads_once else None
            return pool(network.target.activations(regions.tokens[:, :width]))
        return network.as_query(regions) if space == "query" else network(regions)

    # One at a time on a CPU: it is no slower, and a region's vector then never depends on its neighbours.
    size = 1 if device.type == "cpu" or reads_once else 1024
    return torch.cat([run(sequences[k : k + size]) for k in range(0, len(sequences), size)]).cpu().numpy()


def standardise(values: np.ndarray, model: Model, space: str) -> np.ndarray:
    """Z-scores beside the regions that the model trained on."""
    return (values - model.weights[f"{space}.mean"]) / model.weights[f"{space}.deviation"]


class RegionEncoder:
    def __init__(self, model: Model, device: torch.device) -> None:
        self.model, self.network = model, load_network(model).to(device)
        self.batch_tokens = 4096 if device.type == "cpu" else 131_072

    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]:
        space = self.model.settings["space"]
        windows = round_windows(standardise(describe(self.network, sequences, space), self.model, space))
        return list(map(Embedding.pooled_only, map(len, sequences), windows[:, None], strict=True))
