"""Optional structural teaching signals: 3Di states, and residue pairs from structure alignments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from homsearch.io.sequences import AMINO_ACIDS, Source, read_records
from homsearch.io.tables import read_rows
from homsearch.runtime.errors import InputError
from homsearch.training.examples import Examples


def close_pairs(cigar: str) -> np.ndarray:
    """0-based positions of the `P` columns. `M` is aligned but far; `D` consumes a, `I` consumes b."""
    columns = np.array(list("".join(op * int(count) for count, op in re.findall(r"(\d+)([PMDI])", cigar))))
    return np.stack([np.cumsum(columns != "I"), np.cumsum(columns != "D")], 1)[columns == "P"] - 1


def read_alignments(source: Source) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield both identifiers and the close pairs of each row of a table with columns a, b and cigar."""
    rows = (cells for _, cells in read_rows(source, ("a", "b", "cigar")))
    if [cell.lower() for cell in next(rows, [])[:3]] != ["a", "b", "cigar"]:
        raise InputError(f"{source} needs a header with the columns a, b and cigar")
    yield from ((cells[0], cells[1], close_pairs(cells[2])) for cells in rows if len(cells) > 2)


@dataclass
class Structures:
    """Positions count from the start of a member's slot; a state of -1 is unknown."""

    states: dict[int, np.ndarray] = field(default_factory=dict)  # by slot
    alignments: list[tuple[int, int, np.ndarray]] = field(default_factory=list)  # by member


def read_structures(examples: Examples, states: Source | None, alignments: Source | None) -> Structures:
    """Both files name members of the first source."""
    members, out = examples.members, Structures()
    named = {member.id: k for k, member in enumerate(members) if member.source == 0}
    for header, text in read_records(states) if states else ():
        k = named.get(header.partition(" ")[0])
        if k is not None and len(text) == members[k].end - members[k].start:
            values = out.states[examples.slots[k]] = np.full(len(members[k].sequence), -1)
            values[members[k].start : members[k].end] = [AMINO_ACIDS.find(state) for state in text.upper()]
    for a, b, pairs in read_alignments(alignments) if alignments else ():
        if a in named and b in named and len(pairs):
            both = members[named[a]], members[named[b]]
            pairs += [member.start for member in both]
            if (pairs[-1] < [member.end for member in both]).all():
                out.alignments.append((named[a], named[b], pairs))
    for source, found in ((states, out.states), (alignments, out.alignments)):
        if source and not found:
            raise InputError(f"nothing in {source} fits the identifiers and lengths of the first set source")
    return out
