"""What a search has found for one query so far: regions, each with its own evidence."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from homsearch.align.regions import Boxes
from homsearch.engine.targets import Targets

# A region with this p-value joins the query's profile, and is not scored again. A false one would bring its
# whole family. The bar is a p-value, as a larger database has more copies rather than more families.
INCLUDED = 1e-7
INCLUDED_EVALUES = (0.001, 0.01)  # But it stays within these.
PLAUSIBLE = 0.1  # The E-value from which later rounds leave a region's ends where they are.
NEARLY_ALL = 0.8
GROWTH = 1.1  # A family that grows by this factor gets another round.


@dataclass(slots=True)
class Region:
    """One alignment of the query with a target."""

    target: int
    path: np.ndarray  # Matched (query, target) positions, from 0.
    letters: np.ndarray  # The target's, along the path.
    evidence: float  # Minus the logarithm of the number of such regions in an unrelated pair.
    trust: float  # The same, of the evidence that biased composition cannot earn.
    round: int = 0

    @property
    def span(self) -> int:
        return int(self.path[-1, 0] - self.path[0, 0]) + 1

    def coincides(self, other: Region) -> bool:
        """Whether half of the shorter region lies in the other, in the query and in the target."""
        (first, last), (other_first, other_last) = (r.path[[0, -1]].tolist() for r in (self, other))
        return all(
            2 * (min(b, d) - max(a, c) + 1) > min(b - a, d - c)
            for a, b, c, d in zip(first, last, other_first, other_last, strict=True)
        )


class Findings:
    """Evidence only ever grows, so a round never loses a hit of the round before."""

    def __init__(self, query: np.ndarray, database_size: int) -> None:
        self.query = query  # Its letters.
        self._members_before = 0
        self._weakest_member = math.inf
        self.by_target: dict[int, list[Region]] = {}
        self.round = 0
        self.database_size = database_size
        strictest, loosest = INCLUDED_EVALUES
        self.included = self.needed(min(max(INCLUDED * database_size, strictest), loosest))  # As evidence.
        self._settled: dict[int, list[Region]] = {}

    def needed(self, evalue: float) -> float:
        """The evidence that gives this E-value."""
        return math.log(self.database_size / evalue)

    def __iter__(self) -> Iterator[Region]:
        return (region for regions in self.by_target.values() for region in regions)

    def add(self, regions: Iterable[Region]) -> None:
        for region in regions:
            region.round = self.round
            region.evidence, region.trust = self._linked(region.evidence), self._linked(region.trust)
            merged, others = region, []
            for old in self.by_target.get(region.target, ()):
                if old.coincides(region):
                    merged = self._merge(old, merged)
                else:
                    others.append(old)
            self.by_target[region.target] = [*others, merged]

    def _linked(self, evidence: float) -> float:
        """A hit is hardly surer than the weakest member that led to it, however well it fits the profile."""
        beyond = evidence - self._weakest_member
        return evidence if beyond <= 0 else self._weakest_member + math.log1p(beyond)

    def _merge(self, old: Region, new: Region) -> Region:
        """Two views of one region: the stronger evidence holds, and one of the two paths."""
        weaker, stronger = sorted((new, old), key=attrgetter("evidence"))
        plausible = self.needed(PLAUSIBLE)
        if old.round < new.round and old.evidence >= plausible:
            kept = old  # A profile that has learned from other domains would stretch into them.
        elif weaker.evidence >= plausible and stronger.span < NEARLY_ALL * weaker.span:
            kept = weaker  # Letters often align only a domain's best conserved part.
        else:
            kept = stronger
        return replace(kept, evidence=stronger.evidence, trust=max(old.trust, new.trust))

    def best(self, targets: np.ndarray) -> np.ndarray:
        """The evidence of each target's best region."""
        lists = (self.by_target.get(target, ()) for target in targets.tolist())
        return np.array([max((region.evidence for region in regions), default=-np.inf) for regions in lists])

    def settle(self, regions: Iterable[Region]) -> None:
        """Align nothing within these regions again."""
        for region in regions:
            self._settled.setdefault(region.target, []).append(region)

    def _is_settled(self, region: Region) -> bool:
        return any(old.coincides(region) for old in self._settled.get(region.target, ()))

    def settled_targets(self) -> np.ndarray:
        return np.array(sorted(self._settled), int)

    def settled_in(self, targets: Targets) -> Boxes:
        """The settled regions, as far as they lie in the batch's stretches."""
        rows = []
        for k, number in enumerate(targets.numbers.tolist()):
            for region in self._settled.get(number, ()):
                (top, left), (bottom, right) = region.path[[0, -1]].tolist()
                start, size = targets.starts[k], targets.bounds[k + 1] - targets.bounds[k]
                if right >= start and left < start + size:
                    rows.append((k, top, max(0, left - start), bottom, min(size - 1, right - start)))
        return np.array(rows, np.int32).reshape(-1, 5)

    def _included(self) -> list[Region]:
        return [region for region in self if region.trust >= self.included]

    def members(self) -> list[Region]:
        """The regions that join the query's family, the strongest first. A copy of the query adds nothing."""
        differing = (r for r in self._included() if (r.letters != self.query[r.path[:, 0]]).any())
        return sorted(differing, key=lambda region: (-region.evidence, region.target))

    def is_growing(self) -> bool:
        """Whether this round has found enough new members to change the profile."""
        return len(self.members()) > GROWTH * self._members_before

    def next_round(self) -> list[Region]:
        """Return the members. They would only find themselves in the next profile, so they are settled."""
        self.settle([region for region in self._included() if not self._is_settled(region)])
        members = self.members()
        self._members_before = len(members)
        self._weakest_member = min(member.trust for member in members)
        self.round += 1
        return members
