"""Training's options. This module imports nothing heavy, as the command line reads its defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from homsearch.errors import InputError

Tune = Literal["head", "lora", "full"]


@dataclass(frozen=True)
class TrainSettings:
    """docs/training.md explains each. With `trunk`, a new head is trained; without, `start` is fine-tuned."""

    start: str | Path = "default"
    trunk: str | None = None
    layers: Sequence[int] = ()
    tune: Tune = "head"
    rank: int = 8
    steps: int = 300
    sets_per_batch: int = 14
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
        for name, least in {"steps": 1, "sets_per_batch": 2, "seed": 0, "rank": 1, "teacher_batch": 1}.items():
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
