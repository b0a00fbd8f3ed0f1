"""Families from an all-against-all search."""

import heapq

from homsearch.engine.searcher import Searcher, Stored
from homsearch.options import COVERAGE, EFFORT, QVALUE, Effort, Options
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.searching import Place, open_index


def cover(links: list[set[int]]) -> dict[int, list[int]]:
    """Greedy set cover: the protein linked to most unplaced ones takes them. No link is followed twice."""
    queue = [(-len(linked), number) for number, linked in enumerate(links)]
    heapq.heapify(queue)
    placed = set[int]()
    clusters = {}
    while queue:
        size, number = heapq.heappop(queue)
        if number not in placed:
            members = links[number] - placed
            if len(members) < -size:
                heapq.heappush(queue, (-len(members), number))
                continue
            clusters[number] = [number, *sorted(members)]
            placed.update(clusters[number])
    return dict(sorted(clusters.items()))


def cluster(
    index: Place = None,
    *,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    min_coverage: float = COVERAGE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> dict[str, list[str]]:
    """Members by representative, which comes first among them.

    A member is a significant hit that spans `min_coverage` of both proteins, so one shared domain does not
    join two families.

    >>> homsearch.cluster(index)["myoglobin"]
    ['myoglobin']
    """
    options = Options(qvalue=qvalue, effort=effort, iterations=1, min_coverage=min_coverage)
    searcher = Searcher(open_index(index), threads=threads)
    searcher.index.check_sources()
    queries = Stored.whole(searcher.index)
    links = [set[int]() for _ in range(len(queries))]
    names = []
    for number, result in enumerate(searcher.search(queries, options, progress("searching"))):
        names.append(result.query.id)
        for hit in result.hits:
            if hit.number != number and (hit.tcov or 1) >= min_coverage:
                links[number].add(hit.number)
                links[hit.number].add(number)
    return {names[head]: [names[k] for k in members] for head, members in cover(links).items()}
