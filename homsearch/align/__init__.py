"""Local alignment of residue vectors."""

import math
from dataclasses import dataclass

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

    def profile(self, vectors: NDArray[np.int8]) -> Profile:
        """Prepare a query's (length, 32) vectors for the kernels."""
        costs = np.array([self.scale / UNIT**2, self.shift, self.gap_open, self.gap_extend]) / math.log(2)
        return stripe(np.ascontiguousarray(vectors), costs.astype(np.float32))
