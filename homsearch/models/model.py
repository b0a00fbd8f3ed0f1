"""A model on disk: `model.json` and `weights.safetensors`, in a folder or in the package."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from homsearch.align import Scoring
from homsearch.models.esm.checkpoints import TrunkSource
from homsearch.models.kind import ModelKind
from homsearch.models.kinds import KINDS
from homsearch.runtime.errors import ModelError
from homsearch.runtime.files import replacing

log = logging.getLogger(__name__)
FORMAT = 2
STEPS, SMALL = ":steps", 4096
SHIPPED = Path(__file__).with_name("shipped")
# An index records the versioned name, so an alias can move on while old indexes keep working.
ALIASES = {"fast": "fast-2", "default": "default-1", "sensitive": "sensitive-1", "idr": "idr-2"}
CONFIG, WEIGHTS = "model.json", "weights.safetensors"


def stored(prefix: str, arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Arrays or tensors as a model keeps them: large ones as bytes with a step for each row."""
    out = {}
    for name, value in arrays.items():
        array = torch.as_tensor(value).detach().cpu().float().numpy()
        if array.ndim > 1 and array.size > SMALL:
            steps = np.abs(array).max(tuple(range(1, array.ndim)), keepdims=True) / 127 + 1e-12
            out[f"{prefix}.{name}{STEPS}"], array = steps, np.rint(array / steps).astype(np.int8)
        out[f"{prefix}.{name}"] = array
    return out


@dataclass
class Model:
    """`weights` holds the encoder's parts by prefix, and under `null.` what calibration needs.

    An `esm2` model has `head.`, and `trunk.` for whatever differs from the checkpoint.
    """

    encoder: str  # A key of KINDS.
    settings: dict[str, Any]
    weights: dict[str, np.ndarray]
    null: dict[str, Any] = field(default_factory=dict)
    name: str | None = None  # Set for shipped models only.

    @property
    def trunk(self) -> TrunkSource:
        return TrunkSource(**self.settings["trunk"])

    @property
    def scoring(self) -> Scoring:
        return Scoring(**self.settings["scoring"])

    @property
    def kind(self) -> ModelKind:
        return KINDS[self.encoder]

    def part(self, prefix: str) -> dict[str, np.ndarray]:
        return {
            key.partition(".")[2]: value * self.weights[key + STEPS] if key + STEPS in self.weights else value
            for key, value in self.weights.items()
            if key.startswith(f"{prefix}.") and not key.endswith(STEPS)
        }

    def tensors(self, prefix: str) -> dict[str, torch.Tensor]:
        return {key: torch.from_numpy(value.astype(np.float32)) for key, value in self.part(prefix).items()}

    @property
    def checksum(self) -> str:
        """Covers all that decides a protein's vectors or a pair's statistic, but not where a trunk lies."""
        settings = [*self.kind.checksummed(self.settings), self.null]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for key in sorted(self.weights):
            digest.update(key.encode() + self.weights[key].tobytes())
        return digest.hexdigest()[:32]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        config = {
            "format": FORMAT,
            "encoder": self.encoder,
            **self.settings,
            "null": self.null,
            "checksum": self.checksum,
        }
        contents = {
            WEIGHTS: safetensors.save(self.weights),
            CONFIG: json.dumps(config, indent=1).encode() + b"\n",
        }
        for name, content in contents.items():
            with replacing(folder / name) as path:
                path.write_bytes(content)


def versions_of(name: str | Path) -> dict[str, str]:
    """Every shipped version of an alias, by checksum."""
    folders = SHIPPED.glob(f"{name}-*") if name in ALIASES else ()
    return {json.loads((folder / CONFIG).read_text())["checksum"]: folder.name for folder in folders}


def load_model(name: str | Path) -> Model:
    """Load a shipped model by name, or a trained one from its folder."""
    versioned = ALIASES.get(name, name) if isinstance(name, str) else None
    shipped = versioned in {path.name for path in SHIPPED.iterdir()}
    folder = SHIPPED / str(versioned) if shipped else Path(name)
    if name == "protembed":
        raise ModelError(
            "a ProtEmbed model is learned from one database; use `build-index --model protembed`"
        )
    if not (folder / CONFIG).is_file():
        raise ModelError(f"no model {name}; choose {', '.join(ALIASES)}, or a folder from `homsearch train`")
    try:
        config = json.loads((folder / CONFIG).read_text())
        if config["format"] > FORMAT:
            raise ModelError(f"{folder} has model format {config['format']}; upgrade homsearch to use it")
        _, kind, null, checksum = (config.pop(key) for key in ("format", "encoder", "null", "checksum"))
        weights = safetensors.load_file(folder / WEIGHTS)
        model = Model(kind, config, weights, null, versioned if shipped else None)
        intact = model.checksum == checksum and (not model.kind.aligns or model.trunk)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise ModelError(f"the model in {folder} is damaged ({error}); restore it from a copy") from None
    if not intact:
        raise ModelError(f"the model in {folder} was altered after training; restore it from a copy")
    return model
