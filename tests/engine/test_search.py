import numpy as np
import pytest
from conftest import QUERIES, figures

import homsearch
from homsearch import Protein
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.runtime.errors import InputError
from homsearch.workflows.families import cover


def mutant(protein, name, rng, rate=0.1):
    return Protein(
        name, "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < rate else c for c in protein.sequence)
    )


def accessions(result):
    return [hit.target.id.split("|")[1] for hit in result.hits]


def test_haemoglobin_finds_distant_globins_and_nothing_else(index):
    globin, glutaredoxin = homsearch.query(QUERIES, index=index, qvalue=0.03)
    assert sorted(accessions(globin)) == ["K4G713", "P91593", "P91600", "Q8WPB1"]
    assert min(hit.identity for hit in globin.hits) < 22
    assert "Glutaredoxin" in glutaredoxin.hits[0].target.description
    assert "Q7X8R5" in accessions(glutaredoxin)  # A thioredoxin.


def test_every_protein_is_its_own_best_hit(index):
    for result in homsearch.query(index, index=index):
        best = result.hits[0]
        assert best.target == result.query and best.identity == 100 and best.qcov > 0.9


def test_results_depend_on_neither_company_nor_threads(index, proteins):
    together = list(homsearch.query(proteins[:5], index=index, qvalue=1, threads=2))
    assert figures(homsearch.query(proteins[3], index=index, qvalue=1, threads=1)) == figures(together[3:4])
    assert len({hit.number for hit in together[3].hits}) == len(proteins)


def test_a_threshold_only_cuts_the_list(index):
    everything = figures(homsearch.query(QUERIES, index=index, qvalue=1))
    for limit in (0.001, 0.01, 0.2):
        assert figures(homsearch.query(QUERIES, index=index, qvalue=limit)) == [
            r for r in everything if r[4] <= limit
        ]
    assert figures(homsearch.query(QUERIES, index=index, evalue=3)) == [r for r in everything if r[3] <= 3]


def test_shuffled_proteins_find_next_to_nothing(index, proteins):
    rng = np.random.default_rng(0)
    shuffled = [Protein(p.id, "".join(rng.permutation(list(p.sequence)))) for p in proteins[:50]]
    assert sum(bool(result.hits) for result in homsearch.query(shuffled, index=index)) <= 1


def test_each_copy_of_a_domain_in_a_long_protein_gets_a_row(named, proteins):
    myoglobin = named["K4G713"].sequence
    filler = "".join(p.sequence for p in proteins[:20] if "lobin" not in p.description)
    long = Protein("long", filler[:900] + myoglobin + filler[900:1700] + myoglobin + filler[1700:1800])
    (there,) = homsearch.search(named["P02135"], [long, *proteins[20:25]])
    (back,) = homsearch.search(long, named["K4G713"])
    copies = [901, 1701 + len(myoglobin)]
    rows = [hit for hit in there.hits if hit.target.id == "long"]
    assert sorted(hit.tstart for hit in rows) == pytest.approx(copies, abs=25)
    assert sorted(hit.qstart for hit in back.hits) == pytest.approx(copies, abs=25)
    assert rows[0].score == pytest.approx(rows[1].score, abs=5)  # In nats. Their flanks differ.


def test_a_database_of_one_family_is_found_whole(named):
    rng, parent = np.random.default_rng(0), named["P0A1A0"]
    family = [mutant(parent, f"m{k}", rng, 0.2) for k in range(200)]
    (result,) = homsearch.search(parent, family, model="fast")
    assert len({hit.number for hit in result.hits}) == 200


def test_a_set_of_homologs_is_one_query(index, named):
    alone = next(iter(homsearch.query(named["P02135"], index=index, iterations=1, qvalue=1)))
    (together,) = homsearch.query(
        [named["P02135"], named["P91593"]], index=index, as_set=True, iterations=1, qvalue=1
    )
    scores = [dict(zip(accessions(r), (hit.score for hit in r.hits), strict=True)) for r in (alone, together)]
    assert together.query == alone.query and scores[1]["P91600"] > scores[0]["P91600"]


def test_filters(small, proteins):
    (capped,) = homsearch.query(proteins[0], index=small, qvalue=1, max_hits=3)
    assert len({hit.number for hit in capped.hits}) == 3 and capped.omitted == 27
    (others,) = homsearch.query(proteins[0], index=small, qvalue=1, no_self=True, min_coverage=0.1)
    assert others.hits and all(hit.number != 0 and hit.qcov >= 0.1 for hit in others.hits)


@pytest.mark.parametrize(
    "option", [{"qvalue": 5}, {"qvalue": float("nan")}, {"iterations": 0}, {"min_coverage": 80}]
)
def test_impossible_options_are_refused(small, option):
    with pytest.raises(InputError, match="choose a value"):
        homsearch.query("MKVLAW", index=small, **option)


def test_peptides_and_unknown_residues(proteins):
    odd = [Protein("three", "MKV"), Protein("one", "M"), Protein("unknown", "X" * 50)]
    results = list(homsearch.search(odd, [*odd, proteins[0]], model="fast", qvalue=1))
    assert [len(result.hits) for result in results] == [4, 4, 4]
    assert all(0 <= hit.qvalue <= 1 and np.isfinite(hit.score) for result in results for hit in result.hits)


def test_reciprocal_best_hits_prefer_the_closer_copy(named):
    rng, globin, carrier = np.random.default_rng(0), named["K4G713"], named["P0A1A0"]
    other = [mutant(globin, "paralog", rng, 0.35), mutant(globin, "ortholog", rng, 0.05), named["Q8L910"]]
    results = homsearch.rbh([globin, named["P02135"], carrier], other, model="fast")
    assert [[hit.target.id for hit in result.hits] for result in results] == [["ortholog"], [], []]


def test_a_fusion_protein_does_not_join_two_clusters(named, tmp_path):
    rng, parents = np.random.default_rng(0), {"a": named["K4G713"], "b": named["Q8L910"]}
    members = [mutant(parent, f"{name}{k}", rng) for name, parent in parents.items() for k in range(3)]
    fusion = Protein("fusion", parents["a"].sequence + parents["b"].sequence)
    families = homsearch.cluster(homsearch.build_index([fusion, *members], index=tmp_path, model="fast"))
    assert sorted(map(sorted, families.values())) == [["a0", "a1", "a2"], ["b0", "b1", "b2"], ["fusion"]]


def test_clusters_do_not_chain():
    assert cover([{1}, {0, 2}, {1, 3}, {2, 4}, {3}]) == {1: [1, 0, 2], 3: [3, 4]}
