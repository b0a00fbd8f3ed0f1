"""Reciprocal best hits, and families from an all-against-all search."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from homsearch.engine.hits import Hit, Result
from homsearch.engine.searcher import Searcher, Stored
from homsearch.index.reader import Index
from homsearch.io.sequences import Sources, as_list, read_proteins
from homsearch.models.model import load_model
from homsearch.options import COVERAGE, DEVICE, EFFORT, MODEL, QVALUE, Effort, Options
from homsearch.report.found import ResultList
from homsearch.runtime.parallel import Progress, Stages, no_stages
from homsearch.workflows.searching import Place, open_index, temporary_index

USUAL_TIES = 4  # Tracing alignments is slow, so only this many are asked for at first.


def _tied_for_best(result: Result) -> list[Hit]:
    """The best hit, and the targets that tie with it, as identical copies do. One row for each."""
    first_rows: dict[int, Hit] = {}
    for hit in result.hits:
        first_rows.setdefault(hit.number, hit)
    return [hit for hit in first_rows.values() if hit.score == result.hits[0].score]


def _best_hits(queries: Index, searcher: Searcher, options: Options, progress: Progress) -> Iterator[Result]:
    results = searcher.search(Stored.whole(queries), replace(options, max_hits=USUAL_TIES), progress)
    for number, result in enumerate(results):
        best = _tied_for_best(result)
        if len(best) == USUAL_TIES:
            (whole,) = searcher.search(Stored(queries, range(number, number + 1)), options)
            best = _tied_for_best(whole)
        yield Result(result.query, best)


def rbh(
    a: Sources,
    b: Sources,
    *,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    model: str | Path = MODEL,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> ResultList:
    """For each protein of `a`, the proteins of `b` that are its best hit and have it as theirs.

    >>> (result,) = homsearch.rbh(globin, "proteins.fa", model="fast")
    >>> result.hits[0].target.id
    'myoglobin'
    """
    # One round, as an average of the hits would blur orthologs with paralogs.
    options = Options(qvalue=qvalue, effort=effort, iterations=1)
    kind = load_model(model).kind  # This refuses ProtEmbed, where each side would learn a model of its own.
    vectors = {"quick": not kind.aligns, "normal": None, "full": True}[effort]
    a, b = as_list(a), as_list(b)
    proteomes = [list(read_proteins(side)) for side in (a, b)]
    first, second = (
        temporary_index(p, model=model, vectors=vectors, device=device, threads=threads, progress=progress)
        for p in proteomes
    )
    in_first, in_second = (Searcher(index, device=device, threads=threads) for index in (first, second))
    chosen = [
        {hit.number for hit in result.hits}
        for result in _best_hits(second, in_first, options, progress("searching"))
    ]
    pairs = ResultList(
        Result(result.query, [hit for hit in result.hits if number in chosen[hit.number]])
        for number, result in enumerate(_best_hits(first, in_second, options, progress("searching")))
    )
    pairs.inputs = [*a, *b]
    return pairs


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
