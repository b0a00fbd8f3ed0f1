"""Learning from unlabelled proteins: one sequence should give what a teacher makes of its whole family."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from homsearch.align import UNIT
from homsearch.align.profiles import codes
from homsearch.align.sweep import WIDTH
from homsearch.index.reader import Index
from homsearch.models.esm.network import MAX_PIECE, tokenise
from homsearch.models.esm.pieces import PIECE
from homsearch.models.windows import window_spans
from homsearch.runtime.files import replacing
from homsearch.runtime.parallel import Progress, ordered_map
from homsearch.training.batches import Batch
from homsearch.training.examples import Examples
from homsearch.training.features import Crop
from homsearch.training.objective import Encoded
from homsearch.training.relatives import RELATED, Residues, candidates, consensus

RESIDUE_WEIGHT, WINDOW_WEIGHT = 60, 15  # Beside the losses on labelled sets.
WHOLE = 0.5  # The share of proteins that the student reads uncut.
FLANK = 100
BLOCK = 128  # Proteins that a thread aligns with their relatives at a time.
COLUMNS = WIDTH + 20  # Bytes for each residue: its family's vector, then its family's letter frequencies.


@dataclass
class Lesson(Batch):
    """Crops of unlabelled proteins, and what the student should make of them."""

    pooled: Tensor
    vectors: Tensor
    frequencies: Tensor

    def losses(self, student: Encoded) -> dict[str, Tensor]:
        return {
            "teacher residues": RESIDUE_WEIGHT * (student.vectors - self.vectors).square().sum(1).mean(),
            "teacher windows": WINDOW_WEIGHT * (1 - F.cosine_similarity(student.pooled, self.pooled)).mean(),
        }


class Lessons:
    """Draws stretches of the proteins that a teacher embedded.

    The teacher saw each protein whole, so the student also learns that a domain's ends and neighbours
    do not matter.
    """

    def __init__(self, taught: Index, examples: Examples, size: int, device: torch.device) -> None:
        """Gives the proteins slots of their own in `examples`."""
        self.taught = taught
        self.size = size
        self.device = device
        self.first = len(examples.tokens)
        self.sequences: list[str] = []
        self.windows: list[np.ndarray] = []
        self.vectors: list[np.ndarray] = []
        for number in range(len(taught.database)):
            protein, embedding = taught.database.read(number)
            self.sequences.append(protein.sequence[:MAX_PIECE])
            self.windows.append(embedding.windows)
            self.vectors.append(embedding.residues[:MAX_PIECE])
            examples.runs.append(range(self.first + number, self.first + number + 1))
            examples.tokens.append(tokenise(self.sequences[-1]))
        self.tokens = examples.tokens[self.first :]
        self.bounds = np.cumsum([0, *map(len, self.sequences)])

    def gather_families(self, folder: Path, threads: int, progress: Progress) -> None:
        """Align each protein with its relatives. The result stays in `folder`, for a run that resumes."""
        digest = hashlib.sha256(" ".join([self.taught.model.checksum, *self.sequences]).encode())
        path = folder / f"families-{digest.hexdigest()[:16]}.int8"
        if not path.exists():
            residues = Residues(np.concatenate(self.vectors), codes("".join(self.sequences)), self.bounds)
            others = candidates(np.stack([windows[0] for windows in self.windows]), self.device)
            scoring = self.taught.model.scoring

            def block(first: int) -> np.ndarray:
                vectors, frequencies = consensus(
                    residues, first, others[first : first + BLOCK], scoring, RELATED
                )
                return np.hstack([vectors, np.rint(frequencies * UNIT).astype(np.int8)])

            with replacing(path) as temporary, temporary.open("wb") as file:
                for rows in ordered_map(block, range(0, len(others), BLOCK), threads):
                    file.write(rows)
                    progress(file.tell() // COLUMNS, int(self.bounds[-1]))
        self.families = np.asarray(np.memmap(path, np.int8, "r")).reshape(-1, COLUMNS)

    def draw(self, rng: np.random.Generator) -> Lesson:
        crops, spans, families, pooled = [], [], [], []
        row = 0
        count = len(self.sequences)
        for number in rng.choice(count, min(self.size, count), replace=False).tolist():
            length = len(self.sequences[number])
            own = window_spans(int(self.taught.database.lengths[number]))
            start, end = 0, length
            if len(own) > 1 and (length > PIECE or rng.random() > WHOLE):
                fitting = own[1:][own[1:, 1] <= length]
                a, b = fitting[rng.integers(len(fitting))].tolist()
                start = max(0, a - int(rng.integers(FLANK)))
                end = min(length, b + int(rng.integers(FLANK)))
            inside = (own[:, 0] >= start) & (own[:, 1] <= end)
            crops.append(Crop(self.first + number, start, end))
            spans.append(own[inside] + row - start)
            families.append(self.families[self.bounds[number] + start : self.bounds[number] + end])
            pooled.append(self.windows[number][inside])
            row += end - start
        wanted = torch.from_numpy(np.concatenate(families)).to(self.device) / UNIT
        return Lesson(
            crops=crops,
            tokens=[self.tokens[slot - self.first][a:b] for slot, a, b in crops],
            windows=np.concatenate(spans),
            pooled=torch.from_numpy(np.concatenate(pooled)).to(self.device).float(),
            vectors=wanted[:, :WIDTH],
            frequencies=wanted[:, WIDTH:],
        )
