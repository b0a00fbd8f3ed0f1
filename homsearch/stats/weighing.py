"""Fitting a score to labelled regions."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from homsearch.stats.calibration import Curve, Features
from homsearch.stats.fitting import tail_size

# Minus the logarithms of the p-values at which a score should find most: from the first false hit in a
# proteome to a sure hit in Swiss-Prot.
DEPTHS = np.array([8, 11, 14, 17])
SHALLOW = 5  # The same for a database of a few proteins, where random targets are the rivals.
TIP = 20  # The tip of a tail is its highest one in so many.


class Search(NamedTuple):
    """Regions, by their measurements, `query` and `pairs` of domains. Related ones also have a `share`."""

    related: Features
    unrelated: Features
    pairs: float  # Unrelated ones, in all that was searched.


def _rough_evidence(scores: np.ndarray, unrelated: np.ndarray, pairs: float) -> np.ndarray:
    """Under an exponential tail, whose mean past any point lies one nat of evidence beyond that point."""
    size = tail_size(len(unrelated))
    tip = max(1, size // TIP)
    highest = -np.partition(-unrelated, [tip - 1, size - 1])
    tip_mean, tail_mean = highest[:tip].mean(), highest[:size].mean()
    slope = np.log(size / tip) / (tip_mean - tail_mean + 1e-9)
    return np.log(pairs / tip) + 1 + slope * (scores - tip_mean)


def _missed(
    search: Search, true: np.ndarray, false: np.ndarray, deep: np.ndarray, shallow: np.ndarray
) -> float:
    """The homologs that are not significant or rank behind a false hit.

    `true` and `false` are scores. `deep` and `shallow` are the evidence of the true by the two nulls.
    """
    related, unrelated, pairs = search
    prices = np.log(related["pairs"])
    best_false = np.full(1 + np.append(related["query"], unrelated["query"]).max(), -np.inf)
    np.maximum.at(
        best_false, unrelated["query"], _rough_evidence(false, false, pairs) - np.log(unrelated["pairs"])
    )
    lead = _rough_evidence(true, false, pairs) - prices - best_false[related["query"]]
    faint = special.expit(np.c_[DEPTHS - deep[:, None], SHALLOW - shallow] + prices[:, None]).mean(1)
    return related["share"] @ (faint + special.expit(-2 * lead))


def fit_curves(
    searches: Sequence[Search], sample: Features, directions: Mapping[str, int], bent: Mapping[str, float]
) -> dict[str, Curve]:
    """The curves whose sum finds the most homologs. `sample` has the regions of random unrelated targets.

    A curve is a straight line, or bends at the quantile of the searches' unrelated regions that `bent` gives.

    Logistic regression would fit the bulk of the unrelated regions, whereas only their highest scores, in
    the worst search, decide what is significant. A slope keeps the sign of its direction, unless that is 0.
    """
    usual = searches[0].unrelated
    bends = {
        name: [float(np.quantile(usual[name], bent[name]))] if name in bent else [] for name in directions
    }
    pieces = [
        (name, low, high)
        for name in directions
        if usual[name].std() > 0
        for low, high in pairwise([-np.inf, *bends[name], np.inf])
    ]
    spread = np.array([usual[name].std() for name, _, _ in pieces])

    def columns(regions: Features) -> np.ndarray:
        return np.stack([regions[name].clip(low, high) for name, low, high in pieces], 1) / spread

    true = [columns(search.related) for search in searches]
    false = [columns(search.unrelated) for search in searches]
    random = columns(sample)
    total = sum(search.related["share"].sum() for search in searches)

    def loss(weights: np.ndarray) -> float:
        tails = [(rows @ weights, search.pairs) for rows, search in zip(false, searches, strict=True)]
        by_chance = random @ weights
        missed = 0.0
        for search, rows, (unrelated, _) in zip(searches, true, tails, strict=True):
            scores = rows @ weights
            evidence = reduce(np.minimum, (_rough_evidence(scores, *tail) for tail in tails))
            among_few = _rough_evidence(scores, by_chance, len(random))
            missed += _missed(search, scores, unrelated, evidence, among_few)
        return missed / total + (weights @ weights - 1) ** 2  # The scale makes no difference; hold it near 1.

    signs = np.array([directions[name] for name, _, _ in pieces])
    start = np.where(signs > 0, 1, 0.3 * signs)
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    found = optimize.minimize(loss, start / np.linalg.norm(start), method="SLSQP", bounds=bounds, tol=1e-7).x
    unit = np.ptp(_rough_evidence(np.arange(2), false[0] @ found, 1))  # Scores rise about as evidence does.
    slopes, owners = unit * np.round(found, 3) / spread, np.array([name for name, _, _ in pieces])
    return {
        name: _curve(bends[name], slopes[owners == name])
        for name in directions
        if slopes[owners == name].any()
    }


def _curve(bends: list[float], slopes: np.ndarray) -> Curve:
    x = [bends[0] - 1, bends[0], bends[0] + 1] if bends else [0.0, 1.0]
    return Curve(x, np.append(0, slopes.cumsum()).tolist())
