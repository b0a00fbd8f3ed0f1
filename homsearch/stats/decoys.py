"""ProtEmbed's null (Melvin et al. 2011): third-order Markov decoys with the database's composition."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from homsearch.align.profiles import BACKGROUND
from homsearch.io.sequences import AMINO_ACIDS, Protein
from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.stats.nearness import Nearness
from homsearch.stats.tail import Tail, fit_tail

LENGTHS, COPIES = (40, 100, 200, 400), 8
# Now and then the language model takes a decoy for a real fold, and it scores high with all that fold's
# members. One such draw would set the whole tail, and with it the index's sensitivity. The null of real
# strangers covers those errors, from far more queries.
TRIMMED = 2
TARGETS, SAMPLED_PROTEINS = 256, 4000
_CODES = np.full(256, -1)
_CODES[list(AMINO_ACIDS.encode())] = range(20)


def markov_chain(sequences: Iterable[str]) -> np.ndarray:
    """The next residue's probabilities after each three, (8000, 20).

    Counts are capped and shrunk towards the usual composition. Otherwise a chain fitted to one family
    would write members of that family, and true hits would look like chance.
    """
    text = _CODES[np.frombuffer(" ".join([*sequences, "    "]).encode(), np.uint8)]
    words = np.lib.stride_tricks.sliding_window_view(text, 4)
    words = words[words.min(1) >= 0]
    counts = np.bincount(words @ [8000, 400, 20, 1], minlength=20**4).reshape(8000, 20)
    single = np.bincount(words[:, 0], minlength=20) + 20_000 * BACKGROUND
    single /= single.sum()
    expected = len(words) * np.einsum("a,b,c,d->abcd", single, single, single, single).reshape(8000, 20)
    weights = np.minimum(counts, 4 * expected + 1) + 100 * single
    return weights / weights.sum(1, keepdims=True)


def draw_decoys(chain: np.ndarray, lengths: Sequence[int], rng: np.random.Generator) -> list[str]:
    limits, state = chain.cumsum(1)[:, :-1], rng.integers(8000, size=len(lengths))
    letters = np.empty((len(lengths), max(lengths)), int)
    for column in letters.T:
        column[:] = (limits[state] < rng.random((len(state), 1))).sum(1)
        state = state % 400 * 20 + column
    return [
        "".join(AMINO_ACIDS[k] for k in row[:length]) for row, length in zip(letters, lengths, strict=True)
    ]


def _measuring(model: Model, sample: Sequence[Embedding]) -> Callable[[Embedding], np.ndarray]:
    windows = np.concatenate([embedding.windows for embedding in sample])
    if "null.windows" in model.weights:
        windows = np.concatenate([windows, model.weights["null.windows"][: max(0, TARGETS - len(windows))]])
    return lambda decoy: Nearness(decoy, model).against(windows)


def fit_decoy_tail(
    read: Callable[[int], tuple[Protein, Embedding]],
    size: int,
    encode: Callable[[list[str]], Iterable[Embedding]],
    model: Model,
) -> Tail:
    """Search decoys against a sample of the database. The same proteins always give the same fit."""
    rng = np.random.default_rng(0)
    sample = [read(number) for number in rng.permutation(size)[:SAMPLED_PROTEINS].tolist()]
    chain = markov_chain(protein.sequence[:1000] for protein, _ in sample)
    measure = _measuring(model, [embedding for _, embedding in sample])
    lengths = np.repeat(LENGTHS, COPIES)
    statistics = list(map(measure, encode(draw_decoys(chain, lengths.tolist(), rng))))
    kept = np.sort(np.argsort([row.max() for row in statistics])[:-TRIMMED])
    values = np.concatenate([statistics[k] for k in kept])
    return fit_tail(values, np.repeat(lengths[kept], len(statistics[0])), tail_size=80, shapes=(1, 2))
