import pytest

from homsearch.evaluate.rankprop import ALPHA, rankprop
from homsearch.models.protembed.domains import sparse


def test_a_protein_takes_the_mean_score_of_its_own_hits():
    # The query finds 0. Protein 1 finds 0 and 3, and 0 finds 2, which finds nothing.
    network = sparse([{2: 0.0}, {0: 0.0, 3: 0.0}, {}, {}], 4)
    (scores,) = rankprop(network, sparse([{0: 0.0}], 4), sigma=1)
    assert scores == pytest.approx([1, ALPHA / 2, 0, 0])
