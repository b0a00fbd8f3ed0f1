"""Families from an all-against-all search."""

import heapq
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from homsearch.engine.letters import rank_by_letters
from homsearch.engine.ranking import Ranking
from homsearch.engine.scanning import Scanner
from homsearch.engine.searcher import Searcher, Stored
from homsearch.engine.tasks import for_each_query
from homsearch.index.reader import Index
from homsearch.io.sequences import Protein, Source, Sources
from homsearch.models.model import model_aligns
from homsearch.options import COVERAGE, DEVICE, EFFORT, MODEL, QVALUE, Effort, Options
from homsearch.runtime.parallel import Stages, no_stages, ordered_map
from homsearch.runtime.places import named_index
from homsearch.workflows.indexing import model_for, temporary_index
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


def _rank_by_letters(searcher: Searcher, queries: Stored, coverage: float) -> Iterator[Ranking]:
    """BLOSUM62 scores a pair alike from both sides, so only the shorter protein searches for the other."""
    database = searcher.index.database
    scanner = Scanner(database, threads=1)
    by_length = np.argsort(database.lengths, kind="stable")
    places = np.argsort(by_length)
    # Gaps let an alignment span more of the longer protein than the shorter one has, hence the square.
    shortest_partners = database.lengths[by_length] * coverage**2

    def rank(number: int) -> Ranking:
        end = shortest_partners.searchsorted(database.lengths[number], "right")
        return rank_by_letters(
            database.protein(number).sequence, scanner, by_length[places[number] + 1 : end]
        )

    return ordered_map(rank, queries.numbers, searcher.threads)


def _linked(query: Protein, ranking: Ranking, options: Options) -> list[int]:
    """The targets that one significant region joins with the query over most of both."""
    ranks = np.flatnonzero(ranking.qvalues <= options.limit).tolist()
    return [
        hit.number
        for rank in ranks
        for hit in ranking.hits(query, rank)
        if hit.qvalue <= options.limit and min(hit.qcov or 1, hit.tcov or 1) >= options.min_coverage
    ]


def _links(searcher: Searcher, queries: Stored, options: Options) -> Iterator[list[int]]:
    if options.effort == "quick" and searcher.index.model.kind.aligns:
        rankings = _rank_by_letters(searcher, queries, options.min_coverage)
    else:
        rankings = searcher.rankings(queries, options)
    proteins = map(queries.index.database.protein, queries.numbers)
    return map(partial(_linked, options=options), proteins, rankings, strict=True)


def _index_at(place: Any) -> Index | None:
    """None for files and proteins."""
    listed = place if isinstance(place, list | tuple) else [place]
    are_indexes = (
        one is None or isinstance(one, Index) or (isinstance(one, Source) and named_index(one).is_dir())
        for one in listed
    )
    return open_index(place) if all(are_indexes) else None


def cluster(
    index: Place | Sources = None,
    *,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    min_coverage: float = COVERAGE,
    model: str | Path = MODEL,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> dict[str, list[str]]:
    """Members by representative, which comes first among them.

    A member is a significant hit that spans `min_coverage` of both proteins, so one shared domain does not
    join two families. `index` may also be files or proteins, which are then indexed with `model`. The effort
    `quick` uses BLOSUM62 alone.

    >>> homsearch.cluster(index)["myoglobin"]
    ['myoglobin']
    """
    options = Options(qvalue=qvalue, effort=effort, iterations=1, min_coverage=min_coverage)
    if opened := _index_at(index):
        model_for([opened], model)  # Refuses another model than the index's, and outdated indexes.
    else:
        vectors = {"quick": not model_aligns(model), "normal": None, "full": True}[effort]
        opened = temporary_index(
            cast(Sources, index), model=model, vectors=vectors, device=device, threads=threads,
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    queries = Stored.whole(opened)
    searcher = Searcher(opened, device=device, threads=threads)
    found = for_each_query(
        partial(_links, options=options), searcher, queries, scheduler, progress("searching")
    )
    links = [set[int]() for _ in range(len(queries))]
    for number, targets in enumerate(found):
        for target in set(targets) - {number}:
            links[number].add(target)
            links[target].add(number)
    names = [opened.database.protein(number).id for number in queries.numbers]
    return {names[head]: [names[k] for k in members] for head, members in cover(links).items()}
