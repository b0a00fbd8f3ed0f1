"""Finding and downloading ESM-2 checkpoints."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError

from homsearch.models.esm.download import fetch
from homsearch.models.esm.weights import TRUNK_FILES, fingerprint
from homsearch.runtime.errors import ModelError

TRUNK_VARIABLE = "HOMSEARCH_TRUNK"


class Mark(NamedTuple):
    """What identifies a checkpoint: `Trunk.fingerprint`, when the trunk is read up to `layer`."""

    layer: int
    fingerprint: str


@dataclass(frozen=True)
class TrunkSource:
    """An ESM-2 checkpoint: a Hugging Face repository at a revision, or a folder with no revision."""

    repository: str
    revision: str | None = None

    def folder(self, mark: Mark | None = None) -> Path:
        """The folder that $HOMSEARCH_TRUNK names if it holds this checkpoint, else the checkpoint's own.

        `mark` is that of the model which needs the checkpoint. A published one is downloaded on first use.
        """
        named = os.environ.get(TRUNK_VARIABLE)
        if named and self._is_in(self._whole(Path(named)), mark or _MARKS.get(self)):
            return Path(named)
        if not self.revision:
            return self._whole(Path(self.repository))
        try:
            return fetch(self.repository, self.revision, TRUNK_FILES)
        except ModelError as error:
            other = f" ({named} holds another checkpoint)" if named else ""
            files = " and ".join(TRUNK_FILES)
            raise ModelError(
                f"{error}, or set {TRUNK_VARIABLE} to a folder with its {files}{other}"
            ) from None

    @contextmanager
    def reading(self, layer: int, expected: str | None) -> Iterator[Path]:
        """The checkpoint's folder, to be read up to `layer`. `expected` is its fingerprint, if that is known.

        Raises:
            ModelError: If it is another checkpoint, or reading it fails.
        """
        folder = self.folder(Mark(layer, expected) if expected else None)
        failure = f"{folder} is not a whole ESM-2 checkpoint with {layer} layers"
        try:
            found = fingerprint(folder, layer)
            if found is None:
                raise ModelError(failure)
            if expected not in (None, found):
                raise ModelError(f"{folder} is not the checkpoint {self.repository} that the model needs")
            yield folder
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise ModelError(f"{failure}: {error}") from None

    def _whole(self, folder: Path) -> Path:
        if missing := [name for name in TRUNK_FILES if not (folder / name).is_file()]:
            raise ModelError(f"{folder} lacks {' and '.join(missing)} of the ESM-2 trunk {self.repository}")
        return folder

    def _is_in(self, folder: Path, mark: Mark | None) -> bool:
        try:
            if mark:
                return fingerprint(folder, mark.layer) == mark.fingerprint
            with suppress(ValueError, KeyError):
                width = json.loads((folder / "config.json").read_bytes())["hidden_size"]
                return width == _WIDTHS.get(self)
        except SafetensorError as error:
            raise ModelError(f"{folder}, from {TRUNK_VARIABLE}, is not a whole checkpoint: {error}") from None
        return False


TRUNKS = {
    "8M": TrunkSource("facebook/esm2_t6_8M_UR50D", "c731040fcd8d73dceaa04b0a8e6329b345b0f5df"),
    "35M": TrunkSource("facebook/esm2_t12_35M_UR50D", "6fbf070e65b0b7291e7bbcd451118c216cff79d8"),
    "150M": TrunkSource("facebook/esm2_t30_150M_UR50D", "a695f6045e2e32885fa60af20c13cb35398ce30c"),
    "650M": TrunkSource("facebook/esm2_t33_650M_UR50D", "08e4846e537177426273712802403f7ba8261b6c"),
}
# For training a new head, where no model has a mark yet. These are the shipped models' marks.
_MARKS = {
    TRUNKS["8M"]: Mark(5, "3a908c33a0781fc0"),
    TRUNKS["35M"]: Mark(10, "91ebc8956eac9838"),
    TRUNKS["150M"]: Mark(24, "1671c623c3fd7926"),
}
_WIDTHS = {TRUNKS["650M"]: 1280}  # No shipped model uses it, so it is known by its size alone.
