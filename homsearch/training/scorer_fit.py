"""One scorer, from the regions that searches with labelled queries and with decoys have scored."""

from collections.abc import Sequence

import numpy as np

from homsearch.stats.calibration import Curve, Scorer
from homsearch.stats.fitting import fit_null
from homsearch.stats.scorers import BENT, WEIGHED
from homsearch.stats.weighing import Search, fit_curves
from homsearch.training.observing import RELATED, UNRELATED, Observations, Table, best_of_each_pair

FEWEST_RELATED = 300  # With fewer distant pairs than this, only the null is fitted.
TRIMMED = 60  # One superfamily or decoy in so many.


def _rows(table: Table, kept: np.ndarray) -> Table:
    return {name: column[kept] for name, column in table.items()}


def _groups(search: Observations) -> np.ndarray:
    return np.unique(search.groups, return_inverse=True)[1]


def _unrelated(search: Observations, name: str, curves: dict[str, Curve]) -> Table:
    """Less those of the groups of queries whose false hits are the strongest, which are seldom false.

    SCOP puts some ferredoxins in different folds, and reversed collagen is collagen still.
    """
    table = best_of_each_pair(search.searched[name], curves)
    table = _rows(table, table["truth"] == UNRELATED)
    groups = _groups(search)[table["query"]]
    worst = list(dict.fromkeys(groups[np.argsort(-table["score"])]))[: len(set(search.groups)) // TRIMMED]
    return _rows(table, ~np.isin(groups, worst))


def _related(search: Observations, name: str, curves: dict[str, Curve]) -> Table:
    """Each with its share. Large families would otherwise decide everything."""
    table = best_of_each_pair(search.searched[name], curves)
    table = _rows(table, table["truth"] == RELATED)
    queries, groups = table["query"], _groups(search)
    return table | {
        "share": 1 / np.bincount(queries)[queries] / np.sqrt(np.bincount(groups))[groups[queries]]
    }


def _fit_curves(name: str, curves: dict[str, Curve], observed: Sequence[Observations]) -> dict[str, Curve]:
    """The present `curves` choose each pair's region, and the groups to leave out."""
    searches = [
        Search(_related(one, name, curves), _unrelated(one, name, curves), one.unrelated_pairs)
        for one in observed
    ]
    if len(searches[0].related["query"]) < FEWEST_RELATED:
        return curves
    return fit_curves(searches, best_of_each_pair(observed[0].sampled[name], curves), WEIGHED[name], BENT)


def fit_scorer(name: str, start: Scorer, searches: Sequence[Observations]) -> Scorer:
    """The first search is of single labelled queries."""
    curves = _fit_curves(name, _fit_curves(name, start.curves, searches), searches)
    tails = [(_unrelated(search, name, curves)["score"], search.unrelated_pairs) for search in searches]
    sample = best_of_each_pair(searches[0].sampled[name], curves)
    return Scorer(curves, fit_null(tails, sample["score"], sample["pairs"].mean()))
