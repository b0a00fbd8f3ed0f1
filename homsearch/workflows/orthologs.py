"""Reciprocal best hits between two proteomes, and their co-orthologs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from homsearch.engine.close import SURE
from homsearch.engine.hits import Hit, Result
from homsearch.engine.letters import rank_by_letters
from homsearch.engine.ranking import Ranking
from homsearch.engine.scanning import Scanner
from homsearch.engine.searcher import Searcher, Stored
from homsearch.engine.tasks import for_each_query
from homsearch.index.build import EMBEDDED_RESIDUES
from homsearch.index.reader import Index, index_among
from homsearch.io.sequences import Protein, Sources, as_list, read_proteins
from homsearch.models.model import load_model
from homsearch.options import DEVICE, EFFORT, MODEL, QVALUE, Effort, Options
from homsearch.report.found import ResultList
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages, ordered_map
from homsearch.workflows.indexing import completed, model_for, temporary_index

A, B = 0, 1  # The two sides.
type Hits = dict[int, dict[int, Hit]]  # By the query's number, then the target's.
type Floors = Mapping[int, float | None]  # For each query, the lowest score wanted. None asks for the best.


def _down_to(query: Protein, ranking: Ranking, floor: float | None, options: Options) -> dict[int, Hit]:
    """The first row of each significant target that scores `floor` or more, or ties for the best."""
    lowest = ranking.scores.max(initial=0) if floor is None else floor
    ranks = np.flatnonzero((ranking.qvalues <= options.limit) & (ranking.scores >= lowest))
    return {int(ranking.targets[rank]): next(ranking.hits(query, rank)) for rank in ranks.tolist()}


def _top_hits(
    searcher: Searcher, queries: Stored, floors: Floors, options: Options, by_letters: bool
) -> Iterator[dict[int, Hit]]:
    protein = queries.index.database.protein
    if by_letters:
        rank = partial(rank_by_letters, scanner=Scanner(searcher.index.database, threads=1))
        rankings = ordered_map(rank, (protein(k).sequence for k in queries.numbers), searcher.threads)
    else:
        rankings = searcher.rankings(queries, options)
    for number, ranking in zip(queries.numbers, rankings, strict=True):
        yield _down_to(protein(number), ranking, floors[number], options)


def _is_decided(hits: Mapping[int, Hit], floor: float | None) -> bool:
    """Whether only close hits are wanted, of which letters miss none."""
    return (max((hit.score for hit in hits.values()), default=0) if floor is None else floor) >= SURE


@dataclass
class _Comparison:
    """Two proteomes. Those in `unembedded` get their vectors once letters leave a protein open."""

    sides: list[Index]
    unembedded: list[int]
    options: Options
    device: str
    threads: int | None
    scheduler: str | None
    progress: Stages

    def _search(self, ours: int, theirs: int, floors: Floors, *, by_letters: bool) -> Hits:
        task = partial(_top_hits, floors=floors, options=self.options, by_letters=by_letters)
        searcher = Searcher(self.sides[theirs], device=self.device, threads=self.threads)
        queries = Stored(self.sides[ours], list(floors))
        report = self.progress("close hits" if by_letters else "searching")
        return dict(zip(floors, for_each_query(task, searcher, queries, self.scheduler, report), strict=True))

    def hits(self, ours: int, theirs: int, floors: Floors) -> Hits:
        """Search one side with some proteins of the other, or of its own."""
        found: Hits = {}
        effort = self.options.effort
        if floors and effort != "full" and self.sides[theirs].model.kind.aligns:
            found = self._search(ours, theirs, floors, by_letters=True)
            floors = {
                k: floor
                for k, floor in floors.items()
                if effort != "quick" and not _is_decided(found[k], floor)
            }
        if not floors:
            return found
        while self.unembedded:
            side = self.unembedded.pop(0)
            self.sides[side] = completed(
                self.sides[side], device=self.device, threads=self.threads, scheduler=self.scheduler,
                progress=self.progress,
            )  # fmt: skip
        return found | self._search(ours, theirs, floors, by_letters=False)

    def best_hits(self, ours: int, theirs: int, numbers: Iterable[int] | None = None) -> Hits:
        """Of all proteins, or of these."""
        numbers = range(len(self.sides[ours].database)) if numbers is None else sorted(numbers)
        return self.hits(ours, theirs, dict.fromkeys(numbers))


def _reciprocal(forward: Hits, backward: Hits) -> Hits:
    return {a: {b: hit for b, hit in hits.items() if a in backward[b]} for a, hits in forward.items()}


def _in_paralogs(comparison: _Comparison, side: int, best: Hits, pairs: Hits) -> dict[int, set[int]]:
    """Each paired protein, with the unpaired ones of its own proteome that are closer than its partner.

    This is InParanoid's rule. A copy that is close to several paired proteins joins the closest.
    """
    floors = {number: max(hit.score for hit in hits.values()) for number, hits in pairs.items() if hits}
    close = comparison.hits(side, side, floors)
    links = sorted((hit.score, head, copy) for head, hits in close.items() for copy, hit in hits.items())
    heads = {copy: head for _, head, copy in links if best[copy] and not pairs[copy]}
    groups = {head: {head} for head in floors}
    for copy, head in heads.items():
        groups[head].add(copy)
    return groups


def _with_co_orthologs(comparison: _Comparison, forward: Hits) -> Hits:
    """For each reciprocal pair, the hits of one protein and its in-paralogs to the other and its own."""
    backward = comparison.best_hits(B, A)
    pairs = _reciprocal(forward, backward)
    ours = _in_paralogs(comparison, A, forward, pairs)
    theirs = _in_paralogs(comparison, B, backward, _reciprocal(backward, forward))
    wanted = {
        member: {copy for partner in pairs[head] for copy in theirs[partner]}
        for head, members in ours.items()
        for member in members
    }
    incomplete = [number for number, targets in wanted.items() if targets != pairs[number].keys()]
    found = comparison.hits(A, B, dict.fromkeys(incomplete, -math.inf))
    return pairs | {a: {b: hit for b, hit in hits.items() if b in wanted[a]} for a, hits in found.items()}


def _side(given: Sources | Index) -> tuple[Index | list[Protein], list[object]]:
    """An index or proteins, and the sources that they came from."""
    if isinstance(given, Index):
        return given, [*given.sources]
    listed = as_list(given)
    index = index_among(listed)
    return _side(index) if index else (list(read_proteins(listed)), listed)


def rbh(
    a: Sources | Index,
    b: Sources | Index,
    *,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    co_orthologs: bool = False,
    model: str | Path = MODEL,
    device: str = DEVICE,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Stages = no_stages,
) -> ResultList:
    """For each protein of `a`, the proteins of `b` that are its best hit and have it as theirs.

    Either side may be an index, whose model then serves both. `co_orthologs` adds the pairs of copies that
    arose after the two species split. BLOSUM62 decides close pairs at the effort `normal`, and all pairs at
    `quick`.

    >>> (result,) = homsearch.rbh(globin, "proteins.fa", model="fast")
    >>> result.hits[0].target.id
    'myoglobin'
    """
    # One round, as an average of the hits would blur orthologs with paralogs.
    options = Options(qvalue=qvalue, effort=effort, iterations=1)
    side_a, sources_a = _side(a)
    side_b, sources_b = _side(b)
    sides = side_a, side_b
    model = model_for([side for side in sides if isinstance(side, Index)], model)
    kind = load_model(model).kind
    if kind.learns_from_database:
        raise InputError("a ProtEmbed model belongs to one database, and rbh compares two; choose another")
    indexed = partial(
        temporary_index, model=model, vectors=effort == "full" or not kind.aligns, device=device,
        threads=threads, scheduler=scheduler, progress=progress,
    )  # fmt: skip
    indexes = [side if isinstance(side, Index) else indexed(side) for side in sides]
    unembedded = [
        k for k in (A, B) if indexes[k] is not sides[k] and indexes[k].database.residues <= EMBEDDED_RESIDUES
    ]
    comparison = _Comparison(indexes, unembedded, options, device, threads, scheduler, progress)
    forward = comparison.best_hits(A, B)
    if co_orthologs:
        pairs = _with_co_orthologs(comparison, forward)
    else:
        chosen = {target for hits in forward.values() for target in hits}
        pairs = _reciprocal(forward, comparison.best_hits(B, A, chosen))
    results = (
        Result(indexes[A].database.protein(number), [*hits.values()]) for number, hits in pairs.items()
    )
    return ResultList(results, [*sources_a, *sources_b], indexes[B], options)
