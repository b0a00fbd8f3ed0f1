"""The null from real proteins that are known to be unrelated. It ships with a model."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from homsearch.align import Scoring
from homsearch.align.sweep import forward_many
from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.runtime.parallel import ordered_map
from homsearch.stats.statistic import Background, Panel
from homsearch.stats.tail import Tail, fit_tail

# The far tail comes from rare pairs of look-alike folds, and a sample holds too few to show how heavy
# it is. So the shape may not be lighter than what a full validation search showed.
SHAPES = (0.5, 0.7)
PANEL_SIZE, PANEL_LENGTH = 640, 250


def stranger_statistics(
    queries: Sequence[Embedding],
    targets: Panel,
    unrelated: np.ndarray,
    scoring: Scoring,
    panel: Panel,
    threads: int,
) -> list[np.ndarray]:
    """For each query, its statistic with every target that its row of `unrelated` marks."""
    words = targets.residues.view(np.int32)

    def measure(number: int) -> np.ndarray:
        background, chosen = Background(queries[number], scoring, panel), np.flatnonzero(unrelated[number])
        starts, ends = targets.offsets[chosen], targets.offsets[chosen + 1]
        scores = forward_many(background.ahead, words, starts, ends)
        reverse, high = np.zeros_like(scores), scores > 0  # It hardly moves the rest.
        reverse[high] = forward_many(background.reverse, words, starts[high], ends[high])
        return background.statistics(scores, reverse)

    return list(ordered_map(measure, range(len(queries)), threads))


def fit_stranger_tail(
    statistics: Sequence[np.ndarray], query_lengths: Sequence[int], shapes: tuple[float, float] = SHAPES
) -> Tail:
    lengths = np.repeat(query_lengths, [len(row) for row in statistics])
    return fit_tail(np.concatenate(statistics), lengths, tail_size=1000, shapes=shapes)


def calibrate(
    model: Model,
    panel: Sequence[Embedding],
    queries: Sequence[Embedding],
    targets: Panel,
    unrelated: np.ndarray,
    threads: int,
    shapes: tuple[float, float] = SHAPES,
) -> None:
    """Give a language model its panel and its null. The queries are of folds that it never trained on."""
    model.weights = {key: value for key, value in model.weights.items() if not key.startswith("null.")}
    model.weights |= Panel.of([replace(e, residues=e.residues[: 2 * PANEL_LENGTH]) for e in panel]).to_store()
    statistics = stranger_statistics(
        queries, targets, unrelated, model.scoring, Panel.stored_in(model), threads
    )
    model.null = asdict(fit_stranger_tail(statistics, [len(query.residues) for query in queries], shapes))
