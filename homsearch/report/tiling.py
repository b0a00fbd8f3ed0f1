"""From a pile of overlapping regions to one for each part of a protein."""

from collections.abc import Iterable

FREE_SHARE = 0.7  # Alignments run a little past a domain's ends, so a neighbour may lose the rest.


def tile[T](regions: Iterable[tuple[T, int, int]]) -> list[tuple[T, int, int]]:
    """Choose regions that share no residue, trimmed where they touch, in the order of the sequence.

    A region is any item, with its first and last residue. Give the strongest first.
    """
    taken: list[tuple[T, int, int]] = []
    for item, first, last in regions:
        starts = [first, *(max(first, end + 1) for _, _, end in taken)]
        ends = [*(min(last, start - 1) for _, start, _ in taken), last]
        start, end = max(zip(starts, ends, strict=True), key=lambda free: free[1] - free[0])
        if end - start + 1 >= FREE_SHARE * (last - first + 1):
            taken.append((item, start, end))
            taken.sort(key=lambda region: region[1])
    return taken
