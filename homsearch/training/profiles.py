"""The profile head's losses: predict the letters that homologs have, and match no look-alike."""

from collections.abc import Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from homsearch.align import UNIT, Scoring
from homsearch.align.blosum import UNGAPPED_LAMBDA, blosum62
from homsearch.align.profiles import LETTERS, STANDARD, STEP, Scores, costs, log_odds
from homsearch.align.scan import scan, scan_table
from homsearch.align.sweep import stripe_letters
from homsearch.align.traceback import letter_path
from homsearch.engine.candidates import SCAN_EXTEND, SCAN_OPEN, SCAN_STEP
from homsearch.engine.probe import OWN_LETTER
from homsearch.models.esm.network import tokenise
from homsearch.runtime.parallel import ordered_map
from homsearch.training.batches import PER_SET, Batch, LabelledBatch, Sampler
from homsearch.training.objective import Encoded
from homsearch.training.relatives import Residues, consensus

LETTER_WEIGHT, LOOK_ALIKE_WEIGHT, RANK_WEIGHT = 20, 0.25, 6
SEARCHES = 16  # Crops of a batch whose profiles are scanned with.
SCANNED = 1500  # Unrelated sequences that each of them meets.
ALIGNED = 3  # The best of those pass a gradient, and as many homologs.
TOLERATED = 12.0  # An unrelated sequence's score, in nats, from which it is a look-alike.
MARGIN = 3.0  # In nats. A homolog that is many margins behind or ahead passes no gradient.
LONGEST_DECOY, MOST_DECOYS = 400, 50_000
SCAN_COSTS = costs(STEP, SCAN_OPEN * SCAN_STEP, SCAN_EXTEND * SCAN_STEP)
_CODES = np.zeros(256, np.uint8)  # By token.
_CODES[tokenise(ascii_uppercase)] = range(LETTERS)


class Letters:
    """Sequences as the scan reads them."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self.text = np.frombuffer("".join(sequences).encode(), np.uint8)
        self.bounds = np.cumsum([0, *map(len, sequences)])

    def scores(self, profile: Scores, numbers: np.ndarray) -> np.ndarray:
        """In nats, less what the two lengths give by chance."""
        starts, ends = self.bounds[numbers], self.bounds[numbers + 1]
        table = scan_table(np.rint(profile * (STEP / SCAN_STEP)))
        steps = scan(table, SCAN_OPEN, SCAN_EXTEND, self.text, starts, ends)
        return SCAN_STEP * steps - 1.5 * np.log(ends - starts) - np.log(len(profile) / 100)

    def matches(self, profile: Scores, number: int) -> np.ndarray:
        """The best alignment with a sequence, as each match's place in the flattened profile."""
        letters = self.text[self.bounds[number] : self.bounds[number + 1]] - ord("A")
        path = letter_path(stripe_letters(profile, SCAN_COSTS), letters)
        return path[:, 0] * LETTERS + letters[path[:, 1]]


class Search(NamedTuple):
    """One crop's rows in a batch, and the numbers of the sequences to scan."""

    rows: slice
    unrelated: np.ndarray
    homologs: np.ndarray


def letter_loss(logits: Tensor, frequencies: Tensor) -> Tensor:
    return LETTER_WEIGHT * F.cross_entropy(logits, frequencies)


