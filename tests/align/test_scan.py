import os
import subprocess
import sys

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from homsearch.align.blosum import blosum62
from homsearch.align.profiles import codes
from homsearch.align.scan import SATURATED, scan, scan_table
from homsearch.io.sequences import AMINO_ACIDS


def scanned(query, targets):
    bounds = np.cumsum([0, *map(len, targets)])
    letters = np.frombuffer("".join(targets).encode(), np.uint8)
    return scan(scan_table(blosum62()[codes(query)]), 12, 1, letters, bounds[:-1], bounds[1:]).tolist()


def plain(query, target):
    match = blosum62()[np.ix_(codes(query), codes(target))].tolist()
    best, gaps = np.zeros((2, len(query) + 1, len(target) + 1), int).tolist()
    for i, j in np.ndindex(len(query), len(target)):
        matched, gap = best[i][j] + match[i][j], max(gaps[i][j + 1], gaps[i + 1][j])
        best[i + 1][j + 1], gaps[i + 1][j + 1] = max(matched, gap, 0), max(matched - 12, gap - 1)
    return min(SATURATED, max(map(max, best)))


def test_the_scan_equals_its_recurrence_and_bounds_smith_waterman():
    rng = np.random.default_rng(0)

    def random(longest):
        return "".join(rng.choice(list(AMINO_ACIDS + "X"), rng.integers(1, longest)))

    query = "".join(rng.choice(list(AMINO_ACIDS), 61))
    targets = [random(9) for _ in range(100)] + [random(200) for _ in range(60)] + [query, "M"]
    targets += [random(70) + query[:k] + random(8) + query[k + k % 3 : 40] + random(70) for k in range(40)]
    targets = rng.permutation(targets).tolist()
    scores = scanned(query, targets)
    assert scores == [plain(query, target) for target in targets] and SATURATED in scores
    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1
    )
    assert (np.array(scores) >= [min(SATURATED, aligner.score(query, target)) for target in targets]).all()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="forces older x86 processors")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx2"), ("core2", "+ssse3"), ("x86-64", "")])
def test_older_processors_give_the_same_scores(name, features):
    check = "import test_scan; test_scan.test_the_scan_equals_its_recurrence_and_bounds_smith_waterman()"
    env = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", check], cwd=os.path.dirname(__file__), env=env, check=True)
