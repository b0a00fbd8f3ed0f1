"""Reading homolog sets."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from homsearch.io.labels import Label, parse_label
from homsearch.io.queries import read_set
from homsearch.io.sequences import Protein, Source, as_list, first_few, read_proteins
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_REGION = re.compile(r"\bregion=(\d+)-(\d+)")


@dataclass(frozen=True)
class Member:
    """A labelled protein. `sequence[start:end]` is the homologous part; the rest is context."""

    id: str
    sequence: str
    start: int
    end: int
    label: Label
    source: int  # Labels compare within one source only.

    @property
    def set(self) -> tuple[int, str]:
        return self.source, self.label.superfamily


def _member(protein: Protein, label: Label, source: int) -> Member:
    length = len(protein.sequence)
    region = _REGION.search(protein.description)
    first, last = map(int, region.groups()) if region else (1, length)
    if not 1 <= first <= last <= length:
        raise InputError(f"{protein.id} has region={first}-{last}, but {length} residues")
    return Member(protein.id, protein.sequence, first - 1, last, label, source)


def read_source(path: Path, source: int) -> Iterator[Member]:
    if path.is_dir():
        for file in sorted(p for p in path.iterdir() if p.is_file() and not p.name.startswith(".")):
            label = Label(file.name, file.name, file.name)
            yield from (_member(protein, label, source) for protein in read_set(file).members)
        return
    for protein in read_proteins(path):
        if not protein.description:
            raise InputError(
                f"{protein.id} in {path} has no label; write headers as '>id set', "
                "or give a folder with one file for each set"
            )
        yield _member(protein, parse_label(protein), source)


def read_sets(sources: Source | Sequence[Source], *, fewest: int) -> list[Member]:
    """Read folders with a file for each set, or FASTA files with a label after each identifier.

    Raises:
        InputError: If a source has under `fewest` sets of two or more, or its labels contradict.
    """
    members: list[Member] = []
    for source, path in enumerate(as_list(sources)):
        found = list(read_source(Path(path), source))
        first: dict[str, Member] = {}
        clashes = {
            m.sequence: f"{first[m.sequence].id} ({first[m.sequence].label.fold}) and {m.id} ({m.label.fold})"
            for m in found
            if first.setdefault(m.sequence, m).label.fold != m.label.fold
        }
        names = first_few(list(clashes.values()), 2)
        if len(clashes) > 0.05 * len(first):
            raise InputError(
                f"{path} looks mislabelled: {len(clashes)} sequences are in unrelated sets: {names}"
            )
        if clashes:
            log.warning(
                "left out %d sequence(s) that %s puts in unrelated sets: %s", len(clashes), path, names
            )
        found = list({(m.set, m.sequence): m for m in found if m.sequence not in clashes}.values())
        sizes = Counter(member.set for member in found)
        if (usable := sum(size > 1 for size in sizes.values())) < fewest:
            raise InputError(
                f"{path} has {usable} set(s) with two or more different sequences, among {len(sizes)} "
                f"label(s); at least {fewest} are needed, and a set's members must share one label"
            )
        members += found
    return members
