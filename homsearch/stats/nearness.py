"""The statistic of models that rank by distance: how much nearer a target is than unrelated ones."""

from collections import Counter

import numpy as np

from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.models.windows import distances
from homsearch.stats.background import PANEL_RANKS

FLOOR = 0.05  # Added to both distances, so that near-identical vectors do not give infinity.
RANDOM_L1 = 0.5**0.5  # The distance between unrelated ProtEmbed vectors.
USUAL_LETTERS = 10  # Three regions in four use more. Chosen on the training sets.


def variety(sequence: str) -> float:
    """Below 1 for a region of few letters. Such regions, like RGG boxes, look alike without being related."""
    shares = np.array(list(Counter(sequence).values())) / len(sequence)
    return min(1.0, float(np.exp(-shares @ np.log(shares))) / USUAL_LETTERS)


class Nearness:
    def __init__(self, query: Embedding, model: Model) -> None:
        self.windows = query.windows
        self.metric = model.kind.metric
        self.level = RANDOM_L1
        if (panel := model.weights.get("null.windows")) is not None:
            self.level = np.sort(self.distances(panel))[PANEL_RANKS].mean()

    def distances(self, windows: np.ndarray) -> np.ndarray:
        return distances(self.windows, windows, self.metric).min(0, initial=2)

    def statistics(self, apart: np.ndarray) -> np.ndarray:
        return (self.level + FLOOR) / (apart + FLOOR)

    def against(self, windows: np.ndarray) -> np.ndarray:
        return self.statistics(self.distances(windows))
