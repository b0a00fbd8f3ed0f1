"""Two-dimensional maps of a database, or of one query's neighbours."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.index.reader import Index
from homsearch.io.labels import parse_label, read_label_table
from homsearch.io.sequences import Protein, Source, Sources
from homsearch.io.tables import Rows
from homsearch.models.windows import distances
from homsearch.options import QVALUE
from homsearch.report.figures import Plot, drawing
from homsearch.report.neighbourhood import neighbourhood
from homsearch.runtime.errors import InputError
from homsearch.runtime.extras import optional
from homsearch.runtime.parallel import Stages, no_stages, ordered_map, thread_count
from homsearch.workflows.searching import query as search

LINKS, TUPLES_EACH, RATE = 8, 300, 0.5
MOST_HITS, MOST_PROTEINS, COLOURS = 500, 200_000, 20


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

    def links(number: int) -> dict[int, float]:
        own = vectors[number : number + 1]
        near = index.neighbours.nearest(own, LINKS + 1).targets
        apart = distances(own, vectors[near], index.manifest.metric)[0]
        weights = np.exp(-10 * (apart - apart.min()))
        return dict(zip(near.tolist(), weights / weights.sum(), strict=True))

    size = len(vectors)
    features = sparse(list(ordered_map(links, range(size), threads)), size)
    task, epochs = ranking_task(features, np.arange(size)), 1 + TUPLES_EACH * size // EPOCH
    return features @ learn(features, [task], 2, RATE, epochs, progress("learning"))


def _labels(proteins: Sequence[Protein], table: Source | None) -> list[str | None]:
    """From a table, or else from headers that have SCOP or CATH codes."""
    if table:
        named = read_label_table(table, {protein.id for protein in proteins})
    else:
        named = {p.id: label for p in proteins if (label := parse_label(p)).family != label.fold}
    return [named[protein.id].superfamily if protein.id in named else None for protein in proteins]


def _draw(figure: Any, points: np.ndarray, labels: list[str | None], query: Protein | None) -> None:
    axes, size = figure.gca(), np.clip(8000 / len(points), 5, 50)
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


def draw_map(
    index: str | Path | None = None,
    *,
    query: Sources | None = None,
    qvalue: float = QVALUE,
    labels: Source | None = None,
    use_umap: bool = False,
    plot: Plot = None,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> Rows:
    """Each protein's place and label: of the whole index or, with `query`, of it and its significant hits."""
    opened = Index(index)
    with drawing(plot, (9, 7)) as figure:
        if query is not None:
            results = search(
                query, index=opened, qvalue=qvalue, max_hits=MOST_HITS, no_self=True, threads=threads
            )
            if len(results) > 1 or use_umap:
                raise InputError("a map of neighbours takes one query, and does not use UMAP")
            (result,) = results
            hits = list({hit.number: hit for hit in result.hits}.values())
            proteins, points = [result.query, *(hit.target for hit in hits)], neighbourhood(hits, opened)
        elif not 5 <= len(opened.database) <= MOST_PROTEINS:
            raise InputError(
                f"a map takes 5 to {MOST_PROTEINS:,} proteins; map one query's hits with --query"
            )
        else:
            read = [opened.database.read(number) for number in range(len(opened.database))]
            proteins, vectors = (
                [p for p, _ in read],
                np.stack([embedding.windows[0] for _, embedding in read]),
            )
            if use_umap:
                points = umap(vectors, opened.manifest.metric)
            else:
                points = _protembed_plane(opened, vectors, thread_count(threads), progress)
        names = _labels(proteins, labels)
        if figure:
            _draw(figure, points, names, None if query is None else proteins[0])
    return [
        {"id": p.id, "x": x, "y": y, "label": name}
        for p, (x, y), name in zip(proteins, points, names, strict=True)
    ]
