"""Searches without stored vectors, rounds, and the order of hits."""

import numpy as np
import pytest
from conftest import QUERIES, figures

import homsearch
from homsearch import Protein
from homsearch.engine import on_demand, vectors
from homsearch.engine.findings import Findings, Region
from homsearch.engine.scanning import Scanner
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.models.encoder import Encoder


@pytest.fixture
def letters(tmp_path, proteins):
    return homsearch.build_index(proteins[:30], index=tmp_path / "letters", model="fast", vectors=False)


@pytest.fixture
def embedded(monkeypatch):
    sequences, encode = [], Encoder.encode_batch
    monkeypatch.setattr(
        Encoder, "encode_batch", lambda self, batch: sequences.extend(batch) or encode(self, batch)
    )
    return sequences


def drifted(sequence, rng, rate):
    return "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < rate else letter for letter in sequence)


def test_quick_embeds_only_the_query(letters, proteins, embedded):
    (result,) = homsearch.query(proteins[0], index=letters, effort="quick")
    assert embedded == [proteins[0].sequence]
    assert result.hits[0].number == 0 and result.hits[0].distance is None


@pytest.mark.parametrize("large", [False, True])
def test_results_depend_on_neither_the_cache_nor_company_nor_threads(
    letters, proteins, embedded, monkeypatch, large
):
    monkeypatch.setattr(on_demand, "BUDGET", 1500)
    monkeypatch.setattr(on_demand, "EMBEDDED_RESIDUES", 0 if large else 10**9)
    alone = figures(homsearch.query(proteins[50], index=letters, qvalue=1, threads=1))
    assert 200 < sum(map(len, embedded[1:])) < 3000
    embedded.clear()
    assert figures(homsearch.query(proteins[50], index=letters, qvalue=1)) == alone and len(embedded) == 1
    assert figures(list(homsearch.query(proteins[48:52], index=letters, qvalue=1, threads=2))[2:3]) == alone


def test_full_effort_gives_the_hits_of_an_index_with_vectors(letters, small):
    ours, theirs = (homsearch.query(QUERIES, index=i, effort="full", qvalue=1) for i in (letters, small))
    assert figures(ours) == figures(theirs)


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_an_index_as_the_queries_equals_its_fasta(letters, small, proteins, effort):
    expected = figures(homsearch.query(proteins[:30], index=small, effort=effort))
    assert figures(homsearch.query(small, index=small, effort=effort)) == expected
    assert figures(homsearch.query(letters, index=small, effort=effort)) == expected


@pytest.fixture(scope="module")
def chain():
    """A made-up family in which each member has drifted from the one before."""
    rng = np.random.default_rng(0)
    members = ["".join(rng.choice(list(AMINO_ACIDS), 120))]
    for _ in range(24):
        members.append(drifted(members[-1], rng, 0.15))
    return [Protein(f"m{k}", sequence) for k, sequence in enumerate(members)]


def test_rounds_reach_further_and_lose_nothing(chain, proteins, tmp_path):
    index = homsearch.build_index([*chain[1:], *proteins], index=tmp_path, model="fast", vectors=False)
    first, third = (
        {
            hit.target.id: hit
            for r in homsearch.query(chain[0], index=index, effort="quick", iterations=n)
            for hit in reversed(r.hits)
        }
        for n in (1, 3)
    )
    assert len(third) >= len(first) + 4 and all(name.startswith("m") for name in third)
    for name, hit in first.items():
        assert third[name].evalue <= hit.evalue
        assert hit.evalue > 1e-10 or third[name].cigar == hit.cigar


def test_every_row_of_an_alignment_counts(chain, tmp_path):
    rows = [chain[0]] * 200 + chain[1:20]  # The telling rows come long after the first hundred.
    (tmp_path / "rows.a3m").write_text("".join(f">r{k}\n{row.sequence}\n" for k, row in enumerate(rows)))
    alone, together = (
        figures(homsearch.search(query, chain[-1], model="fast", effort="quick", evalue=1e-8))
        for query in (chain[0], tmp_path / "rows.a3m")
    )
    assert (len(alone), len(together)) == (0, 1)


def test_score_and_evalue_give_one_order(index, proteins):
    for result in homsearch.query(proteins[:5], index=index, qvalue=1):
        assert [hit.evalue for hit in result.hits] == pytest.approx(
            [100 * np.exp(-hit.score) for hit in result.hits]
        )
        assert result.hits[0].score == max(hit.score for hit in result.hits)


def test_two_distant_globins_by_themselves_are_a_likely_pair(named):
    """They share 13% of their letters, and the query's fold resembles many others."""
    (result,) = homsearch.search(named["P02135"], named["P91600"], qvalue=1)
    assert result.hits[0].evalue < 0.03


def test_a_pairs_pvalue_does_not_depend_on_the_rest_of_the_database(index, named):
    pair = named["P02135"], named["P91600"]
    (among_many,) = homsearch.query(pair[0], index=index, iterations=1, qvalue=1)
    (alone,) = homsearch.search(*pair, iterations=1, qvalue=1)
    assert alone.hits[0].score in [hit.score for hit in among_many.hits if hit.target == pair[1]]


def test_a_later_round_is_hardly_surer_than_its_weakest_member():
    def region(target, evidence):
        return Region(target, np.arange(20).repeat(2).reshape(-1, 2), np.ones(20), evidence, evidence)

    findings = Findings(np.zeros(20), 1000)
    findings.add([region(0, 90), region(1, 20)])
    findings.next_round()
    findings.add([region(2, 300), region(3, 200), region(4, 15)])
    sure, weakest, first, second, faint = findings.best(np.arange(5))
    assert (sure, weakest, faint) == (90, 20, 15) and weakest < second < first < weakest + 6


def test_a_growing_family_is_followed_on_a_shortlist(chain, proteins, tmp_path, monkeypatch):
    index = homsearch.build_index([*chain[1:], *proteins], index=tmp_path, model="fast", vectors=False)
    scans, scores = [], Scanner.scores
    monkeypatch.setattr(Scanner, "scores", lambda *args: scans.append(1) or scores(*args))

    def search():
        scans.clear()
        (result,) = homsearch.query(chain[0], index=index, effort="quick")
        return {hit.target.id for hit in result.hits}, len(scans)

    found, whole_scans = search()
    monkeypatch.setattr(vectors, "FEWEST_LISTED", 40)
    found_on_shortlist, fewer_scans = search()
    assert found_on_shortlist == found and len(found) > 15 and fewer_scans < whole_scans