class ProfileObjective:
    """Predicting letters also rewards what all coiled coils, membrane helices or Rossmann-like folds share.

    So some profiles of each batch are scanned with, as in a search, and pay for their best unrelated hits.
    Those are members of other folds, and decoys: reversed proteins, which keep such patterns.
    """

    def __init__(self, sampler: Sampler, unlabelled: Sequence[str], threads: int) -> None:
        self.sampler = sampler
        self.threads = threads
        members = [member.sequence[member.start : member.end] for member in sampler.examples.members]
        proteins = [*members, *unlabelled]
        decoys = [protein[::-1][:LONGEST_DECOY] for protein in proteins[:: 1 + len(proteins) // MOST_DECOYS]]
        self.letters = Letters(members + decoys)
        self.decoys = len(members) + np.arange(len(decoys))
        self.sources = sampler.sources[sampler.sets]

    def labelled(
        self, batch: LabelledBatch, encoded: Encoded, scoring: Scoring, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        sets, folds = self.sampler.sets, self.sampler.folds
        searches = []
        for k in rng.permutation(batch.anchors)[:SEARCHES].tolist():
            own = batch.members[k]
            strangers = np.flatnonzero((self.sources == self.sources[own]) & (folds != folds[own]))
            homologs = np.setdiff1d(np.flatnonzero(sets == sets[own]), own)
            unrelated = np.append(_some(strangers, SCANNED, rng), _some(self.decoys, SCANNED // 3, rng))
            searches.append(Search(batch.rows(k), unrelated, rng.choice(homologs, ALIGNED)))
        unrelated, homologs = self._scores(batch, encoded.logits, searches).split(ALIGNED, 1)
        frequencies = self._frequencies(batch, encoded.vectors, scoring)
        return {
            "letters": 0.3 * letter_loss(encoded.logits[: len(frequencies)], frequencies),
            "look-alikes": _look_alike_loss(unrelated),
            "profile rank": RANK_WEIGHT
            * torch.sigmoid((unrelated[:, None] - homologs[..., None]) / MARGIN).mean(),
        }

    def unlabelled(
        self, batch: Batch, encoded: Encoded, frequencies: Tensor, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        searches = [
            Search(batch.rows(k), _some(self.decoys, SCANNED, rng), np.empty(0, int))
            for k in range(min(SEARCHES, len(batch.crops)))
        ]
        return {
            "family letters": letter_loss(encoded.logits, frequencies),
            "decoys": _look_alike_loss(self._scores(batch, encoded.logits, searches)),
        }

    def _frequencies(self, batch: LabelledBatch, vectors: Tensor, scoring: Scoring) -> Tensor:
        """The letters of each anchor's homologs in the batch, as the model's own vectors align them."""
        tokens, sets = batch.tokens[: batch.anchors], batch.sets[: batch.anchors]
        bounds = np.cumsum([0, *map(len, tokens)])
        rounded = (vectors[: bounds[-1]].detach() * UNIT).round().to("cpu", torch.int8).numpy()
        residues = Residues(rounded, _CODES[np.concatenate(tokens)], bounds)
        homolog = (sets[:, None] == sets) & ~np.eye(len(sets), dtype=bool)
        others = -np.sort(-np.where(homolog, np.arange(len(sets)), -1))[:, : PER_SET - 1]

        def part(span: tuple[int, int]) -> np.ndarray:
            return consensus(residues, span[0], others[slice(*span)], scoring, -np.inf)[1]

        spans = pairwise(np.linspace(0, len(sets), self.threads + 1).astype(int).tolist())
        return torch.from_numpy(np.concatenate(list(ordered_map(part, spans, self.threads)))).to(vectors)

    def _scores(self, batch: Batch, logits: Tensor, searches: Sequence[Search]) -> Tensor:
        """For each search, the scores of its best unrelated hits, then of its homologs.

        A score's gradient is that of the matches along its best alignment.
        """
        letters = _CODES[np.concatenate(batch.tokens)]
        rows = np.concatenate([np.arange(search.rows.start, search.rows.stop) for search in searches])
        own = torch.from_numpy(OWN_LETTER * UNGAPPED_LAMBDA * blosum62()[letters[rows]][:, STANDARD])
        logs = F.log_softmax(logits[rows] + own.to(logits), 1)
        profiles = log_odds(logs.detach().exp().cpu().numpy())
        firsts = np.cumsum([0, *(search.rows.stop - search.rows.start for search in searches)])

        def run(k: int) -> tuple[np.ndarray, list[np.ndarray]]:
            profile, (_, unrelated, homologs) = profiles[firsts[k] : firsts[k + 1]], searches[k]
            numbers = np.append(unrelated, homologs)
            scores = self.letters.scores(profile, numbers)
            kept = np.append(
                np.argsort(scores[: len(unrelated)])[-ALIGNED:], range(len(unrelated), len(numbers))
            )
            kept = kept.astype(int)
            return scores[kept], [
                firsts[k] * LETTERS + self.letters.matches(profile, n) for n in numbers[kept]
            ]

        scores, paths = zip(*ordered_map(run, range(len(searches)), self.threads), strict=True)
        matches = [path for some in paths for path in some]
        by_letter = logs.new_zeros(len(logs), LETTERS)
        by_letter[:, STANDARD.astype(int)] = logs
        places = torch.from_numpy(np.concatenate(matches)).to(logs.device)
        pairs = torch.from_numpy(np.arange(len(matches)).repeat(list(map(len, matches)))).to(logs.device)
        earned = logs.new_zeros(len(matches)).index_add(0, pairs, by_letter.flatten().index_select(0, places))
        return torch.from_numpy(np.stack(scores)).to(logs) + (earned - earned.detach()).view(
            len(searches), -1
        )


def _some(numbers: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(numbers, min(count, len(numbers)), replace=False)


def _look_alike_loss(scores: Tensor) -> Tensor:
    return LOOK_ALIKE_WEIGHT * F.softplus(scores - TOLERATED).mean()
