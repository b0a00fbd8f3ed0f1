"""ProtEmbed's options. This module imports nothing heavy, as the command line reads its defaults."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from homsearch.runtime.errors import InputError

LabelTask = Literal["ranking", "centroids"]


@dataclass(frozen=True)
class ProtEmbedSettings:
    """docs/protembed.md explains each. `features` is a program's name or a table's path."""

    features: str | Path = "psiblast"
    labels: str | Path | None = None
    label_task: LabelTask = "ranking"
    structure_pairs: str | Path | None = None
    structure_cutoff: float = 0.5
    dimensions: int | None = None
    learning_rate: float | None = None
    epochs: int | None = None
    sigma: float = 1.0
    # An index knows its build by a hash of this class's `repr`, so later fields stay out of that.
    enrich: str | Path | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.label_task not in get_args(LabelTask):
            raise InputError(f"label-task is {self.label_task}; choose ranking or centroids")
        if not 32 <= self.size <= 2048:
            raise InputError(f"dimensions is {self.size}; choose from 32 to 2048")
        if self.epochs_for(1) < 1 or not (0 < self.rate < 10 and self.sigma > 0):
            raise InputError("epochs must be 1 or more, learning-rate between 0 and 10, and sigma above 0")
        if self.enrich and self.table:
            raise InputError("--enrich adds domains that a table of hits lacks; drop it or --features")

    def following(self, former: dict[str, Any]) -> ProtEmbedSettings:
        """For learning an index's model anew: without options, the `former` model's settings stay."""
        return replace(self, features=former["program"], sigma=former["sigma"]) if self == USUAL else self

    @property
    def program(self) -> str:
        """What searches new queries."""
        return "hhsearch" if self.features == "hhsearch" else "psiblast"

    @property
    def table(self) -> Path | None:
        return None if self.features == self.program else Path(self.features)

    @property
    def size(self) -> int:
        usual = 100 if self.program == "hhsearch" else 250
        return usual if self.dimensions is None else self.dimensions

    @property
    def rate(self) -> float:
        return 0.02 if self.learning_rate is None else self.learning_rate

    def epochs_for(self, domains: int) -> int:
        """The paper's 150, or as many draws for each domain as 150 give 11,000 domains."""
        return min(150, 1 + domains // 75) if self.epochs is None else self.epochs


USUAL = ProtEmbedSettings()


def must_be_learned(model: str | Path) -> bool:
    """Whether this name asks for a model that is learned from the database, and so cannot be loaded."""
    return model == "protembed"
