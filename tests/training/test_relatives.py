import numpy as np
import pytest
import torch

from homsearch.align import Scoring
from homsearch.align.profiles import codes
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.training.relatives import RELATED, Residues, candidates, consensus


def unit_rows(rng, count, length=110):
    rows = rng.normal(size=(count, 32))
    return np.rint(length * rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.int8)


def test_relatives_give_their_letters_and_vectors_where_they_align_and_strangers_nothing():
    rng = np.random.default_rng(0)
    family = unit_rows(rng, 60)
    own, distant, copy = (family + unit_rows(rng, 60, 40) for _ in range(3))
    vectors = [own, np.r_[distant[:20], distant[25:]], copy, unit_rows(rng, 60)]
    letters = codes("A" * 60 + "W" * 55 + "A" * 50 + "K" * 10 + "P" * 60)
    residues = Residues(np.concatenate(vectors), letters, np.cumsum([0, *map(len, vectors)]))
    mean, frequencies = consensus(residues, 0, np.array([[3, 1, 2, -1]]), Scoring(4, 1.4), RELATED)

    w, k, p = frequencies[:, [AMINO_ACIDS.index(letter) for letter in "WKP"]].T
    assert np.flatnonzero(w < 0.3).tolist() == [20, 21, 22, 23, 24]
    assert p.max() < 0.01 and k[0] < k[-1] < 0.05  # A near copy's letters count little.
    assert np.linalg.norm(mean - 1.0 * family) < 0.75 * np.linalg.norm(own - 1.0 * family)


@pytest.mark.parametrize(("count", "expected"), [(1, []), (8, [1, 2, 3, 4, 6])])
def test_candidates_are_the_nearest_then_ever_farther_proteins(count, expected):
    angles = 0.2 * np.arange(count)
    pooled = np.rint(100 * np.stack([np.cos(angles), np.sin(angles)], 1)).astype(np.int8)
    assert candidates(pooled, torch.device("cpu"))[0].tolist() == expected
