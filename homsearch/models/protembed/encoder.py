"""Embedding a protein by its hits among a ProtEmbed model's references."""

import zlib
from collections.abc import Sequence

import numpy as np

from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.models.protembed.cache import BATCH_RESIDUES
from homsearch.models.protembed.domains import Domains, cut, sparse, weigh
from homsearch.models.protembed.hhsearch import HhSearch
from homsearch.models.protembed.psiblast import PsiBlast
from homsearch.models.protembed.search_program import SearchProgram
from homsearch.models.windows import round_l1

PROGRAMS: dict[str, type[SearchProgram]] = {"psiblast": PsiBlast, "hhsearch": HhSearch}


class LinearEncoder:
    """A protein gets a window for each of its domains that has a hit, so none if the search finds nothing."""

    batch_tokens = BATCH_RESIDUES

    def __init__(self, model: Model) -> None:
        part = model.part("protembed")
        self.sigma = model.settings["sigma"]
        self.domains = Domains(part["bounds"], part["offsets"])
        self.weights = part["w"]
        self.points = part["points"]
        references = [
            letters.tobytes().decode() for letters in np.split(part["letters"], part["offsets"][1:-1])
        ]
        self.numbers = {sequence: number for number, sequence in enumerate(references)}
        self.program = PROGRAMS[model.settings["program"]](references, part)

    def _place(self, sequence: str, links: np.ndarray) -> np.ndarray:
        rows = [row for row in self.domains.evalues(cut(len(sequence), links), links) if row]
        # A reference's hit to itself draws it to a column of its own. A new protein gets such a column as
        # training would start it, or its faintest chance hit would place it on top of that target.
        own = np.random.default_rng(zlib.crc32(sequence.encode())).standard_normal(self.weights.shape[1])
        return round_l1(weigh(sparse(rows, len(self.domains)), self.sigma) @ self.weights + own)

    def encode_batch(self, sequences: Sequence[str]) -> list[Embedding]:
        new = [sequence for sequence in sequences if sequence not in self.numbers]
        found = dict(zip(new, self.program.search(new), strict=True)) if new else {}
        embeddings = []
        for sequence in sequences:
            if sequence in found:
                windows = self._place(sequence, found[sequence])
            else:
                number = np.array(self.numbers[sequence])
                windows = self.points[self.domains.at(number) : self.domains.at(number + 1, -1) + 1]
            embeddings.append(Embedding.pooled_only(len(sequence), windows))
        return embeddings
