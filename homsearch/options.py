"""Options and their defaults, for the command line and Python alike. This module imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal, get_args

from homsearch.runtime.errors import InputError

Effort = Literal["quick", "normal", "full"]
EFFORT: Effort = "normal"
MODEL = "default"
REGION_MODEL = "idr"
DEVICE = "auto"
QVALUE = 0.01
ITERATIONS = 6
MIN_COVERAGE = 0.0
COVERAGE = 0.8  # Of both proteins, for a link in `cluster`.
FEWEST_HOMOLOGS = 10  # In a set of `homolog-sets`.
REDUNDANCY = 0.2
TOP_FEATURES = 5
MUTANT_LETTERS = "A"


@dataclass(frozen=True)
class Options:
    """With neither `qvalue` nor `evalue`, hits up to a q-value of QVALUE are reported."""

    qvalue: float | None = None
    evalue: float | None = None
    effort: Effort = EFFORT
    iterations: int = ITERATIONS
    max_hits: int | None = None
    min_coverage: float = MIN_COVERAGE
    no_self: bool = False

    def __post_init__(self) -> None:
        checks = {
            "qvalue": (self.qvalue is None or 0 < self.qvalue <= 1, "above 0 and at most 1"),
            "evalue": (self.evalue is None or self.evalue > 0, "above 0"),
            "effort": (self.effort in get_args(Effort), "from quick, normal and full"),
            "iterations": (1 <= self.iterations <= 10, "from 1 to 10"),
            "max_hits": (self.max_hits is None or self.max_hits >= 1, "of 1 or more"),
            "min_coverage": (0 <= self.min_coverage <= 1, "from 0 to 1, as a share of the query"),
        }
        for name, (valid, wanted) in checks.items():
            if not valid:
                raise InputError(
                    f"{name.replace('_', '-')} is {getattr(self, name)}; choose a value {wanted}"
                )

    @property
    def limit(self) -> float:
        """The largest q-value that can be reported. A q-value never exceeds its E-value."""
        return self.qvalue or min(self.evalue or QVALUE, 1.0)
