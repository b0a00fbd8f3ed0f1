"""A family as one target: the letters of its consensus, and the average of a few members' vectors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, tee
from typing import Protocol

import numpy as np

from homsearch.align.blosum import substitutions
from homsearch.align.profiles import LETTERS, STANDARD, codes
from homsearch.io.families import AlignedFamily
from homsearch.io.records import Protein
from homsearch.models.averaging import average, spread_out
from homsearch.models.embedding import Embedding

GAP = LETTERS
MEMBERS = 5  # Embedded for each family, beside its consensus.
REDUNDANT = 0.8  # A row adds nothing once one that is embedded is so identical to it.
Sequences = tuple[str, ...]  # What a target's vectors are made from: its sequence, then any members.
Members = list[tuple[str, np.ndarray]]  # Sequences, each with its path of (target, member) positions.


class StreamEncoder(Protocol):
    def encode(self, sequences: Iterable[str], threads: int) -> Iterator[Embedding]: ...


@dataclass(frozen=True)
class Family(Protein):
    """`sequence` is the consensus, and `members` are A3M rows under it."""

    members: tuple[str, ...] = ()


def sequences_of(target: Protein) -> Sequences:
    return (target.sequence, *target.members) if isinstance(target, Family) else (target.sequence,)


def _counts(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of each letter, and of GAP, in each column."""
    cells = rows + (LETTERS + 1) * np.arange(rows.shape[1])
    counts = np.bincount(cells.ravel(), weights.repeat(rows.shape[1]), (LETTERS + 1) * rows.shape[1])
    return counts.reshape(-1, LETTERS + 1)


def _weights(rows: np.ndarray) -> np.ndarray:
    """Rows count less the more of their like there are (Henikoff and Henikoff 1994)."""
    counts = _counts(rows, np.ones(len(rows)))
    kinds = np.count_nonzero(counts[:, :GAP], axis=1, keepdims=True)
    # Columns that few rows fill would give all the weight to rows with long insertions.
    filled = 1 - counts[:, GAP:] / len(rows)
    shares = filled / np.maximum(1, kinds * counts)
    shares[:, GAP] = 0
    return shares[np.arange(rows.shape[1]), rows].sum(1) / np.maximum(1e-9, (rows != GAP) @ filled[:, 0])


def _match_columns(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The columns that half of the family fills. As in HMMER, a fragment's missing ends are not gaps."""
    filled = rows != GAP
    spanned = np.maximum.accumulate(filled, 1) & np.maximum.accumulate(filled[:, ::-1], 1)[:, ::-1]
    spanned[2 * spanned.sum(1) >= rows.shape[1]] = True
    occupancy = (weights @ filled) / (weights @ spanned + 1e-12)
    return np.flatnonzero(occupancy >= min(0.499, occupancy.max()))


def _consensus(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's commonest amino acid, with some credit for those that resemble it."""
    counts = _counts(rows, weights)[:, STANDARD]
    preference = counts + np.einsum("ia,ab->ib", counts, substitutions()[STANDARD])
    return np.where(counts.any(1), STANDARD[preference.argmax(1)], codes("X"))


def _typical(rows: np.ndarray, weights: np.ndarray, consensus: np.ndarray) -> Iterator[int]:
    """Rows in turn, each the one that best stands for those which no earlier choice resembles."""
    sample = spread_out(len(rows))
    rows = rows[sample]
    sizes = np.maximum(1, (rows != GAP).sum(1))
    identities = np.array([((rows == row) & (row != GAP)).sum(1) for row in rows]) / sizes
    nearest = (rows == consensus).sum(1) / sizes
    while len(open_rows := np.flatnonzero((nearest < REDUNDANT) & (identities.diagonal() > 0))):
        best = open_rows[np.argmax(np.maximum(identities[open_rows], nearest) @ weights[sample])]
        nearest = np.maximum(nearest, identities[best])
        yield int(sample[best])


def _a3m_row(sequence: str, numbers: np.ndarray) -> str:
    """`numbers` has the sequence's residue at each position of the consensus, or -1."""
    row, written = [], 0
    for number in numbers.tolist():
        row.append("-" if number < 0 else sequence[written:number].lower() + sequence[number])
        written = max(written, number + 1)
    return "".join(row) + sequence[written:].lower()


def _path(row: str) -> np.ndarray:
    """The (consensus, member) positions that an A3M row matches."""
    letters = np.frombuffer(row.encode(), np.uint8)
    in_consensus = letters < ord("a")
    in_member = letters != ord("-")
    return np.stack([in_consensus.cumsum(), in_member.cumsum()], 1)[in_consensus & in_member] - 1


def condensed(family: AlignedFamily) -> Family:
    """All that an index needs of an alignment."""
    rows = np.array(
        [
            np.append(codes(sequence), np.uint8(GAP)).take(numbers.clip(max=len(sequence)))
            for sequence, numbers in zip(family.sequences, family.columns, strict=True)
        ]
    )
    weights = _weights(rows)
    matched = _match_columns(rows, weights)
    rows = rows[:, matched]
    consensus = _consensus(rows, weights)
    members = [
        _a3m_row(family.sequences[k], family.columns[k, matched])
        for k in islice(_typical(rows, weights, consensus), MEMBERS)
    ]
    return Family(family.name, (consensus + ord("A")).tobytes().decode(), family.description, tuple(members))


def embed_averaged(
    encoder: StreamEncoder, families: Iterable[tuple[str, Members]], threads: int
) -> Iterator[Embedding]:
    """Each sequence's embedding, averaged with those of its members."""
    families, ahead = tee(families)
    sequences = (one for own, members in ahead for one in (own, *(member for member, _ in members)))
    embeddings = encoder.encode(sequences, threads)
    for _, members in families:
        own, *others = islice(embeddings, 1 + len(members))
        yield average(own, zip(others, (path for _, path in members), strict=True))
    next(embeddings, None)  # Lets the encoder wind up.


def embed_targets(encoder: StreamEncoder, targets: Iterable[Sequences], threads: int) -> Iterator[Embedding]:
    """One embedding for each target, in order."""
    families = ((own, [(row.replace("-", "").upper(), _path(row)) for row in rows]) for own, *rows in targets)
    return embed_averaged(encoder, families, threads)
