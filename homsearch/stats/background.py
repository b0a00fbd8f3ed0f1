"""What a query scores with unrelated proteins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homsearch.align import Scoring
from homsearch.align.regions import Boxes
from homsearch.align.sweep import forward_many
from homsearch.models.codebook import compress, expand, learn_codebook
from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.models.windows import products, window_spans

PANEL_ALIGNED = 32
PANEL_RANKS = slice(2, 8)  # The best two may be the query's own relatives.
GRID = 96  # Stretches are widened to multiples of this, so that few need measuring.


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
    """How high a query's stretches score with the panel. Some folds resemble many others."""

    def __init__(self, query: Embedding, scoring: Scoring, panel: Panel) -> None:
        self.query = query
        self.scoring = scoring
        self.panel = panel
        self._levels: dict[tuple[int, int], float] = {}

    def levels(self, boxes: Boxes) -> np.ndarray:
        """Of the stretch around each region, so that a domain pays for no other's look-alikes."""
        starts = boxes[:, 1] // GRID * GRID
        ends = np.minimum(len(self.query.residues), (boxes[:, 3] // GRID + 1) * GRID)
        stretches = list(zip(starts.tolist(), ends.tolist(), strict=True))
        for stretch in set(stretches) - self._levels.keys():
            self._levels[stretch] = self._measure(*stretch)
        return np.array([self._levels[stretch] for stretch in stretches])

    def _measure(self, start: int, end: int) -> float:
        query, panel = self.query, self.panel
        starts, ends = window_spans(len(query.residues)).T
        overlaps = (ends.clip(max=end) - starts.clip(start)) / (ends.clip(end) - starts.clip(max=start))
        window = query.windows[[overlaps.argmax()]]
        near = np.argsort(-products(window, panel.windows)[0], kind="stable")[:PANEL_ALIGNED]
        profile = self.scoring.profile(query.residues[start:end])
        scores = forward_many(
            profile, panel.residues.view(np.int32), panel.offsets[near], panel.offsets[near + 1]
        )
        return float(np.sort(scores)[::-1][PANEL_RANKS].mean())
