"""From a pile of overlapping matches to one for each part of a protein."""

from collections.abc import Iterable
from dataclasses import replace

from homsearch.workflows.annotation.matches import Match, strongest_first

FREE_SHARE = 0.7  # Alignments run a little past a domain's ends, so a neighbour may lose the rest.


def _longest_free_stretch(match: Match, taken: list[Match]) -> tuple[int, int]:
    """`taken` is in the order of the sequence."""
    starts = [match.start, *(max(match.start, other.end + 1) for other in taken)]
    ends = [*(min(match.end, other.start - 1) for other in taken), match.end]
    return max(zip(starts, ends, strict=True), key=lambda stretch: stretch[1] - stretch[0])


def tile(matches: Iterable[Match]) -> list[Match]:
    """The strongest matches that share no residue, trimmed where they touch, in the sequence's order."""
    taken: list[Match] = []
    for match in sorted(matches, key=strongest_first):
        start, end = _longest_free_stretch(match, taken)
        if end - start + 1 >= FREE_SHARE * match.span:
            taken.append(replace(match, start=start, end=end))
            taken.sort(key=lambda other: other.start)
    return taken
