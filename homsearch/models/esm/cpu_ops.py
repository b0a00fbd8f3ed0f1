"""`network.Operations` in NumPy and numba, for inference on a CPU."""

from collections.abc import Sequence

import numpy as np

from homsearch.align.sweep import Floats
from homsearch.models.esm.cpu_attention import attend as attend
from homsearch.models.esm.cpu_attention import pack as pack
from homsearch.models.esm.cpu_linear import linear as linear
from homsearch.models.esm.cpu_linear import matrix_of as matrix_of
from homsearch.models.esm.cpu_linear import normalise as normalise
from homsearch.models.esm.network import LETTERS

BATCH_TOKENS = 512  # Few enough to stay in the cache.


def into_ball(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(1 + np.square(x).sum(1, keepdims=True))


def places(numbers: np.ndarray, like: Floats) -> np.ndarray:
    return numbers


def take(x: Floats, places: np.ndarray) -> Floats:
    return x[places]


def spread(x: Floats, places: np.ndarray, count: int) -> Floats:
    out = np.zeros((count, x.shape[1]), np.float32)
    out[places] = x
    return out


def one_hot(tokens: np.ndarray, value: float, like: Floats) -> Floats:
    return (np.eye(LETTERS, dtype=np.float32) * np.float32(value))[tokens]


def side_by_side(parts: Sequence[Floats]) -> Floats:
    return np.concatenate(parts, 1)
