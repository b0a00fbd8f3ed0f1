"""Learning a larger model's vectors on unlabelled proteins."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from homsearch.align import UNIT
from homsearch.index.database import Database
from homsearch.models.esm.encoder import PIECE
from homsearch.models.esm.trunk import MAX_PIECE, tokenise
from homsearch.models.windows import window_spans
from homsearch.training.batches import Batch
from homsearch.training.examples import Examples
from homsearch.training.features import Crop
from homsearch.training.objective import Objective

RESIDUE_WEIGHT, WINDOW_WEIGHT = 60, 15  # Beside the losses on labelled sets.
WHOLE, FLANK = 0.5, 100


class Lessons:
    """Draws stretches of the proteins that a teacher embedded.

    The teacher saw each protein whole, so the student also learns that a domain's ends and neighbours
    do not matter.
    """

    def __init__(self, taught: Database, examples: Examples, size: int) -> None:
        """Gives the proteins slots of their own in `examples`."""
        self.taught, self.tokens, self.first, self.size = taught, examples.tokens, len(examples.tokens), size
        for number in range(len(taught)):
            examples.runs.append(range(self.first + number, self.first + number + 1))
            examples.tokens.append(tokenise(taught.read(number)[0].sequence[:MAX_PIECE]))

    def losses(self, student: Objective, rng: np.random.Generator) -> dict[str, Tensor]:
        crops, spans, residues, windows, row = [], [], [], [], 0
        for number in rng.choice(len(self.taught), min(self.size, len(self.taught)), replace=False).tolist():
            vectors, length = self.taught.read(number)[1], len(self.tokens[self.first + number])
            own, start, end = window_spans(len(vectors.residues)), 0, length
            if len(own) > 1 and (length > PIECE or rng.random() > WHOLE):
                fitting = own[1:][own[1:, 1] <= length]
                a, b = fitting[rng.choice(len(fitting))].tolist()
                start, end = max(0, a - int(rng.integers(FLANK))), min(length, b + int(rng.integers(FLANK)))
            inside = (own[:, 0] >= start) & (own[:, 1] <= end)
            crops.append(Crop(self.first + number, start, end))
            spans.append(own[inside] + row - start)
            residues.append(vectors.residues[start:end])
            windows.append(vectors.windows[inside])
            row += end - start
        batch = Batch(crops, [self.tokens[slot][a:b] for slot, a, b in crops], np.concatenate(spans))
        pooled, learned, _ = student.encode(batch)
        exact, means = (
            torch.from_numpy(np.concatenate(p)).to(pooled.device).float() for p in (residues, windows)
        )
        return {
            "teacher residues": RESIDUE_WEIGHT * (learned - exact / UNIT).square().sum(1).mean(),
            "teacher windows": WINDOW_WEIGHT * (1 - F.cosine_similarity(pooled, means)).mean(),
        }
