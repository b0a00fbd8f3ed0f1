"""A query as one round searches with it: a profile of letters, and vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from homsearch.align import Scoring
from homsearch.align.blosum import LAMBDA, UNGAPPED_LAMBDA, blosum62, substitutions
from homsearch.align.profiles import BEST_COSTS, STANDARD, Scores, codes, log_odds, with_letters
from homsearch.align.sweep import Profile, stripe_letters
from homsearch.engine.family import Rows, family_profile
from homsearch.io.sequences import Protein
from homsearch.models.averaging import average
from homsearch.models.embedding import Embedding
from homsearch.stats.background import Background, Panel

OWN_LETTER = 0.25  # The weight of BLOSUM62 beside a predicted profile, which knows only distant homologs.
IN_REGISTER = 0.5  # The same beside vectors, where neighbouring residues look alike.


class Homolog(NamedTuple):
    """A member of a set or an alignment that is given as one query."""

    protein: Protein
    path: np.ndarray | None  # The (query, homolog) positions that the alignment matches.
    embedding: Embedding | None  # Only some members are embedded.


@dataclass(frozen=True)
class Query:
    protein: Protein
    embedding: Embedding
    homologs: Sequence[Homolog] = ()

    def without_profile(self) -> Query:
        """Its profile then starts from BLOSUM62, as that of a protein from an index does."""
        return replace(self, embedding=replace(self.embedding, logits=None))


class Probe:
    """`rows` are the letters of the homologs so far, and `members` the vectors of some, with their paths."""

    def __init__(
        self,
        query: Query,
        scoring: Scoring,
        panel: Panel,
        rows: Rows | None = None,
        members: Iterable[tuple[Embedding, np.ndarray]] = (),
    ) -> None:
        self.query = query
        self.scoring = scoring
        self.panel = panel
        self.rows = rows
        self.members = members
        self.letters = codes(query.protein.sequence)
        self.predicted = query.embedding.logits is not None

    def __len__(self) -> int:
        return len(self.letters)

    @cached_property
    def profile(self) -> Scores:
        prior = substitutions()[self.letters]
        if (logits := self.query.embedding.logits) is not None:
            own = UNGAPPED_LAMBDA * blosum62()[self.letters][:, STANDARD]
            prior = np.exp(logits - logits.max(1, keepdims=True) + OWN_LETTER * own)
            prior /= prior.sum(1, keepdims=True)
        return log_odds(prior if self.rows is None else family_profile(prior, self.letters, self.rows))

    @cached_property
    def embedding(self) -> Embedding:
        return average(self.query.embedding, self.members)

    @cached_property
    def background(self) -> Background:
        return Background(self.embedding, self.scoring, self.panel)

    @cached_property
    def by_letters(self) -> Profile:
        """Finds regions in targets that have no vectors."""
        return stripe_letters(self.profile, BEST_COSTS)

    @cached_property
    def ahead(self) -> Profile:
        return self.scoring.profile(self.embedding.residues)

    @cached_property
    def reverse(self) -> Profile:
        return self.scoring.profile(self.embedding.residues[::-1])

    @cached_property
    def by_vectors(self) -> Profile:
        """Finds regions in targets that have vectors."""
        return with_letters(self.ahead, IN_REGISTER * LAMBDA * blosum62()[self.letters])
