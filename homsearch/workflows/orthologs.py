"""Reciprocal best hits between two proteomes, and their co-orthologs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from homsearch.engine.hits import Hit, Result, first_rows
from homsearch.engine.searcher import Searcher, Stored
from homsearch.index.manifest import OWN_MODEL
from homsearch.index.reader import Index, index_among
from homsearch.io.sequences import Protein, Sources, as_list, read_proteins
from homsearch.models.model import SHIPPED, load_model
from homsearch.options import DEVICE, EFFORT, MODEL, QVALUE, Effort, Options
from homsearch.report.found import ResultList
from homsearch.report.provenance import provenance
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.searching import temporary_index

USUAL_TIES = 4  # Tracing alignments is slow, so only this many are asked for at first.
type Hits = dict[int, dict[int, Hit]]  # By the query's number, then the target's.


def _down_to(result: Result, floor: float | None) -> dict[int, Hit]:
    """The first row of each target that scores `floor` or more. By default, those that tie for the best."""
    hits = result.hits
    return {
        number: hits[row]
        for number, row in first_rows(hits).items()
        if hits[row].score >= (hits[0].score if floor is None else floor)
    }


def _top_hits(
    queries: Index, floors: Mapping[int, float | None], searcher: Searcher, options: Options, progress: Stages
) -> Hits:
    """Search with the proteins that `floors` numbers, each down to its own score."""
    few = replace(options, max_hits=USUAL_TIES)
    results = searcher.search(Stored(queries, list(floors)), few, progress("searching"))
    found = {}
    for (number, floor), result in zip(floors.items(), results, strict=True):
        found[number] = _down_to(result, floor)
        if len(found[number]) == USUAL_TIES:
            (whole,) = searcher.search(Stored(queries, [number]), options)
            found[number] = _down_to(whole, floor)
    return found


def _reciprocal(forward: Hits, backward: Hits) -> Hits:
    return {a: {b: hit for b, hit in hits.items() if a in backward[b]} for a, hits in forward.items()}


def _in_paralogs(
    searcher: Searcher, best: Hits, pairs: Hits, options: Options, progress: Stages
) -> dict[int, set[int]]:
    """Each paired protein, with the unpaired ones of its own proteome that are closer than its partner.

    This is InParanoid's rule. A copy that is close to several paired proteins joins the closest.
    """
    floors = {number: max(hit.score for hit in hits.values()) for number, hits in pairs.items() if hits}
    close = _top_hits(searcher.index, floors, searcher, options, progress)
    links = sorted((hit.score, head, copy) for head, hits in close.items() for copy, hit in hits.items())
    heads = {copy: head for _, head, copy in links if best[copy] and not pairs[copy]}
    groups = {head: {head} for head in floors}
    for copy, head in heads.items():
        groups[head].add(copy)
    return groups


def _with_co_orthologs(
    first: Searcher, second: Searcher, forward: Hits, backward: Hits, options: Options, progress: Stages
) -> Hits:
    """For each reciprocal pair, the hits of one protein and its in-paralogs to the other and its own."""
    pairs = _reciprocal(forward, backward)
    ours = _in_paralogs(first, forward, pairs, options, progress)
    theirs = _in_paralogs(second, backward, _reciprocal(backward, forward), options, progress)
    wanted = {
        member: {copy for partner in pairs[head] for copy in theirs[partner]}
        for head, members in ours.items()
        for member in members
    }
    incomplete = [number for number, targets in wanted.items() if targets != pairs[number].keys()]
    found = _top_hits(first.index, dict.fromkeys(incomplete, -math.inf), second, options, progress)
    return pairs | {a: {b: hit for b, hit in hits.items() if b in wanted[a]} for a, hits in found.items()}


def _model_for(indexes: Sequence[Index], model: str | Path) -> str | Path:
    """Both directions must score alike, so the model of an index serves both sides."""
    checksums = {index.manifest.model_checksum for index in indexes}
    if indexes and model != MODEL:
        checksums.add(load_model(model).checksum)
    if len(checksums) > 1:
        raise InputError("the two sides would have different models; use one model, or give FASTA files")
    if not indexes:
        return model
    for index in indexes:
        index.check_sources()
    if name := indexes[0].manifest.model:
        return SHIPPED / name
    return indexes[0].folder / OWN_MODEL.format(checksum=checksums.pop())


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
    progress: Stages = no_stages,
) -> ResultList:
    """For each protein of `a`, the proteins of `b` that are its best hit and have it as theirs.

    Either side may be an index, whose model then serves both. `co_orthologs` adds the pairs of copies that
    arose after the two species split.

    >>> (result,) = homsearch.rbh(globin, "proteins.fa", model="fast")
    >>> result.hits[0].target.id
    'myoglobin'
    """
    # One round, as an average of the hits would blur orthologs with paralogs.
    options = Options(qvalue=qvalue, effort=effort, iterations=1)
    side_a, sources_a = _side(a)
    side_b, sources_b = _side(b)
    sides = side_a, side_b
    model = _model_for([side for side in sides if isinstance(side, Index)], model)
    kind = load_model(model).kind
    if kind.learns_from_database:
        raise InputError("a ProtEmbed model belongs to one database, and rbh compares two; choose another")
    vectors = {"quick": not kind.aligns, "normal": None, "full": True}[effort]
    indexes = (
        side
        if isinstance(side, Index)
        else temporary_index(
            side, model=model, vectors=vectors, device=device, threads=threads, progress=progress
        )
        for side in sides
    )
    first, second = (Searcher(index, device=device, threads=threads) for index in indexes)
    forward, backward = (
        _top_hits(one.index, dict.fromkeys(range(len(one.index.database))), other, options, progress)
        for one, other in ((first, second), (second, first))
    )
    if co_orthologs:
        pairs = _with_co_orthologs(first, second, forward, backward, options, progress)
    else:
        pairs = _reciprocal(forward, backward)
    results = (
        Result(first.index.database.protein(number), [*hits.values()]) for number, hits in pairs.items()
    )
    return ResultList(results, [*sources_a, *sources_b], provenance(second.index, options))
