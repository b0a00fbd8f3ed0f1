"""Sparse logistic regression from a region's features to a label (Lu et al. 2022)."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.interpret.enrichment import MOST_DRAWN, owners_of, read_groups
from homsearch.interpret.features import NAMES, Features
from homsearch.io.sequences import Protein, Source, Sources, as_list, first_few, read_proteins
from homsearch.io.tables import Rows
from homsearch.options import REGION_MODEL
from homsearch.report.figures import Plot, drawing
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
FOLDS, INNER_FOLDS = 5, 3
PENALTIES = (0.5, 0.2, 0.08)  # To try, as shares of the one that would leave no feature.
NAMED = 5  # The features that are listed for a label.


def _folds(count: int, truth: np.ndarray, owners: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Whole proteins are held out, with the labelled ones spread evenly."""
    labelled = np.bincount(owners, truth) > 0
    present = np.random.default_rng(0).permutation(np.unique(owners))
    fold_of = np.zeros(len(labelled), int)
    fold_of[present[np.argsort(labelled[present], kind="stable")]] = np.arange(len(present)) % count
    return [
        (np.flatnonzero(fold_of[owners] != k), np.flatnonzero(fold_of[owners] == k)) for k in range(count)
    ]


def fit_classifier(values: np.ndarray, truth: np.ndarray, owners: np.ndarray) -> Any:
    """Both classes weigh the same. Cross-validation chooses the strength of the L1 penalty."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    strongest = len(truth) * np.abs(values[truth].mean(0) - values[~truth].mean(0)).max() / 4
    regression = LogisticRegression(l1_ratio=1, solver="newton-cd", class_weight="balanced", tol=1e-3)
    grid = {"alpha": strongest * np.array(PENALTIES)}
    search = GridSearchCV(regression, grid, scoring="roc_auc", cv=_folds(INNER_FOLDS, truth, owners))
    return search.fit(values, truth).best_estimator_


def held_out_auc(values: np.ndarray, truth: np.ndarray, owners: np.ndarray) -> float:
    """The mean over the folds, each judged by a classifier that never saw its proteins."""
    from sklearn.metrics import roc_auc_score

    areas = []
    for train, test in _folds(FOLDS, truth, owners):
        fitted = fit_classifier(values[train], truth[train], owners[train])
        areas.append(roc_auc_score(truth[test], fitted.decision_function(values[test])))
    return float(np.mean(areas))


def _usable_groups(labels: Source, regions: Sequence[Protein]) -> dict[str, np.ndarray]:
    """Every fold needs a protein with the label and one without."""
    groups = read_groups(labels, regions)
    owners = owners_of(regions)
    counts = {label: len(set(owners[inside])) for label, inside in groups.items()}
    small = [label for label, count in counts.items() if not FOLDS <= count <= len(set(owners)) - FOLDS]
    rule = f"{FOLDS} proteins with it and {FOLDS} without"
    if len(small) == len(groups):
        raise InputError(f"no label in {labels} has {rule}, which a classifier needs")
    if small:
        log.warning("left out %s: a label needs %s", first_few(small), rule)
    return {label: inside for label, inside in groups.items() if label not in small}


def classifiers(
    regions: Sources, labels: Source, *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """For each label, the cross-validated AUC, and the features with the largest positive weights."""
    regions = as_list(regions)
    with drawing(plot, inputs=[*regions, labels]) as figure:
        listed = list(read_proteins(regions))
        groups = _usable_groups(labels, listed)
        values = Features(model).zscores(listed)
        owners = owners_of(listed)
        rows = Rows()
        for label, inside in groups.items():
            (weights,) = fit_classifier(values, inside, owners).coef_
            names = " ".join(NAMES[k] for k in np.argsort(-weights)[:NAMED] if weights[k] > 0)
            auc = held_out_auc(values, inside, owners)
            rows.append({"label": label, "regions": int(inside.sum()), "auc": auc, "features": names})
        rows.sort(key=lambda row: -row["auc"])
        if figure:
            shown = rows[:MOST_DRAWN][::-1]
            titles = [row["label"][:50] for row in shown]
            figure.gca().barh(range(len(shown)), [row["auc"] for row in shown], tick_label=titles)
            figure.gca().set(xlabel="AUC", xlim=(0, 1))
    return rows


def predict_labels(
    regions: Sources, labels: Source, new: Sources, *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """Each new region's probability of each label, if the label is as common as it is among `regions`."""
    from scipy.special import expit, logit

    regions = as_list(regions)
    new = as_list(new)
    with drawing(plot, inputs=[*regions, labels, *new]) as figure:
        listed = list(read_proteins(regions))
        asked = list(read_proteins(new))
        groups = _usable_groups(labels, listed)
        features = Features(model)
        values = features.zscores(listed)
        new_values = features.zscores(asked)
        rows = Rows()
        for k, (label, inside) in enumerate(groups.items()):
            odds = fit_classifier(values, inside, owners_of(listed)).decision_function(new_values)
            chances = expit(odds + logit(inside.mean()))  # The fit took both classes as equally common.
            rows += [
                {"region": region.id, "label": label, "probability": chance}
                for region, chance in zip(asked, chances.tolist(), strict=True)
            ]
            if figure and k < MOST_DRAWN:
                figure.gca().hist(chances, bins=40, range=(0, 1), histtype="step", label=f" {label[:50]}")
        if figure:
            figure.gca().set(xlabel="Probability", ylabel="Regions")
            figure.gca().legend()
    return rows
