"""Search labelled domains, and compare with other programs."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from homsearch.engine.searcher import Searcher, Stored
from homsearch.evaluate.measures import Judgement, Ranked, wilcoxon
from homsearch.evaluate.plots import draw
from homsearch.evaluate.tables import read_hit_table
from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index
from homsearch.index.shard import record_hash
from homsearch.io.labels import Label, parse_label
from homsearch.io.sequences import Protein, Source, first_few, read_proteins
from homsearch.options import DEVICE, EFFORT, ITERATIONS, MODEL, Effort, Options
from homsearch.report.figures import drawing
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages
from homsearch.workflows.indexing import build_index


def read_labels(proteins: Sequence[Protein], source: Source) -> dict[str, Label]:
    labels = {protein.id: parse_label(protein) for protein in proteins}
    if bad := [name for name, label in labels.items() if label.family == label.fold]:
        raise InputError(
            f"{source} needs headers like '>d1dlwa_ a.1.1.1' or '>12asA00 3.30.930.10': {first_few(bad)}"
        )
    if twice := [name for name, count in Counter(protein.id for protein in proteins).items() if count > 1]:
        raise InputError(f"{source} has identifiers that occur twice: {first_few(twice)}")
    return labels


def rank_stored(
    searcher: Searcher,
    names: Sequence[str],
    queries: Sequence[str],
    options: Options,
    progress: Stages,
    source: Index | None = None,
) -> dict[str, Ranked]:
    """Every candidate of each query. The queries are in `source` or the index, which hold `names`."""
    numbers = {name: number for number, name in enumerate(names)}
    stored = Stored(source or searcher.index, [numbers[query] for query in queries])
    rankings = searcher.rankings(stored, replace(options, qvalue=1), progress("searching"))
    return {query: Ranked.of(ranking, names) for query, ranking in zip(queries, rankings, strict=True)}


def benchmark(
    database: Source,
    *,
    queries: Source | None = None,
    hits: Sequence[Source] = (),
    index: str | Path | None = None,
    model: str | Path | None = None,
    effort: Effort = EFFORT,
    iterations: int = ITERATIONS,
    plot: str | Path | None = None,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> dict[str, dict[str, float]]:
    """The measures of `homsearch` and of each table in `hits`, which also gets Wilcoxon p-values.

    `index` keeps the database's index for later runs; without it, a temporary one is built.
    """
    options = Options(effort=effort, iterations=iterations)
    proteins = list(read_proteins(database))
    labels = read_labels(proteins, database)
    asked = list(dict.fromkeys(protein.id for protein in read_proteins(queries))) if queries else list(labels)
    if unknown := [name for name in asked if name not in labels]:
        raise InputError(f"{len(unknown)} of the queries are not in {database}: {first_few(unknown)}")
    others = {str(table): Judgement(read_hit_table(table, labels), asked, labels) for table in hits}
    with (
        drawing(plot, inputs=[database, queries, *hits]) as figure,
        tempfile.TemporaryDirectory(prefix="homsearch-") as scratch,
    ):
        folder = Path(index or scratch)
        if model is None and index and (folder / MANIFEST).exists():
            built = Index(folder)
            if built.database.table("record_hashes").tolist() != list(map(record_hash, proteins)):
                raise InputError(f"{folder} is not an index of {database}; choose another --index")
        else:
            built = build_index(
                proteins,
                index=folder,
                model=model or MODEL,
                device=device,
                threads=threads,
                progress=progress,
            )
        searcher = Searcher(built, device=device, threads=threads)
        ours = Judgement(rank_stored(searcher, list(labels), asked, options, progress), asked, labels)
        if figure:
            draw(figure, {"homsearch": ours, **others})
    tests = ("roc1", "roc50")
    return {"homsearch": ours.summary()} | {
        name: other.summary() | {f"wilcoxon_{measure}": wilcoxon(ours, other, measure) for measure in tests}
        for name, other in others.items()
    }
