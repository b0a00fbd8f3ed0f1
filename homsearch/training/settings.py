"""Training's options. This module imports nothing heavy, as the command line reads its defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from homsearch.options import MODEL
from homsearch.runtime.errors import InputError

Tune = Literal["profile", "head", "lora", "full"]
EncoderKind = Literal["esm2", "cnn"]
Network = Literal["ordered", "shared", "paper"]
REGION_NETWORK: Network = "ordered"  # The default of `--encoder cnn`.
# Sets in a batch, the learning rate, and steps.
_USUAL = {
    "paper": (64, 1e-4, 80_000),
    "shared": (48, 2e-3, 1500),
    "ordered": (64, 1e-2, 7000),
    "new head": (14, 1.5e-3, 300),
    "trained head": (14, 3e-4, 300),
}
_LANGUAGE_ONLY = ("trunk", "tune", "background", "states", "alignments", "teacher")


@dataclass(frozen=True)
class TrainSettings:
    """docs/training.md explains each. With `trunk`, a new head is trained; without, `start` is fine-tuned.

    A checkpoint's name is a hash of this class's `repr`. Renaming, adding or moving a field would orphan
    users' unfinished runs.
    """

    encoder: EncoderKind = "esm2"
    network: Network = "paper"
    start: str | Path = MODEL
    trunk: str | None = None
    layers: Sequence[int] = ()
    tune: Tune = "head"
    rank: int = 8
    steps: int | None = None
    sets_per_batch: int | None = None
    learning_rate: float | None = None
    trunk_rate: float | None = None
    seed: int = 0
    validation: Path | None = None
    background: Path | None = None
    states: Path | None = None
    alignments: Path | None = None
    teacher: str | Path | None = None
    unlabelled: Path | None = None
    teacher_batch: int = 16

    def __post_init__(self) -> None:
        for name, kinds in {"encoder": EncoderKind, "network": Network, "tune": Tune}.items():
            if getattr(self, name) not in get_args(kinds):
                raise InputError(f"{name} is {getattr(self, name)}; choose from {', '.join(get_args(kinds))}")
        for name, least in {
            "steps": 1,
            "sets_per_batch": 2,
            "seed": 0,
            "rank": 1,
            "teacher_batch": 1,
        }.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name.replace('_', '-')} is {value}; choose {least} or more")
        for name in ("learning_rate", "trunk_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise InputError(f"{name.replace('_', '-')} is {value}; choose a value between 0 and 1")
        if self.unlabelled and not self.teacher:
            raise InputError("--unlabelled needs a --teacher to embed them")
        if bool(self.trunk) != bool(self.layers) or min(self.layers, default=1) < 1:
            raise InputError(
                "a new head needs both --trunk and --layer (counted from 1), as in --trunk 35M --layer 10"
            )
        if self.trunk and self.tune == "profile":
            raise InputError("--tune profile keeps the head of --start; leave out --trunk")
        changed = [name for name in _LANGUAGE_ONLY if getattr(self, name) != getattr(TrainSettings, name)]
        if self.encoder == "cnn" and changed:
            raise InputError(f"--{changed[0]} is for language models; leave it out with --encoder cnn")
        if self.encoder != "cnn" and self.network != TrainSettings.network:
            raise InputError("--network needs --encoder cnn")

    @property
    def _usual(self) -> tuple[int, float, int]:
        return _USUAL[self.network if self.encoder == "cnn" else "new head" if self.trunk else "trained head"]

    @property
    def batch(self) -> int:
        return self.sets_per_batch or self._usual[0]

    @property
    def rate(self) -> float:
        return self.learning_rate or self._usual[1]

    @property
    def length(self) -> int:
        return self.steps or self._usual[2]
