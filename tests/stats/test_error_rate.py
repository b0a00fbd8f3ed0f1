"""The shipped calibration, on sets that are unrelated to each other."""

import pytest
from conftest import DATA

import homsearch
from homsearch.stats.scorers import scorers_of


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    return homsearch.build_index(DATA / "sets.fa", index=tmp_path_factory.mktemp("sets"), model="fast")


def false_hits_a_query(sets, effort):
    results = list(homsearch.query(sets, index=sets, effort=effort, evalue=1))
    others = {
        (result.query.id, hit.number)
        for result in results
        for hit in result.hits
        if hit.target.description != result.query.description
    }
    return len(others) / len(results)


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_false_hits_come_at_about_the_rate_that_evalues_say(sets, effort, monkeypatch):
    """The bounds are wide, as 32 families are few. A null ten times too lenient must break them."""
    assert 0.15 < false_hits_a_query(sets, effort) < 2.5
    lenient = {name: scorer.raised({1: 0.1}).to_store() for name, scorer in scorers_of(sets.model).items()}
    monkeypatch.setattr(sets.model, "calibration", lenient)
    assert false_hits_a_query(sets, effort) > 2.5
