"""Local alignment of residue vectors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from homsearch.align.sweep import Profile, stripe

UNIT = 127  # The int8 value of 1.0 in a residue's vector.


@dataclass(frozen=True)
class Scoring:
    """Residues match with `scale * a . b - shift`. Everything is in nats."""

    scale: float
    shift: float
    gap_open: float = 4.0
    gap_extend: float = 0.35

    @cached_property
    def costs(self) -> NDArray[np.float32]:
        """The same numbers as the kernels take them: for integer dot products, in bits."""
        nats = np.array([self.scale / UNIT**2, self.shift, self.gap_open, self.gap_extend])
        return (nats / math.log(2)).astype(np.float32)

    def profile(self, vectors: NDArray[np.int8]) -> Profile:
        """Prepare a query's (length, 32) vectors for the kernels."""
        return stripe(np.ascontiguousarray(vectors), self.costs)
