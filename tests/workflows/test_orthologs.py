from dataclasses import replace

import pytest
from conftest import figures

import homsearch
from homsearch.models.encoder import Encoder


def mutated(protein, name, every, start=0):
    """A copy with every so many residues changed."""
    letters = list(protein.sequence)
    letters[start::every] = ["P" if old != "P" else "W" for old in letters[start::every]]
    return replace(protein, id=name, sequence="".join(letters))


def pairs(results):
    return {(hit.query.id, hit.target.id) for result in results for hit in result.hits}


def test_every_copy_of_a_best_hit_gets_a_row(named):
    protein = named["P0A1A0"]
    copies = [replace(protein, id=f"copy{k}") for k in range(6)]
    (result,) = homsearch.rbh(protein, [named["K4G713"], *copies], model="fast")
    assert sorted(hit.target.id for hit in result.hits) == [copy.id for copy in copies]


def test_recent_copies_are_co_orthologs_and_old_ones_are_not(named):
    ours = replace(named["K4G713"], id="a")
    theirs = mutated(ours, "b", 6)
    a = [ours, mutated(ours, "a_recent", 24, 3), mutated(ours, "a_old", 3, 1)]
    b = [mutated(theirs, "b_recent", 24, 8), theirs]
    how = {"model": "fast", "effort": "quick"}
    assert pairs(homsearch.rbh(a, b, **how)) == {("a", "b")}
    assert pairs(homsearch.rbh(a, b, co_orthologs=True, **how)) == {
        (x, y) for x in ("a", "a_recent") for y in ("b", "b_recent")
    }


def test_an_index_gives_the_rows_of_its_file_and_lends_its_model(named, tmp_path):
    a = [named["P0A1A0"], named["K4G713"]]
    b = [mutated(protein, f"b{k}", 5) for k, protein in enumerate(a)]
    index = homsearch.build_index(b, index=tmp_path / "b", model="fast")
    expected = figures(homsearch.rbh(a, b, model="fast"))
    assert len(expected) == 2 and figures(homsearch.rbh(a, tmp_path / "b")) == expected
    assert pairs(homsearch.rbh(index, index)) == {("b0", "b0"), ("b1", "b1")}
    with pytest.raises(homsearch.InputError, match="different models"):
        homsearch.rbh(a, index, model="sensitive")


def test_close_pairs_need_no_model(named, monkeypatch):
    monkeypatch.setattr(Encoder, "__init__", None)
    a = [replace(named["P0A1A0"], id="a0"), replace(named["K4G713"], id="a1")]
    b = [mutated(protein, f"b{k}", 5) for k, protein in enumerate(a)]
    assert pairs(homsearch.rbh(a, b)) == {("a0", "b0"), ("a1", "b1")}
    half = replace(a[1], id="half", sequence=a[1].sequence[:70])
    shorter = replace(b[1], sequence=b[1].sequence[10:])
    assert homsearch.cluster([*a, b[0], shorter, half], effort="quick") == {
        "a0": ["a0", "b0"], "a1": ["a1", "b1"], "half": ["half"],
    }  # fmt: skip
    assert ["a1", "half"] in homsearch.cluster([*a, half], effort="quick", min_coverage=0.3).values()
