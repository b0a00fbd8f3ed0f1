import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from homsearch.align.blosum import LAMBDA, blosum62, blosum_profile, composition, path_scores
from homsearch.align.profiles import codes
from homsearch.align.traceback import STRIP_CELLS, best_path


def scores(a, b):
    query, target = (codes(sequence).astype(np.int32) for sequence in (a, b))
    path = best_path(blosum_profile(a), np.empty((len(b), 0), np.int32), target, STRIP_CELLS)
    return path_scores(blosum62(), query, composition(query), target, path)


def test_scores_equal_biopythons(named):
    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1
    )
    a, b = named["P02135"].sequence, named["K4G713"].sequence
    plain, adjusted = scores(a, b)
    assert plain / LAMBDA == pytest.approx(aligner.score(a, b)) and adjusted > 0.8 * plain


def test_a_shared_run_of_few_letters_earns_next_to_nothing(named):
    plain, adjusted = scores(named["P02135"].sequence + "Q" * 40, named["P0A1A0"].sequence + "Q" * 40)
    assert plain > 50 and adjusted < 8
