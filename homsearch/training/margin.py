"""The factor by which a fitted null must be raised for its E-values to hold on other folds too.

A null counts false pairs as if they came one at a time. They come in groups: a few folds have look-alikes,
and a false hit that joins the query's profile brings its family in the next round.
"""

from collections.abc import Mapping

import numpy as np

from homsearch.evaluate.measures import Ranked
from homsearch.io.labels import Label
from homsearch.training.scorer_fit import TRIMMED

FACTORS = 2 ** np.arange(0, 4.1, 0.25)
EVALUES = np.array([0.1, 1])  # Where the usual q-values cut, and a sample has enough false hits to tell.
RESAMPLES = 500
CONFIDENCE = 0.95


def fit_margin(hits: Mapping[str, Ranked], labels: Mapping[str, Label], labelled_share: float) -> float:
    """The least factor on the E-values at which most resamplings of the queries' folds keep to them.

    Only `labelled_share` of the database can give hits that are known to be false.
    """
    folds = {fold: k for k, fold in enumerate(sorted({labels[query].fold for query in hits}))}
    counts = np.zeros((len(folds), len(FACTORS), len(EVALUES)))
    queries = np.zeros(len(folds))
    for query, ranked in hits.items():
        fold = labels[query].fold
        false = [target in labels and labels[target].fold != fold for target in ranked.targets]
        evalues = np.sort(ranked.evalues[np.array(false, bool)])
        counts[folds[fold]] += np.searchsorted(evalues, EVALUES / FACTORS[:, None], side="right")
        queries[folds[fold]] += 1
    # As in the null, the few folds with the most false hits are taken to have mislabelled homologs.
    usual = np.argsort(counts[:, 0, 0])[: len(folds) - len(folds) // TRIMMED]
    counts, queries, size = counts[usual], queries[usual], len(usual)
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    rates = np.tensordot(draws, counts, 1) / (draws @ queries)[:, None, None]
    kept = (np.quantile(rates, CONFIDENCE, axis=0) <= labelled_share * EVALUES).all(1)
    return float(min(FACTORS[kept], default=FACTORS[-1]))
