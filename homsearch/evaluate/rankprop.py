"""RankProp (Weston et al. 2004), the baseline that ProtEmbed is compared with."""

import numpy as np
from scipy.sparse import csr_array

from homsearch.models.protembed.domains import weigh

ALPHA = 0.95
ROUNDS = 20


def _shares(evalues: csr_array, sigma: float) -> csr_array:
    weights = weigh(evalues, sigma)
    return csr_array(weights / (weights.sum(1)[:, None] + 1e-30), dtype=np.float32)


def rankprop(network: csr_array, queries: csr_array, sigma: float) -> np.ndarray:
    """Scores as (queries, proteins). Both inputs hold E-values, with a row for each protein that searched.

    In each round, a protein gets the query's weight for it, and the weighted mean of its own hits' scores.
    """
    links = _shares(network, sigma)
    scores = start = _shares(queries, sigma).T.toarray()
    for _ in range(ROUNDS):
        scores = start + ALPHA * (links @ scores)
    return scores.T
