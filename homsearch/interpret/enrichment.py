"""Features and neighbours that go with a label."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.interpret.features import NAMES, Features
from homsearch.io.sequences import Protein, Source, Sources, as_list, read_proteins
from homsearch.io.tables import MISSING, Rows, read_rows
from homsearch.options import REGION_MODEL
from homsearch.report.figures import Plot, drawing
from homsearch.runtime.errors import InputError
from homsearch.runtime.openmp import load_faiss

FEWEST = 3  # Regions with a label, and without it.
MOST_DRAWN = 25
FIGURE_SIZE = (9, 6)


def _protein(region: Protein) -> str:
    return re.sub(r"/\d+-\d+$", "", region.id)


def owners_of(regions: Sequence[Protein]) -> np.ndarray:
    """The number of each region's protein."""
    return np.unique(list(map(_protein, regions)), return_inverse=True)[1]


def read_groups(source: Source, regions: Sequence[Protein]) -> dict[str, np.ndarray]:
    """For each label, which regions have it or lie in a protein that has it.

    The table has an identifier and a label in each row, or a header of labels over rows of 0 and 1.
    """
    table = [cells for _, cells in read_rows(source)]
    members = defaultdict(set)
    if table[1:] and {cell for cells in table[1:] for cell in cells[1:]} == {"0", "1"}:
        names = table[0][1:] if set(table[0][1:]) - {"0", "1"} else map(str, range(1, len(table[0])))
        labels = list(names)
        table = [
            [row[0], label] for row in table for label, on in zip(labels, row[1:], strict=False) if on == "1"
        ]
    for name, *cells in table:
        members[cells[0] if cells else "listed"].add(name)
    groups = {
        label: np.array([r.id in ids or _protein(r) in ids for r in regions])
        for label, ids in members.items()
    }
    groups = {
        label: kept
        for label, kept in groups.items()
        if label.lower() not in MISSING and FEWEST <= kept.sum() <= len(kept) - FEWEST
    }
    if not groups:
        raise InputError(
            f"no label in {source} has {FEWEST} of these regions and leaves {FEWEST} out; "
            "its first column must hold the identifiers of regions or of their proteins"
        )
    return groups


def _finished(rows: Rows, measure: str, figure: Any, names: Sequence[str]) -> Rows:
    """Add Benjamini and Hochberg's q-values over all rows, and draw the strongest."""
    from scipy.stats import false_discovery_control

    for row, qvalue in zip(rows, false_discovery_control([row["pvalue"] for row in rows]), strict=True):
        row["qvalue"] = qvalue
    rows.sort(key=lambda row: (row["pvalue"], -row[measure]))
    if figure:
        shown = rows[:MOST_DRAWN][::-1]
        titles = [" ".join(row[name][:50] for name in names) + f" (q = {row['qvalue']:.1g})" for row in shown]
        figure.gca().barh(range(len(shown)), [row[measure] for row in shown], tick_label=titles)
        figure.gca().set(xlabel=measure)
    return rows


def enriched_features(
    regions: Sources, labels: Source, *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """Student's t-test of each feature, between each label's regions and the rest.

    Welch's would call any rare feature depleted in a small group that happens to lack it.
    """
    from scipy.stats import ttest_ind

    regions = as_list(regions)
    with drawing(plot, FIGURE_SIZE, [*regions, labels]) as figure:
        listed = list(read_proteins(regions))
        rows = Rows()
        groups = read_groups(labels, listed)
        values = Features(model).values(listed).astype(float)
        varying = np.flatnonzero(values.std(0) > 0)
        for label, inside in groups.items():
            test = ttest_ind(values[inside][:, varying], values[~inside][:, varying])
            rows += [
                {"label": label, "feature": NAMES[number], "t": t, "pvalue": p}
                for number, t, p in zip(varying, test.statistic, test.pvalue, strict=True)
            ]
        return _finished(rows, "t", figure, ("label", "feature"))


def _nearest_elsewhere(vectors: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each region's nearest neighbour by cosine, among the regions of other proteins."""
    if not owners.any():
        raise InputError("these regions are all of one protein, so none has a neighbour in another")
    faiss = load_faiss()
    units = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    _, near = faiss.knn(units, units, int(np.bincount(owners).max()) + 1, faiss.METRIC_INNER_PRODUCT)
    return near[np.arange(len(near)), (owners[near] != owners[:, None]).argmax(1)]


def neighbour_enrichment(
    regions: Sources, labels: Source, *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """How often a labelled region's nearest neighbour in another protein has the label, against chance."""
    from scipy.stats import binom

    regions = as_list(regions)
    with drawing(plot, FIGURE_SIZE, [*regions, labels]) as figure:
        listed = list(read_proteins(regions))
        rows = Rows()
        groups = read_groups(labels, listed)
        nearest = _nearest_elsewhere(Features(model).zscores(listed), owners_of(listed))
        for label, inside in groups.items():
            size = int(inside.sum())
            shared = int(inside[nearest[inside]].sum())
            chance = (size - 1) / (len(listed) - 1)
            test = {"enrichment": shared / size / chance, "pvalue": binom.sf(shared - 1, size, chance)}
            rows.append({"label": label, "regions": size, "shared": shared, **test})
        return _finished(rows, "enrichment", figure, ("label",))
