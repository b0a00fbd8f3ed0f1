"""Reciprocal best hits, and families from an all-against-all search."""

import heapq
from pathlib import Path

import numpy as np

from homsearch.engine.hits import Result
from homsearch.engine.ranking import Ranking
from homsearch.engine.searcher import Searcher, Stored
from homsearch.io.sequences import Protein, Sources, read_proteins
from homsearch.models.embedding import Embedding
from homsearch.models.model import load_model
from homsearch.options import COVERAGE, QVALUE, Options
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.searching import Place, temporary_index


def _best(
    searcher: Searcher, options: Options, query: Protein, vectors: Embedding
) -> tuple[Ranking, list[int]]:
    """The rank of the query's best hit, or of all that tie for it, as identical copies do."""
    ranking = searcher.rank(query, vectors, options)
    tied = (ranking.pvalues == ranking.pvalues[:1]) & (ranking.scores == ranking.scores[:1])
    return ranking, np.flatnonzero(tied & (ranking.qvalues <= options.limit)).tolist()


def rbh(
    a: Sources,
    b: Sources,
    *,
    qvalue: float = QVALUE,
    model: str | Path = "default",
    device: str = "auto",
    threads: int | None = None,
    progress: Stages = no_stages,
) -> list[Result]:
    """For each protein of `a`, the proteins of `b` that are its best hit and have it as theirs."""
    options = Options(qvalue=qvalue, iterations=1)  # An average would blur orthologs with paralogs.
    load_model(model)  # Each side would learn a ProtEmbed model of its own.
    proteomes = [list(read_proteins(side)) for side in (a, b)]
    first, second = (
        temporary_index(p, model=model, device=device, threads=threads, progress=progress) for p in proteomes
    )
    there, back = (Searcher(targets, device=device, threads=threads) for targets in (second, first))

    def best_targets(query: Protein, vectors: Embedding) -> list[Protein]:
        ranking, ranks = _best(back, options, query, vectors)
        return [first.database.read(number)[0] for number in ranking.targets[ranks].tolist()]

    chosen = list(back.map(best_targets, Stored.whole(second), progress("searching")))

    def reciprocal(query: Protein, vectors: Embedding) -> Result:
        ranking, ranks = _best(there, options, query, vectors)
        rows_of = there.ranker.rows(query, ranking)
        return Result(query, [rows_of(rank)[0] for rank in ranks if query in chosen[ranking.targets[rank]]])

    return list(there.map(reciprocal, Stored.whole(first), progress("searching")))


def cover(links: list[set[int]]) -> dict[int, list[int]]:
    """Greedy set cover: the protein linked to most unplaced ones takes them. No link is followed twice."""
    queue = [(-len(linked), number) for number, linked in enumerate(links)]
    heapq.heapify(queue)
    placed, clusters = set[int](), {}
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
    min_coverage: float = COVERAGE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> dict[str, list[str]]:
    """Members by representative, which comes first among them.

    A member is a significant hit that spans `min_coverage` of both proteins, so one shared domain does not
    join two families.
    """
    options, searcher = (
        Options(qvalue=qvalue, iterations=1, min_coverage=min_coverage),
        Searcher(index, threads=threads),
    )
    database = searcher.index.database
    links, names = [set[int]() for _ in range(len(database))], []
    for number, result in enumerate(
        searcher.search(Stored.whole(searcher.index), options, progress("searching"))
    ):
        names.append(result.query.id)
        for hit in result.hits:
            if hit.number != number and (hit.tcov or 1) >= min_coverage:
                links[number].add(hit.number)
                links[hit.number].add(number)
    return {names[head]: [names[k] for k in members] for head, members in cover(links).items()}
