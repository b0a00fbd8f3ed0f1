"""Embedding, as a search runs, the candidates that letters leave open."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from homsearch.engine.candidates import DOMAIN
from homsearch.engine.examining import Examination
from homsearch.engine.family import NEAR_COPY, representatives, rows_of
from homsearch.engine.findings import Findings, Region
from homsearch.engine.probe import Probe
from homsearch.engine.scanning import Scanner
from homsearch.engine.scoring import RegionScorer
from homsearch.engine.targets import Targets
from homsearch.engine.vectors import NoVectors
from homsearch.index.build import EMBEDDED_RESIDUES
from homsearch.models.averaging import spread_out
from homsearch.models.embedding import Embedding, spread

BUDGET = 36_000  # Residues that a query of one domain may have embedded: a few seconds' worth.
BATCHES = 6  # That the budget is spent in.
LONGEST_QUERY = 4  # A longer query gets this many budgets at most.
HOPEFUL = 1.0  # A hit at this E-value calls for another batch.
OPEN_CANDIDATES = 400  # That the scan leaves open, to choose from.
AVERAGED = 6  # Homologs that are embedded for the query's average.
FLANK, GRID = 64, 32  # Beyond its region, a stretch may reach so far; its ends fall on the grid.
TILE = 768
Embed = Callable[[Sequence[str]], list[Embedding]]


class OnDemandVectors(NoVectors):
    """One query's embedded stretches of targets, within a budget.

    Vectors from the cache count against the budget like new ones, so results do not depend on it.
    """

    def __init__(self, scanner: Scanner, scanned: np.ndarray, embed: Embed, query_length: int) -> None:
        super().__init__(scanner, scanned)
        self.embed = embed
        self.query_length = query_length
        # Many queries meet each target of a small database. With the same stretches for all, the cache
        # keeps their cost under that of embedding the database.
        self.tiles = self.database.residues <= EMBEDDED_RESIDUES
        self.budget = BUDGET * min(max(1, query_length / DOMAIN), LONGEST_QUERY)
        self.batch = self.budget / BATCHES
        self.embedded: dict[tuple[int, int, int], Embedding] = {}  # By target, start and end.
        self.candidates: dict[int, tuple[int, int, int]] = {}  # Each one's stretch.

    def _stretch(self, region: Region) -> tuple[int, int, int]:
        """The region, and the flanks that the rest of the query could face."""
        (top, left), (bottom, right) = region.path[[0, -1]].tolist()
        length = int(self.database.lengths[region.target])
        if self.tiles:
            tile = max(spread(length, TILE, TILE // 3), key=lambda t: min(left - t.start, t.stop - right))
            return region.target, tile.start, tile.stop
        start = max(0, left - min(top, FLANK)) // GRID * GRID
        end = -(-(right + min(self.query_length - bottom, FLANK)) // GRID) * GRID
        # A model reads a protein best with its real ends.
        return region.target, start if start > GRID else 0, end if end + GRID < length else length

    def _fetch(self, stretches: Iterable[tuple[int, int, int]]) -> None:
        new = [stretch for stretch in dict.fromkeys(stretches) if stretch not in self.embedded]
        sequences = [self.database.protein(number).sequence[start:end] for number, start, end in new]
        self.embedded.update(zip(new, self.embed(sequences) if new else [], strict=True))

    def _take(self, regions: Iterable[Region]) -> np.ndarray:
        """Embed a batch of the first new ones of `regions`, one for each target, and return those targets."""
        taken = {}
        allowance = min(self.batch, self.budget)
        for region in regions:
            if allowance <= 0:
                break
            if region.target not in self.candidates:
                _, start, end = taken[region.target] = self.candidates[region.target] = self._stretch(region)
                allowance -= end - start
                self.budget -= end - start
        self._fetch(taken.values())
        return np.array(list(taken), int)

    def _read(self, numbers: np.ndarray) -> Targets:
        stretches = [self.candidates[number] for number in numbers.tolist()]
        targets = Targets.read(self.database, numbers, np.array(stretches)[:, 1:])
        return targets.with_vectors([self.embedded[stretch].residues for stretch in stretches])

    def examine(self, probe: Probe, scorer: RegionScorer, findings: Findings, *, last: bool) -> Examination:
        by_letters = super().examine(probe, scorer, findings, last=last)
        if findings.is_growing() and not last:
            return by_letters  # The next round's letters will decide many candidates for nothing.
        by_letters.go_on(OPEN_CANDIDATES)
        examined = set(by_letters.examined)
        undecided = (r for r in findings if r.trust < findings.included and r.target in examined)
        regions = sorted(undecided, key=lambda region: (-region.trust, region.target))
        rows = rows_of(len(probe), [(region.path, region.letters) for region in regions])
        heads = representatives(rows, NEAR_COPY, len(regions))
        head_targets = np.array([regions[k].target for k in heads.tolist()], int)

        by_vectors = Examination(probe, [], self._read, scorer, findings)
        by_vectors.align(np.array(list(self.candidates), int))
        hopeful = findings.needed(HOPEFUL)
        while len(batch := self._take(regions[k] for k in np.unique(heads).tolist())):
            by_vectors.align(batch)
            if findings.best(batch).max() < hopeful:
                break
        # One more batch goes to the near copies of those that now look hopeful.
        copies = [regions[k] for k in np.flatnonzero(findings.best(head_targets) >= hopeful).tolist()]
        by_vectors.align(self._take(copies))
        return by_letters

    def averaged(self, members: Sequence[Region]) -> Iterator[tuple[Embedding, np.ndarray]]:
        """A few unlike each other are embedded for this; members that were candidates cost nothing."""
        rows = rows_of(self.query_length, [(member.path, member.letters) for member in members])
        heads = representatives(rows, NEAR_COPY, 64)
        diverse = [members[k] for k in np.unique(heads[heads >= 0]).tolist()]
        chosen = [
            (self._stretch(diverse[k]), diverse[k]) for k in spread_out(len(diverse))[:AVERAGED].tolist()
        ]
        self._fetch(stretch for stretch, _ in chosen)
        chosen += [(self.candidates[m.target], m) for m in members if m.target in self.candidates]
        for (number, start, end), member in dict(chosen).items():
            inside = member.path[(member.path[:, 1] >= start) & (member.path[:, 1] < end)]
            yield self.embedded[number, start, end], inside - [0, start]

    def windows(self, number: int) -> np.ndarray | None:
        return self.embedded[self.candidates[number]].windows if number in self.candidates else None
