"""A search model on disk: `model.json` and `weights.safetensors`, in a folder or in the package."""

import hashlib
import json
import logging
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from homsearch.align import Scoring
from homsearch.errors import ModelError
from homsearch.files import replacing

log = logging.getLogger(__name__)
FORMAT = 1
SHIPPED = Path(__file__).with_name("models")
# An index records the versioned name, so an alias can move on while old indexes keep working.
ALIASES = {"fast": "fast-1", "default": "default-1", "sensitive": "sensitive-1"}
CONFIG, WEIGHTS = "model.json", "weights.safetensors"
TRUNK_FILES = ("config.json", "model.safetensors")
TRUNK_VARIABLE = "HOMSEARCH_TRUNK"


@dataclass(frozen=True)
class TrunkSource:
    """An ESM-2 checkpoint: a Hugging Face repository at a revision, or a folder with no revision."""

    repository: str
    revision: str | None = None

    def folder(self) -> Path:
        """Find the checkpoint, downloading it on first use."""
        named = os.environ.get(TRUNK_VARIABLE)
        if self.revision and not named:
            return self._download()
        folder = Path(named or self.repository)
        if missing := [name for name in TRUNK_FILES if not (folder / name).is_file()]:
            raise ModelError(f"{folder} lacks {' and '.join(missing)} of the ESM-2 trunk {self.repository}")
        return folder

    def _download(self) -> Path:
        import huggingface_hub as hub

        for name in TRUNK_FILES:
            path = hub.try_to_load_from_cache(self.repository, name, revision=self.revision)
            if not isinstance(path, str):
                log.info("downloading %s of %s (first use only)", name, self.repository)
                try:
                    path = hub.hf_hub_download(self.repository, name, revision=self.revision)
                except Exception as error:  # The hub passes on its HTTP client's many error types.
                    raise ModelError(
                        f"cannot download {self.repository} from Hugging Face ({type(error).__name__}); "
                        f"connect to the network once, or set {TRUNK_VARIABLE} to a folder with its "
                        + " and ".join(TRUNK_FILES)
                    ) from None
        return Path(str(path)).parent


TRUNKS = {
    "8M": TrunkSource("facebook/esm2_t6_8M_UR50D", "c731040fcd8d73dceaa04b0a8e6329b345b0f5df"),
    "35M": TrunkSource("facebook/esm2_t12_35M_UR50D", "6fbf070e65b0b7291e7bbcd451118c216cff79d8"),
    "150M": TrunkSource("facebook/esm2_t30_150M_UR50D", "a695f6045e2e32885fa60af20c13cb35398ce30c"),
    "650M": TrunkSource("facebook/esm2_t33_650M_UR50D", "08e4846e537177426273712802403f7ba8261b6c"),
}


@dataclass
class Model:
    """`weights` holds `head.*`, `null.*`, and `trunk.*` for whatever differs from the checkpoint."""

    trunk: TrunkSource
    trunk_fingerprint: str
    taps: list[int]
    scoring: Scoring
    weights: dict[str, np.ndarray]
    null: dict[str, Any] = field(default_factory=dict)
    name: str | None = None  # Set for shipped models only.

    def part(self, prefix: str) -> dict[str, np.ndarray]:
        return {
            key.partition(".")[2]: value
            for key, value in self.weights.items()
            if key.startswith(f"{prefix}.")
        }

    @property
    def checksum(self) -> str:
        """Covers all that decides a protein's vectors or a pair's statistic."""
        settings = [self.trunk_fingerprint, self.taps, asdict(self.scoring), self.null]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for key in sorted(self.weights):
            digest.update(key.encode() + self.weights[key].tobytes())
        return digest.hexdigest()[:32]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        config = {
            "format": FORMAT,
            "encoder": "esm2",
            "trunk": asdict(self.trunk),
            "trunk_fingerprint": self.trunk_fingerprint,
            "taps": self.taps,
            "scoring": asdict(self.scoring),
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


def load_model(name: str | Path) -> Model:
    """Load a shipped model by name, or a trained one from its folder."""
    versioned = ALIASES.get(name, name) if isinstance(name, str) else None
    shipped = versioned in {path.name for path in SHIPPED.iterdir()}
    folder = SHIPPED / str(versioned) if shipped else Path(name)
    if not (folder / CONFIG).is_file():
        raise ModelError(f"no model {name}; choose {', '.join(ALIASES)}, or a folder from `homsearch train`")
    try:
        config = json.loads((folder / CONFIG).read_text())
        if config["format"] > FORMAT:
            raise ModelError(f"{folder} has model format {config['format']}; upgrade homsearch to use it")
        model = Model(
            trunk=TrunkSource(**config["trunk"]),
            trunk_fingerprint=config["trunk_fingerprint"],
            taps=config["taps"],
            scoring=Scoring(**config["scoring"]),
            weights=safetensors.load_file(folder / WEIGHTS),
            null=config["null"],
            name=versioned if shipped else None,
        )
        intact = model.checksum == config["checksum"]
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise ModelError(f"the model in {folder} is damaged ({error}); restore it from a copy") from None
    if not intact:
        raise ModelError(f"the model in {folder} was altered after training; restore it from a copy")
    return model
