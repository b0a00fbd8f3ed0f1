"""A pair's score, measured against what the same query scores with strangers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homsearch.align import Scoring
from homsearch.align.sweep import forward_many
from homsearch.encoders import Embedding
from homsearch.encoders.codebook import compress, expand, learn_codebook
from homsearch.encoders.model import Model
from homsearch.encoders.windows import products

FLOOR = 10.0  # Added to each background, so that a quiet one cannot inflate a weak score.
PANEL_ALIGNED = 32
PANEL_RANKS = slice(2, 8)  # The best two may be the query's own relatives.


@dataclass(frozen=True)
class Panel:
    """Proteins from different folds, as vectors. It ships with a model."""

    residues: np.ndarray
    offsets: np.ndarray
    windows: np.ndarray

    @classmethod
    def of(cls, embeddings: Sequence[Embedding]) -> "Panel":
        residues = [embedding.residues for embedding in embeddings]
        windows = np.stack([embedding.windows[0] for embedding in embeddings])
        return cls(np.concatenate(residues), np.cumsum([0, *map(len, residues)]), windows)

    @classmethod
    def stored_in(cls, model: Model) -> "Panel":
        part = model.part("null")
        residues = part["residues"] if "residues" in part else expand(part["codes"], part["codebook"])
        return cls(residues, part["offsets"], part["windows"])

    def to_store(self) -> dict[str, np.ndarray]:
        """A model's `null.` arrays. Whole, the residues' vectors would outweigh a head."""
        book = learn_codebook(self.residues)
        arrays = {"codes": compress(self.residues, book), "codebook": book}
        return {f"null.{k}": v for k, v in (arrays | {"offsets": self.offsets, "windows": self.windows}).items()}


class Background:
    """One query's two yardsticks: the panel, and its own vectors in reverse order."""

    def __init__(self, query: Embedding, scoring: Scoring, panel: Panel) -> None:
        self.length = len(query.residues)
        self.ahead, self.reverse = scoring.profile(query.residues), scoring.profile(query.residues[::-1])
        closeness = products(query.windows, panel.windows).max(0)
        near = np.argsort(-closeness, kind="stable")[:PANEL_ALIGNED]
        scores = forward_many(
            self.ahead, panel.residues.view(np.int32), panel.offsets[near], panel.offsets[near + 1]
        )
        self.level = max(float(np.sort(scores)[::-1][PANEL_RANKS].mean()), 0)

    def statistics(self, scores: np.ndarray | float, reversed_scores: np.ndarray | float) -> np.ndarray:
        """Each score over the geometric mean of both yardsticks. Reversed scores of 0 bound it above."""
        return scores / np.sqrt((FLOOR + self.level) * (FLOOR + np.maximum(reversed_scores, 0)))
