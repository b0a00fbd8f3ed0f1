import numpy as np
import pytest

from homsearch.stats.calibration import Curve, Scorer, surprisal
from homsearch.stats.decoys import draw_decoys, markov_chain
from homsearch.stats.fitting import fit_null
from homsearch.stats.qvalues import qvalues, storey_pi0
from homsearch.stats.tail import fit_tail
from homsearch.stats.weighing import Search, fit_curves


@pytest.mark.parametrize("length", [50, 400])
def test_the_decoys_tail_recovers_a_known_null_by_length(length):
    rng = np.random.default_rng(0)
    lengths = rng.choice([50, 100, 200, 400], 200_000)
    tail = fit_tail(rng.exponential((lengths / 100) ** 0.3), lengths, tail_size=2000, shapes=(0.5, 2))
    statistics = np.array([1, 4, 12]) * (length / 100) ** 0.3
    assert -tail.log_pvalues(statistics, length) == pytest.approx([1, 4, 12], rel=0.07)


def test_a_null_from_selected_candidates_is_true_from_the_bulk_to_far_beyond_them():
    scores = np.random.default_rng(0).gumbel(size=2_000_000)  # Their rate is exp(-score).
    null = fit_null([(scores[scores > 5], len(scores))], scores[:8000], 1)
    points = np.array([-1.0, 0, 3, 6, 9, 12, 18])
    assert -null(points) == pytest.approx(points, abs=0.3, rel=0.06)
    heavier = fit_null(
        [(scores[scores > 5], len(scores)), (scores[scores > 5], len(scores) / 10)], scores[:8000], 1
    )
    assert heavier(points[-3:]) - null(points[-3:]) == pytest.approx(np.log(10), abs=0.05)


def slopes(related, unrelated, directions, bent):
    def regions(measured):
        count = len(next(iter(measured.values())))
        return measured | {"query": np.arange(count) % 20, "pairs": np.ones(count), "share": np.ones(count)}

    sample = {name: column[::50] for name, column in unrelated.items()}
    search = Search(regions(related), regions(unrelated), 200_000)
    return {name: np.diff(curve.y) for name, curve in fit_curves([search], sample, directions, bent).items()}


def test_a_bent_curve_ignores_noise_and_punishes_high_values():
    """One stranger in a hundred is biased, and gains as much on `score` as it shows on `bias`."""
    rng = np.random.default_rng(0)
    unrelated = dict(zip(("score", "bias"), rng.normal(size=(2, 200_000)), strict=True))
    extra = rng.exponential(4, 2000)
    for column in unrelated.values():
        column[:2000] += extra
    related = {"score": rng.normal(5, 1.5, 2000), "bias": rng.normal(size=2000)}
    found = slopes(related, unrelated, {"score": 1, "bias": -1}, {"bias": 0.9})
    low, high = found["bias"] / found["score"]
    assert high < -0.8 and low > 0.3 * high


def test_the_score_leans_on_evidence_with_a_light_tail_and_keeps_to_its_directions():
    """`steady` and `wild` part the bulk equally well, but one stranger in a thousand is high on `wild`."""
    rng = np.random.default_rng(0)
    unrelated = dict(zip(("steady", "wild", "against"), rng.normal(size=(3, 200_000)), strict=True))
    unrelated["wild"][:200] += rng.exponential(4, 200)
    related = {name: rng.normal(4, 1.5, 2000) for name in unrelated}
    directions = {"steady": 1, "wild": 1, "against": -1}
    weights = slopes(related, unrelated, directions, {})
    assert weights["steady"] > 3 * weights.get("wild", 0) >= 0 and "against" not in weights


def test_longer_proteins_pay_for_their_chances_and_scores_never_underflow():
    scorer = Scorer({"x": Curve([0, 1], [0, 1])}, Curve([0, 1], [0, -1]))
    evidence = scorer.evidence({"x": np.array([-50, 0, 10, 10, 5000.0])}, np.array([1, 1, 1, 3, 1]))
    assert surprisal(evidence) == pytest.approx([0, 0.4587, 10, 10 - np.log(3), 5000], abs=1e-3)


def test_unaligned_targets_count_as_tests():
    p = np.array([1e-6, 4e-4, 3e-4, 0.5])
    assert qvalues(p, 1000) == pytest.approx([1e-3, 0.4, 0.3, 1], rel=0.002)
    assert qvalues(p, 1000) == pytest.approx(qvalues(np.append(p, np.ones(996)), 1000)[:4])


def test_a_large_family_of_faint_hits_does_not_carry_itself():
    assert qvalues(np.full(200, 5e-5), 10_000).min() == pytest.approx(0.5 / (200**2 / 10_000), rel=0.001)
    among_sure = qvalues(np.repeat([1e-9, 5e-5], [51, 200]), 10_000)
    assert among_sure.max() == pytest.approx(0.5 / 50**0.75, rel=0.01)
    assert qvalues(np.full(200, 5e-3), 200).max() == pytest.approx(5e-3)
    p = np.random.default_rng(0).random(500) ** 8
    assert (np.diff(qvalues(p, 10_000)[np.argsort(p)]) >= 0).all()


def test_storey():
    uniform = np.linspace(0.002, 1, 600)
    assert storey_pi0(np.append(uniform, np.zeros(400)), 1000) == pytest.approx(0.6, abs=0.01)
    assert storey_pi0(np.zeros(20), 20) == 1
    assert storey_pi0(np.zeros(1000), 1000) == 0.25  # A database of one family.


def test_decoys_take_the_composition_but_not_the_family(proteins):
    family = proteins[0].sequence
    decoys = "".join(draw_decoys(markov_chain([family] * 3000), [500] * 20, np.random.default_rng(0)))
    assert sum(decoys[i : i + 6] in family for i in range(len(decoys) - 5)) < 20
    commonest = max(family, key=family.count)
    assert decoys.count(commonest) / len(decoys) == pytest.approx(
        family.count(commonest) / len(family), abs=0.03
    )
