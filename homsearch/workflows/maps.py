"""Two-dimensional maps of a database, or of one query's neighbours."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from homsearch.index.reader import Index
from homsearch.io.labels import parse_label, read_label_table
from homsearch.io.sequences import Protein, Source, Sources, as_list
from homsearch.io.tables import Rows
from homsearch.models.windows import distances
from homsearch.options import EFFORT, QVALUE, Effort
from homsearch.report.figures import Plot, drawing
from homsearch.report.found import Results
from homsearch.report.neighbourhood import neighbourhood
from homsearch.runtime.errors import InputError
from homsearch.runtime.extras import optional
from homsearch.runtime.parallel import Stages, no_stages, ordered_map, thread_count
from homsearch.workflows.searching import Place, open_index
from homsearch.workflows.searching import query as search

LINKS = 8  # The nearest neighbours that a protein is drawn towards.
TUPLES_EACH = 300  # Training examples for each protein.
RATE = 0.5
MOST_HITS = 500
MOST_PROTEINS = 200_000
COLOURS = 20


def umap(vectors: np.ndarray, metric: str) -> np.ndarray:
    reducer = optional("umap", "a UMAP").UMAP(
        min(15, len(vectors) - 1), metric=metric, random_state=0, n_jobs=1
    )
    with warnings.catch_warnings(action="ignore"):
        return reducer.fit_transform(vectors.astype(np.float32))


def _protembed_plane(index: Index, vectors: np.ndarray, threads: int, progress: Stages) -> np.ndarray:
    """ProtEmbed in two dimensions. A protein's nearest neighbours stand in for its PSI-BLAST hits."""
    from homsearch.models.protembed.domains import sparse
    from homsearch.models.protembed.learning import EPOCH, learn, ranking_task

    neighbours = index.neighbours
    assert neighbours  # The index has vectors.

    def links(number: int) -> dict[int, float]:
        own = vectors[number : number + 1]
        near = neighbours.nearest(own, LINKS + 1).targets
        apart = distances(own, vectors[near], index.manifest.metric)[0]
        weights = np.exp(-10 * (apart - apart.min()))
        return dict(zip(near.tolist(), weights / weights.sum(), strict=True))

    size = len(vectors)
    features = sparse(list(ordered_map(links, range(size), threads)), size)
    task = ranking_task(features, np.arange(size))
    epochs = 1 + TUPLES_EACH * size // EPOCH
    return features @ learn(features, [task], 2, RATE, epochs, progress("learning"))


def _labels(proteins: Sequence[Protein], table: Source | None) -> list[str | None]:
    """From a table, or else from headers that have SCOP or CATH codes."""
    if table:
        named = read_label_table(table, {protein.id for protein in proteins})
    else:
        named = {p.id: label for p in proteins if (label := parse_label(p)).family != label.fold}
    return [named[protein.id].superfamily if protein.id in named else None for protein in proteins]


def _draw(figure: Any, points: np.ndarray, labels: list[str | None], query: Protein | None) -> None:
    axes = figure.gca()
    size = np.clip(8000 / len(points), 5, 50)
    colours = optional("matplotlib", "a figure").colormaps["tab20"].colors
    axes.scatter(*points.T, size / 2, color="lightgrey", rasterized=len(points) > 5000)
    for (label, _), colour in zip(Counter(filter(None, labels)).most_common(COLOURS), colours, strict=False):
        axes.scatter(*points[[own == label for own in labels]].T, size, color=colour, label=f" {label[:30]}")
    if query:
        axes.scatter(
            *points[0], 200, facecolors="none", edgecolors="black", label=f" {query.id[:30]} (query)"
        )
    if query or any(labels):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xticks=[], yticks=[])


def _of_hits(results: Results) -> tuple[list[Protein], np.ndarray]:
    """One query, then its targets that have vectors, and their places."""
    (result,) = results
    hits = list({hit.number: hit for hit in result.hits if hit.distance is not None}.values())
    return [result.query, *(hit.target for hit in hits)], neighbourhood(hits, results.searcher.index)


def draw_map(
    index: Place = None,
    *,
    query: Sources | None = None,
    qvalue: float = QVALUE,
    effort: Effort = EFFORT,
    labels: Source | None = None,
    use_umap: bool = False,
    plot: Plot = None,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> Rows:
    """Each protein's place and label: of the whole index or, with `query`, of it and its significant hits.

    >>> [row["id"] for row in homsearch.draw_map(index, query=globin)]
    ['hemoglobin', 'myoglobin']
    """
    opened = open_index(index)
    opened.check_sources()
    opened.require_vectors()
    queries = [] if query is None else as_list(query)
    size = len(opened.database)
    with drawing(plot, (9, 7), [*queries, labels, *opened.sources]) as figure:
        if query is not None:
            if effort == "quick":
                raise InputError(
                    "a map needs vectors, which --effort quick does not use; choose normal or full"
                )
            results = search(
                queries, index=opened, qvalue=qvalue, effort=effort, max_hits=MOST_HITS, no_self=True,
                threads=threads,
            )  # fmt: skip
            if len(results) != 1 or use_umap:
                raise InputError("a map of neighbours takes one query, and does not use UMAP")
            proteins, points = _of_hits(results)
            names = _labels(proteins, labels)
        elif not 5 <= size <= MOST_PROTEINS:
            raise InputError(
                f"a map takes 5 to {MOST_PROTEINS:,} proteins; map one query's hits with --query"
            )
        else:
            read = [opened.database.read(number) for number in range(size)]
            proteins = [protein for protein, _ in read]
            names = _labels(proteins, labels)
            vectors = np.stack([embedding.windows[0] for _, embedding in read])
            if use_umap:
                points = umap(vectors, opened.manifest.metric)
            else:
                points = _protembed_plane(opened, vectors, thread_count(threads), progress)
        if figure:
            _draw(figure, points, names, None if query is None else proteins[0])
    return [
        {"id": p.id, "x": x, "y": y, "label": name}
        for p, (x, y), name in zip(proteins, points, names, strict=True)
    ]
