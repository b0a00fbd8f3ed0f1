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
    steps: int = 300
    sets_per_batch: int = 14
    learning_rate: float | None = None
    seed: int = 0
    validation: Path | None = None
    background: Path | None = None
    states: Path | None = None
    alignments: Path | None = None
    teacher: str | Path | None = None
    unlabelled: Path | None = None

    def __post_init__(self) -> None:
        if self.steps < 1 or self.sets_per_batch < 2 or self.seed < 0:
            raise InputError("steps must be 1 or more, sets-per-batch 2 or more, and seed 0 or more")
        if self.learning_rate is not None and not 0 < self.learning_rate < 1:
            raise InputError(f"learning-rate is {self.learning_rate}; choose a value between 0 and 1")
        if (self.teacher is None) != (self.unlabelled is None):
            raise InputError("distillation needs both --teacher and --unlabelled")
        if bool(self.trunk) != bool(self.layers) or min(self.layers, default=1) < 1:
            raise InputError(
                "a new head needs both --trunk and --layer (counted from 1), as in --trunk 35M --layer 10"
            )
