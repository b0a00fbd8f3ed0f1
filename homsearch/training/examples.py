"""Putting labelled domains into the company that they keep in whole proteins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from Bio.Align import substitution_matrices

from homsearch.io.labels import Label
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.io.sets import Member
from homsearch.models.esm.network import MAX_PIECE, tokenise

BACKGROUND = -1  # The source of examples that are related to no labelled one.
LONGEST = 500
IN_CONTEXT = 0.55  # The share of bare domains that get flanks and neighbours.
SCRAMBLED = 0.02


@dataclass
class Examples:
    """`members[k]` is the stretch `slots[k]`; the slots of one `run` are embedded as one protein."""

    members: list[Member] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)
    tokens: list[np.ndarray] = field(default_factory=list)
    runs: list[range] = field(default_factory=list)

    def add_run(self, run: Sequence[Sequence[Member]]) -> None:
        """Each entry of `run` holds the members that share one sequence."""
        self.runs.append(range(len(self.tokens), len(self.tokens) + len(run)))
        for twins in run:
            self.members += twins
            self.slots += [len(self.tokens)] * len(twins)
            self.tokens.append(tokenise(twins[0].sequence))


def _stretch(background: Sequence[str], longest: int, rng: np.random.Generator, *, tail: bool) -> str:
    """Up to `longest` residues from either end of a background sequence."""
    sequence = background[int(rng.integers(len(background)))]
    size = min(len(sequence), int(rng.integers(longest + 1)))
    return sequence[len(sequence) - size :] if tail else sequence[:size]


def _diverge(sequence: str, odds: np.ndarray, rng: np.random.Generator) -> str:
    """A made-up homolog: BLOSUM-like substitutions at a quarter to a half of the sites, and deletions."""
    rate, out, skip = rng.uniform(0.25, 0.55), list[str](), 0
    local = np.array([sequence.count(letter) + 1 for letter in AMINO_ACIDS]) * odds
    limits = (local / local.sum(1, keepdims=True)).cumsum(1)
    for letter, (gap, change, pick) in zip(sequence, rng.random((len(sequence), 3)), strict=True):
        skip = int(1 + 8 * pick) if gap < 0.015 and out else max(skip - 1, 0)
        if not skip:
            new = min(int(limits[AMINO_ACIDS.find(letter)].searchsorted(pick)), 19)
            out.append(AMINO_ACIDS[new] if change < rate else letter)
    return "".join(out)


def _unrelated(name: str, sequence: str) -> Member:
    return Member(name, sequence, 0, len(sequence), Label(name, name, name), BACKGROUND)


def make_examples(members: Sequence[Member], background: Sequence[str], rng: np.random.Generator) -> Examples:
    """Add flanks, neighbours and negatives.

    Each background sequence (disordered, coiled-coil, membrane or linker stretches) also forms a set
    with a diverged copy of itself. So such regions learn to match on their residues, not their kind.
    """
    examples, twins = Examples(), defaultdict(list)
    for member in members:
        twins[member.sequence, member.start, member.end].append(member)
    run: list[list[Member]] = []
    groups = list(twins.values())
    for group in (groups[k] for k in rng.permutation(len(groups))):
        whole, start, end = group[0].sequence, group[0].start, group[0].end
        bare = end - start == len(whole)
        placed = bare and len(whole) <= LONGEST and rng.random() < IN_CONTEXT
        left = right = ""
        if placed and background:
            left, right = (
                _stretch(background, (8, 20, 70)[rng.integers(3)], rng, tail=t) for t in (False, True)
            )
        cut = max(0, min(start, end - MAX_PIECE))
        sequence = left + whole[cut : cut + MAX_PIECE] + right
        span = start - cut + len(left), min(end - cut, MAX_PIECE) + len(left)
        group = [Member(m.id, sequence, *span, m.label, m.source) for m in group]
        if not placed:
            examples.add_run([group])
            continue
        if run and (sum(len(g[0].sequence) for g in run) + len(sequence) > 750 or rng.random() < 0.25):
            examples.add_run(run)
            run = []
        run.append(group)
    if run:
        examples.add_run(run)

    blosum = substitution_matrices.load("BLOSUM62")
    odds = np.array([[(a != b) * 2 ** (blosum[a, b] / 2) for b in AMINO_ACIDS] for a in AMINO_ACIDS])
    for number, sequence in enumerate(background):
        for version in (sequence[:LONGEST], _diverge(sequence[:LONGEST], odds, rng)):
            examples.add_run([[_unrelated(f"background {number}", version)]])
    for number in rng.choice(len(members), int(SCRAMBLED * len(members)), replace=False):
        letters = np.array(list(members[number].sequence[:300]))
        order = np.arange(len(letters))
        order = order[::-1] if number % 2 else np.argsort(order + rng.normal(0, 12, len(order)))
        examples.add_run([[_unrelated(f"scrambled {number}", "".join(letters[order]))]])
    return examples
