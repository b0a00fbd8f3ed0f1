import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from homsearch.align.blosum import BITS, _best_bits, letter_profile, one_hot
from homsearch.stats.decoys import draw_decoys, markov_chain
from homsearch.stats.null import DOMAIN, MARGIN, Null
from homsearch.stats.qvalues import qvalues, storey_pi0
from homsearch.stats.tail import fit_tail


def exponential_tail(scale):
    rng = np.random.default_rng(0)
    lengths = rng.choice([50, 100, 200, 400], 200_000)
    values = rng.exponential(scale * (lengths / 100) ** 0.3)
    return fit_tail(values, lengths, tail_size=2000, shapes=(0.5, 2))


@pytest.mark.parametrize("length", [50, 400])
def test_the_tail_recovers_a_known_null_by_length(length):
    statistics = np.array([1, 4, 12]) * (length / 100) ** 0.3
    assert -np.log(exponential_tail(1).pvalues(statistics, length)) == pytest.approx([1, 4, 12], rel=0.07)


def test_the_larger_pvalue_wins_and_long_targets_get_more_chances():
    light, heavy = exponential_tail(0.5), exponential_tail(1)
    null, statistics = Null([light, heavy], 100), np.array([7.0, 10.0])
    assert null.pvalues(statistics, 100) == pytest.approx(MARGIN * heavy.pvalues(statistics, 100), rel=0.01)
    assert null.pvalues(10, 3 * DOMAIN) == pytest.approx(3 * null.pvalues(10, 100), rel=0.01)
    assert null.pvalues(null.needed(1e-5), 100) == pytest.approx(1e-5)


def test_unaligned_targets_count_as_tests():
    p = np.array([1e-6, 4e-4, 3e-4, 0.5])
    assert qvalues(p, 1000) == pytest.approx([1e-3, 0.4 / 3, 0.4 / 3, 1])
    assert qvalues(p, 1000) == pytest.approx(qvalues(np.append(p, np.ones(996)), 1000)[:4])


def test_a_large_family_of_faint_hits_does_not_carry_itself():
    assert qvalues(np.full(200, 5e-5), 10_000).min() == pytest.approx(0.5 / 14)
    assert qvalues(np.full(200, 5e-3), 200).max() == pytest.approx(5e-3)
    p = np.random.default_rng(0).random(500) ** 8
    assert (np.diff(qvalues(p, 10_000)[np.argsort(p)]) >= 0).all()


def test_storey():
    uniform = np.linspace(0, 1, 600)
    assert storey_pi0(np.append(uniform, np.zeros(400))) == pytest.approx(0.6, abs=0.01)
    assert storey_pi0(np.zeros(20)) == 1


def test_decoys_take_the_composition_but_not_the_family(proteins):
    family = proteins[0].sequence
    decoys = "".join(draw_decoys(markov_chain([family] * 3000), [500] * 20, np.random.default_rng(0)))
    assert sum(decoys[i : i + 6] in family for i in range(len(decoys) - 5)) < 20
    commonest = max(family, key=family.count)
    assert decoys.count(commonest) / len(decoys) == pytest.approx(
        family.count(commonest) / len(family), abs=0.03
    )


def test_letter_scores_equal_biopythons(named):
    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1
    )
    a, b = named["P02135"].sequence, named["K4G713"].sequence
    assert _best_bits(letter_profile(a), one_hot(b)) / BITS == pytest.approx(aligner.score(a, b), abs=0.01)
