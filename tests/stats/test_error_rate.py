"""The shipped calibration, on sets that are unrelated to each other."""

import numpy as np
import pytest
from conftest import DATA

import homsearch


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    return homsearch.build_index(DATA / "sets.fa", index=tmp_path_factory.mktemp("sets"), model="fast")


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_false_hits_come_at_the_rate_that_evalues_say(sets, effort):
    """A null that is ten times too lenient or too strict falls outside these bounds."""
    results = list(homsearch.query(sets, index=sets, effort=effort, evalue=1))
    false = [
        min(hit.evalue for hit in result.hits if hit.number == number)
        for result in results
        for number in {
            hit.number for hit in result.hits if hit.target.description != result.query.description
        }
    ]
    assert 0.15 < len(false) / len(results) < 1.5
    assert np.count_nonzero(np.array(false) <= 0.1) / len(results) < 0.2
