"""Sets of homologous regions from ortholog groups, as Lu et al. (2022) make them."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from homsearch.io.sequences import AMINO_ACIDS, Protein, Source
from homsearch.io.sets import read_source
from homsearch.io.spans import Span, check_named, cut, read_spans, spans_of
from homsearch.options import FEWEST_HOMOLOGS, REDUNDANCY
from homsearch.report.destination import Destination
from homsearch.report.earlier import is_homolog_sets
from homsearch.runtime.errors import InputError
from homsearch.runtime.extras import optional
from homsearch.runtime.parallel import Stages, no_stages, ordered_map, thread_count

log = logging.getLogger(__name__)
SHORTEST, LENGTH_RATIO = 5, 3
TOTAL_DISTANCE = 30  # Substitutions for each site, summed over a set.
FARTHEST = 0.98  # Of the saturating share of differences, where the distance would be infinite.
GAP = ord("-")
_RARE_TO_X = str.maketrans("JO", "XX")  # Kalign prints a warning about each.


def align(proteins: Sequence[Protein]) -> np.ndarray:
    """Kalign's alignment, as a row of bytes for each protein."""
    sequences = [protein.sequence.translate(_RARE_TO_X) for protein in proteins]
    rows = optional("kalign", "homolog-sets").align(sequences, "protein", n_threads=1)
    return np.array([np.frombuffer(row.encode(), np.uint8) for row in rows])


def distances(rows: np.ndarray, saturation: float) -> np.ndarray:
    """Felsenstein's 1981 distance between all rows, over the columns where both have a residue."""
    shared = (rows[:, None] != GAP) & (rows != GAP)
    differing = ((rows[:, None] != rows) & shared).sum(2)
    share = np.where(shared.any(2), differing / shared.sum(2).clip(1), 1)
    return -saturation * np.log1p(-np.minimum(share / saturation, FARTHEST))


def thin(apart: np.ndarray, redundancy: float) -> list[int]:
    """Starting from row 0, keep the rows that are not much nearer to a kept one than to it."""
    kept = [0]
    total = 0.0
    for k in np.argsort(apart[0], kind="stable").tolist():
        if total < TOTAL_DISTANCE and apart[k, kept].min() > redundancy * apart[0, k]:
            kept.append(k)
            total += apart[0, k]
    return kept


def _homologs(
    group: Sequence[Protein],
    rows: np.ndarray,
    reference: int,
    span: Span,
    saturation: float,
    redundancy: float,
) -> list[Protein]:
    """The reference's region, then the stretches in its columns that pass the filters."""
    first, last = np.flatnonzero(rows[reference] != GAP)[[span.start, span.end - 1]]
    starts, ends = ((rows[:, :column] != GAP).sum(1).tolist() for column in (first, last + 1))
    size = span.end - span.start
    usable = {}
    for k in sorted(range(len(group)), key=lambda k: k != reference):
        region = cut(group[k], Span(starts[k], ends[k]))
        fits = max(SHORTEST, size / LENGTH_RATIO) <= len(region.sequence) <= size * LENGTH_RATIO
        if fits and set(region.sequence) <= set(AMINO_ACIDS):
            usable[k] = region
    if reference not in usable:
        return []
    regions = list(usable.values())
    return [regions[k] for k in thin(distances(rows[list(usable), first : last + 1], saturation), redundancy)]


def homolog_sets(
    groups: Source,
    regions: Source,
    output: str | Path,
    *,
    fewest: int = FEWEST_HOMOLOGS,
    redundancy: float = REDUNDANCY,
    force: bool = False,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> int:
    """Write a labelled FASTA file for `train`, and return the number of sets in it.

    `groups` holds ortholog groups in the form that `train` reads sets; `regions` is a coordinate table.

    Raises:
        InputError: If no region keeps `fewest` homologs.
        OutputError: As `write_results` does.
        ProgramError: If the `regions` extra is not installed.
    """
    if fewest < 2 or not 0 <= redundancy < 1:
        raise InputError("fewest must be 2 or more, and redundancy from 0 to below 1")
    destination = Destination(output, [groups, regions], force=force, is_own=is_homolog_sets)
    workers = thread_count(threads)
    spans = read_spans(regions)
    members = defaultdict(list)
    for member in read_source(Path(groups), 0):
        members[member.label.superfamily].append(Protein(member.id, member.sequence))
    check_named(spans, {protein.id for group in members.values() for protein in group})
    references = [cut(p, span) for group in members.values() for p in group for span in spans_of(p, spans)]
    counts = np.bincount(np.frombuffer("".join(r.sequence for r in references).encode(), np.uint8))
    saturation = max(0.5, 1 - np.square(counts / counts.sum()).sum())
    names = [n for n, group in members.items() if len(group) >= fewest and any(p.id in spans for p in group)]

    def sets_of(name: str) -> list[list[Protein]]:
        group = members[name]
        rows = align(group)
        return [
            _homologs(group, rows, k, span, saturation, redundancy)
            for k, protein in enumerate(group)
            for span in spans_of(protein, spans)
        ]

    count = 0

    def texts() -> Iterator[str]:
        nonlocal count
        report = progress("aligning")
        for done, sets in enumerate(ordered_map(sets_of, names, workers)):
            for regions in (regions for regions in sets if len(regions) >= fewest):
                # The group is the fold, so that training holds whole groups out.
                fold, name = (
                    "_".join(text.replace("/", "_").split()) for text in (names[done], regions[0].id)
                )
                count += 1
                yield "".join(f">{r.id} {fold}/{name}/{name}\n{r.sequence}\n" for r in regions)
            report(done + 1, len(names))
        if not count:
            raise InputError(
                f"no region kept {fewest} homologs (the largest group has {max(map(len, members.values()))} "
                "proteins); check that a group's proteins share one label, add species, or lower --fewest"
            )

    destination.write(texts())
    log.info("%d of %d regions have %d or more homologs", count, len(references), fewest)
    return count
