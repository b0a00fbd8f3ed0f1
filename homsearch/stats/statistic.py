"""A pair's score, measured against what the same query scores with strangers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homsearch.align import Scoring
from homsearch.align.sweep import Profile, forward_many
from homsearch.models.codebook import compress, expand, learn_codebook
from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.models.windows import products, window_spans

FLOOR = 10.0  # Added to each background, so that a quiet one cannot inflate a weak score.
PANEL_ALIGNED = 32
PANEL_RANKS = slice(2, 8)  # The best two may be the query's own relatives.
SEVERAL_DOMAINS, USUAL_LEVEL = 400, 10.0  # A longer query's level may drop this far for one stretch.
STEP = 16
Values = np.ndarray | float


@dataclass(frozen=True)
class Panel:
    """Proteins from different folds, as vectors. It ships with a model."""

    residues: np.ndarray
    offsets: np.ndarray
    windows: np.ndarray

    @classmethod
    def of(cls, embeddings: Sequence[Embedding]) -> Panel:
        residues = [embedding.residues for embedding in embeddings]
        windows = np.stack([embedding.windows[0] for embedding in embeddings])
        return cls(np.concatenate(residues), np.cumsum([0, *map(len, residues)]), windows)

    @classmethod
    def stored_in(cls, model: Model) -> Panel:
        part = model.part("null")
        residues = part["residues"] if "residues" in part else expand(part["codes"], part["codebook"])
        return cls(residues, part["offsets"], part["windows"])

    def to_store(self) -> dict[str, np.ndarray]:
        """A model's `null.` arrays. Whole, the residues' vectors would outweigh a head."""
        book = learn_codebook(self.residues)
        arrays = {"codes": compress(self.residues, book), "codebook": book}
        return {
            f"null.{k}": v for k, v in (arrays | {"offsets": self.offsets, "windows": self.windows}).items()
        }


class Background:
    """One query's two yardsticks: the panel, and its own vectors in reverse order."""

    def __init__(self, query: Embedding, scoring: Scoring, panel: Panel) -> None:
        self.query, self.scoring, self.panel, self.length = query, scoring, panel, len(query.residues)
        self.ahead, self.reverse = scoring.profile(query.residues), scoring.profile(query.residues[::-1])
        self.level = self._level(self.ahead, query.windows)
        self.lowest = min(self.level, USUAL_LEVEL) if self.length > SEVERAL_DOMAINS else self.level
        self._local: dict[tuple[int, int], float] = {}

    def _level(self, profile: Profile, windows: np.ndarray) -> float:
        panel = self.panel
        near = np.argsort(-products(windows, panel.windows).max(0), kind="stable")[:PANEL_ALIGNED]
        scores = forward_many(
            profile, panel.residues.view(np.int32), panel.offsets[near], panel.offsets[near + 1]
        )
        return max(float(np.sort(scores)[::-1][PANEL_RANKS].mean()), 0)

    def level_of(self, start: int, end: int) -> float:
        """The panel's level for one stretch. A long query's other domains have their own look-alikes."""
        start, end = max(0, start - STEP) // STEP * STEP, min(self.length, (end // STEP + 2) * STEP)
        if (start, end) not in self._local:
            starts, ends = window_spans(self.length).T
            fit = (ends.clip(max=end) - starts.clip(start)) / (ends.clip(end) - starts.clip(max=start))
            level = self._level(
                self.scoring.profile(self.query.residues[start:end]), self.query.windows[[fit.argmax()]]
            )
            self._local[start, end] = min(max(level, self.lowest), self.level)
        return self._local[start, end]

    def statistics(self, scores: Values, reversed_scores: Values, levels: Values | None = None) -> np.ndarray:
        """Each score over the geometric mean of both yardsticks. Reversed scores of 0 bound it above."""
        panel = FLOOR + (self.level if levels is None else levels)
        return scores / np.sqrt(panel * (FLOOR + np.maximum(reversed_scores, 0)))
