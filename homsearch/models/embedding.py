"""Turning proteins into vectors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Embedding:
    """A protein as a model sees it."""

    residues: NDArray[np.int8]  # (length, 32), to align on
    windows: NDArray[np.int8]  # One row for each row of `window_spans`; the first is the whole protein.
    # From a profile head: (length, 20) logits of the amino acids in homologs. An index does not keep them.
    logits: NDArray[np.float32] | None = None

    @classmethod
    def pooled_only(cls, length: int, windows: NDArray[np.int8]) -> Embedding:
        """For a model that ranks by distance: residues have vectors of no width."""
        return cls(np.empty((length, 0), np.int8), windows)


def spread(length: int, size: int, overlap: int) -> list[slice]:
    """The fewest evenly placed slices of `size` that cover `length` and share `overlap` or more."""
    if length <= size:
        return [slice(0, length)]
    steps = -(-(length - size) // (size - overlap))
    starts = [k * (length - size) // steps for k in range(steps + 1)]
    return [slice(start, start + size) for start in starts]
