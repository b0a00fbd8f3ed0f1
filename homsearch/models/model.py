"""A model on disk: `model.json` and `weights.safetensors`, in a folder or in the package."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from homsearch.align import Scoring
from homsearch.models.esm.checkpoints import TrunkSource
from homsearch.models.kind import ModelKind
from homsearch.models.kinds import KINDS
from homsearch.runtime.errors import ModelError
from homsearch.runtime.files import replacing

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)
FORMAT = 3
STEPS, SMALL = ":steps", 4096
SHIPPED = Path(__file__).with_name("shipped")
# An index records the versioned name, so an alias can move on while old indexes keep working.
ALIASES = {"fast": "fast-2", "default": "default-1", "sensitive": "sensitive-1", "idr": "idr-3"}
CONFIG, WEIGHTS = "model.json", "weights.safetensors"
PROFILE, CALIBRATION = "profile.safetensors", "calibration.json"


def digest(settings: list[Any], arrays: Mapping[str, np.ndarray]) -> str:
    summary = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for key in sorted(arrays):
        summary.update(key.encode())
        summary.update(np.ascontiguousarray(arrays[key]).data)
    return summary.hexdigest()[:32]


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def stored(prefix: str, arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Arrays or tensors as a model keeps them: large ones as bytes with a step for each row."""
    import torch

    out = {}
    for name, value in arrays.items():
        array = torch.as_tensor(value).detach().cpu().float().numpy()
        if array.ndim > 1 and array.size > SMALL:
            steps = np.abs(array).max(tuple(range(1, array.ndim)), keepdims=True) / 127 + 1e-12
            out[f"{prefix}.{name}{STEPS}"], array = steps, np.rint(array / steps).astype(np.int8)
        out[f"{prefix}.{name}"] = array
    return out


def _as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    import torch

    return {key: torch.from_numpy(value.astype(np.float32)) for key, value in arrays.items()}


@dataclass
class Model:
    """`weights` holds the encoder's parts by prefix, and under `null.` what calibration needs.

    An `esm2` model has `head.`, and `trunk.` for whatever differs from the checkpoint. `profile` and
    `calibration` do not change a protein's vectors, so they lie outside the checksum that an index records.
    """

    encoder: str  # A key of KINDS.
    settings: dict[str, Any]
    weights: dict[str, np.ndarray]
    null: dict[str, Any] = field(default_factory=dict)
    name: str | None = None  # Set for shipped models only.
    profile: dict[str, np.ndarray] = field(default_factory=dict)  # The profile head, in half precision.
    calibration: dict[str, Any] = field(default_factory=dict)  # As `stats.calibration` stores it.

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
        return _as_tensors(self.part(prefix))

    def profile_tensors(self) -> dict[str, torch.Tensor]:
        return _as_tensors(self.profile)

    @property
    def checksum(self) -> str:
        """Ties stored vectors to the weights that made them."""
        return digest([*self.kind.checksummed(self.settings), self.null], self.weights)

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
        self.save_calibration(folder)
        for name, content in contents.items():
            _write(folder / name, content)

    def save_calibration(self, folder: Path) -> None:
        """Write the calibration, and the profile head that it was fitted with."""
        if self.profile:
            _write(folder / PROFILE, safetensors.save(self.profile))
        if self.calibration:
            content = {"scorers": self.calibration, "checksum": self.calibration_checksum}
            _write(folder / CALIBRATION, json.dumps(content).encode() + b"\n")

    @property
    def calibration_checksum(self) -> str:
        return digest([self.checksum, self.calibration], self.profile)


def versions_of(name: str | Path) -> dict[str, str]:
    """Every shipped version of an alias, by checksum."""
    folders = SHIPPED.glob(f"{name}-*") if name in ALIASES and not Path(name, CONFIG).is_file() else ()
    return {json.loads((folder / CONFIG).read_text())["checksum"]: folder.name for folder in folders}


def model_folder(name: str | Path) -> Path:
    """The user's folder of that name if it holds a model, or else the shipped model's."""
    if Path(name, CONFIG).is_file():
        return Path(name)
    if name == "protembed":
        raise ModelError(
            "a ProtEmbed model is learned from one database; use `build-index --model protembed`"
        )
    folder = SHIPPED / ALIASES.get(str(name), str(name))
    if not isinstance(name, str) or not (folder / CONFIG).is_file():
        raise ModelError(f"no model {name}; choose {', '.join(ALIASES)}, or a folder from `homsearch train`")
    return folder


def load_model(name: str | Path) -> Model:
    """Load a shipped model by name, or a trained one from its folder."""
    folder = model_folder(name)
    try:
        config = json.loads((folder / CONFIG).read_text())
        if config["format"] > FORMAT:
            raise ModelError(f"{folder} has model format {config['format']}; upgrade homsearch to use it")
        _, kind, null, checksum = (config.pop(key) for key in ("format", "encoder", "null", "checksum"))
        weights = safetensors.load_file(folder / WEIGHTS)
        model = Model(kind, config, weights, null, folder.name if folder.parent == SHIPPED else None)
        intact = model.checksum == checksum and (not model.kind.aligns or model.trunk)
        if (folder / CALIBRATION).exists():
            content = json.loads((folder / CALIBRATION).read_text())
            model.calibration = content["scorers"]
            model.profile = safetensors.load_file(folder / PROFILE) if (folder / PROFILE).exists() else {}
            intact = intact and model.calibration_checksum == content["checksum"]
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise ModelError(f"the model in {folder} is damaged ({error}); restore it from a copy") from None
    if not intact:
        raise ModelError(f"the model in {folder} was altered after training; restore it from a copy")
    return model


def model_aligns(name: str | Path) -> bool:
    """Whether that model searches by alignment, and so can do without its targets' vectors."""
    return (name != "protembed" or Path(name, CONFIG).is_file()) and load_model(name).kind.aligns
