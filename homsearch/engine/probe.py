"""A query as one round searches with it: a profile of letters, and vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from homsearch.align import Scoring
from homsearch.align.blosum import LAMBDA, UNGAPPED_LAMBDA, blosum62, substitutions
from homsearch.align.profiles import (
    BACKGROUND,
    BEST_COSTS,
    LETTERS,
    STANDARD,
    STEP,
    Scores,
    codes,
    log_odds,
    with_letters,
)
from homsearch.align.sweep import Profile, stripe_letters
from homsearch.engine.family import Columns, Rows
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
        """With no predicted profile, like a protein from an index."""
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

    def __len__(self) -> int:
        return len(self.letters)

    @cached_property
    def columns(self) -> Columns | None:
        return None if self.rows is None else Columns(self.letters, self.rows)

    def _with_family(self, prior: np.ndarray) -> Scores:
        return log_odds(self.columns.profile(prior) if self.columns else prior)

    @cached_property
    def profile(self) -> Scores:
        """From BLOSUM62 and the homologs. It knows nothing of folds, so look-alikes gain little from it."""
        return self._with_family(substitutions()[self.letters])

    @cached_property
    def predicted(self) -> Scores | None:
        """From the model's prediction and the homologs. It reaches further, but so do look-alikes."""
        if (logits := self.query.embedding.logits) is None:
            return None
        own = UNGAPPED_LAMBDA * blosum62()[self.letters][:, STANDARD]
        prior = np.exp(logits - logits.max(1, keepdims=True) + OWN_LETTER * own)
        return self._with_family(prior / prior.sum(1, keepdims=True))

    @property
    def guide(self) -> Scores:
        """The profile that chooses candidates."""
        return self.profile if self.predicted is None else self.predicted

    @cached_property
    def running_odds(self) -> np.ndarray:
        return np.vstack([np.zeros(LETTERS), np.exp(STEP * self.profile).cumsum(0)])

    @cached_property
    def running_information(self) -> np.ndarray:
        """What a homolog's letter earns from `profile` on average, summed over the positions so far."""
        nats = STEP * self.profile[:, STANDARD]
        return np.append(0, (BACKGROUND * np.exp(nats) * nats).sum(1).cumsum())

    @cached_property
    def running_diversity(self) -> np.ndarray:
        return np.append(0, (self.columns.diversity if self.columns else np.zeros(len(self))).cumsum())

    @cached_property
    def embedding(self) -> Embedding:
        return average(self.query.embedding, self.members)

    @cached_property
    def background(self) -> Background:
        return Background(self.embedding, self.scoring, self.panel)

    @cached_property
    def by_letters(self) -> Profile:
        """Finds regions in targets that have no vectors."""
        return stripe_letters(self.guide, BEST_COSTS)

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
