"""What ProtEmbed needs of a search program, and the form of its hits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from homsearch.io.hit_tables import HitRow, parse_hits
from homsearch.runtime import programs
from homsearch.runtime.parallel import Stages

# A protein's hits. Spans are 0-based and half-open.
LINK = np.dtype([("target", "i4"), ("evalue", "f8"), ("span", "i4", 2), ("target_span", "i4", 2)])
FORMER_LIMIT = 500  # Both programs' own limit on a query's hits, at which older kept searches were cut.
Arrays = Mapping[str, np.ndarray]


def links_of(rows: Iterable[HitRow], number_of: Callable[[str], int]) -> np.ndarray:
    """From rows with BLAST's twelve columns."""
    links = []
    for row in rows:
        start, end, target_start, target_end = map(int, row.cells[6:10])
        links.append((number_of(row.target), row.evalue, (start - 1, end), (target_start - 1, target_end)))
    return np.array(links, LINK)


def may_be_cut(links: np.ndarray) -> bool:
    """Whether these hits stop just at the limit: PSI-BLAST's counts targets, and HHsearch's rows."""
    return FORMER_LIMIT in (len(links), len(np.unique(links["target"])))


class _Numbered:
    """The names that `numbered_fasta` gives."""

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name[:1] == "s" and name[1:].isdigit()


def printed_hits(output: str, count: int) -> list[list[HitRow]]:
    """The rows of each of `count` numbered queries, from what a program printed."""
    hits = parse_hits(output.splitlines(), "the search program's output", _Numbered())
    return [hits.get(f"s{number}", []) for number in range(count)]


def numbered_links(rows: Iterable[HitRow]) -> np.ndarray:
    return links_of(rows, lambda name: int(name[1:]))


class SearchProgram(ABC):
    """Searches a fixed set of references. `prepared` is what `prepare` made of them."""

    PROGRAMS: tuple[str, ...]  # Those that must be installed.

    def __init__(self, references: Sequence[str], prepared: Arrays) -> None:
        programs.require(*self.PROGRAMS)
        self._scratch = TemporaryDirectory(prefix="homsearch-")
        self.folder = Path(self._scratch.name)
        self.most_targets = max(len(references), FORMER_LIMIT)

    @staticmethod
    def prepare(references: Sequence[str], cache: Path, threads: int, progress: Stages) -> Arrays:
        """The slow work on the references, whose result a model keeps for later queries."""
        return {}

    @abstractmethod
    def search(self, sequences: Sequence[str]) -> list[np.ndarray]:
        """An array of LINK for each sequence."""
