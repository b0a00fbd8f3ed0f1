"""Finding and downloading ESM-2 checkpoints."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from homsearch.runtime.errors import ModelError

log = logging.getLogger(__name__)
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
