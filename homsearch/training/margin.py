"""The factors by which a fitted null must be raised for its E-values to hold on other folds too.

A null counts false pairs as if they came one at a time. They come in groups: a few folds have look-alikes,
and a false hit that joins the query's profile brings its family in the next round.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from homsearch.evaluate.measures import Ranked
from homsearch.io.labels import Label
from homsearch.training.scorer_fit import TRIMMED

FACTORS = 2 ** np.arange(0, 5.1, 0.25)
EVALUES = np.array([0.01, 0.1, 1])  # Each gets a factor, as groups weigh the more the rarer false hits are.
RESAMPLES = 500
CONFIDENCE = 0.95


def _false_counts(query: str, ranked: Ranked, labels: Mapping[str, Label]) -> np.ndarray:
    """For each factor and E-value."""
    false = [target in labels and labels[target].fold != labels[query].fold for target in ranked.targets]
    evalues = np.sort(ranked.evalues[np.array(false, bool)])
    return np.searchsorted(evalues, EVALUES / FACTORS[:, None], side="right")


def fit_margin(
    hits: Mapping[str, Ranked], labels: Mapping[str, Label], size: int, *, trims: bool
) -> dict[float, float]:
    """For some p-values, the least factor at which most resamplings of the queries' folds keep to them.

    Of the `size` proteins that were searched, only the labelled can give hits that are known to be false.
    With `trims`, the superfamilies that have the most strong false hits are taken to be mislabelled.
    """
    counts = {query: _false_counts(query, ranked, labels) for query, ranked in hits.items()}
    strong = Counter[str]()
    for query, own in counts.items():
        strong[labels[query].superfamily] += own[0, 0]
    mislabelled = {name for name, _ in strong.most_common(len(strong) // TRIMMED if trims else 0)}
    kept = [query for query in counts if labels[query].superfamily not in mislabelled]
    folds, places = np.unique([labels[query].fold for query in kept], return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(folds), np.full(len(folds), 1 / len(folds)), RESAMPLES)
    weights = draws[:, places] / draws[:, places].sum(1, keepdims=True)
    rates = np.tensordot(weights, np.stack([counts[query] for query in kept]), 1)
    holds = np.quantile(rates, CONFIDENCE, axis=0) <= len(labels) / size * EVALUES
    least = np.where(holds.any(0), FACTORS[holds.argmax(0)], FACTORS[-1])
    factors = np.maximum.accumulate(least[::-1])[::-1]
    return dict(zip((EVALUES / factors / size).tolist(), factors.tolist(), strict=True))
