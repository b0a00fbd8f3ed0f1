import shutil

import numpy as np
import pytest
from conftest import DATA, fasta, figures
from typer.testing import CliRunner

import homsearch
from homsearch import InputError, Protein
from homsearch.cli import app
from homsearch.engine.enriching import DEPTH, MARGIN, EnrichingSearcher
from homsearch.index.reader import Index
from homsearch.io.queries import HomologSet
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.options import Options

ACP = "MSTIEERVKKIIGEQLGVKQEEVTNNASFVEDLGADSLDTVELVMALEEEFDTEIPDEEAEKITTVQAAIDYINGHQA"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
QUERY = Protein("mine", ACP + UBIQUITIN, "two domains")


def mutated(sequence, share, seed):
    rng = np.random.default_rng(seed)
    return "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < share else old for old in sequence)


def flanked(sequence, seed):
    return mutated("A" * 100, 1, seed) + sequence + mutated("A" * 100, 1, seed + 1000)


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    """Twelve relatives of each domain, a copy of the query, and unrelated proteins."""
    proteins = [Protein(f"acp{k}", flanked(mutated(ACP, 0.48, k), k + 100)) for k in range(12)]
    proteins += [Protein(f"ubiquitin{k}", mutated(UBIQUITIN, 0.48, k + 20)) for k in range(12)]
    proteins += [Protein(f"unrelated{k}", flanked("", k + 200)) for k in range(12)]
    return fasta(tmp_path_factory.mktemp("large") / "large.fa", [*proteins, Protein("copy", QUERY.sequence)])


@pytest.fixture(scope="module")
def large(large_file):
    return homsearch.build_index(large_file, index=large_file.parent / "index", model="fast", vectors=False)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """`far` descends from a relative in the large database, and has little left of the query."""
    proteins = [Protein("far", mutated(mutated(ACP, 0.48, 3), 0.3, 50)), Protein("near", UBIQUITIN)]
    proteins += [Protein(f"other{k}", flanked("", k + 300)) for k in range(4)]
    return homsearch.build_index(proteins, index=tmp_path_factory.mktemp("target"), model="fast")


def test_a_family_has_stretches_of_relatives_and_few_to_embed_for_each_domain(large, target):
    family = EnrichingSearcher(target, large, device="cpu", threads=1).family(QUERY)
    first, *relatives = family.members
    assert first == QUERY and len(relatives) > 4 * DEPTH
    assert all(relative.id.startswith(("acp", "ubiquitin")) for relative in relatives)
    for relative, path in zip(relatives, family.paths[1:], strict=True):
        assert path[0, 1] <= MARGIN and len(relative.sequence) - path[-1, 1] <= MARGIN + 1
        assert np.mean([QUERY.sequence[i] == relative.sequence[j] for i, j in path]) > 0.3
    embedded = [relatives[k].id[:3] for k in family.averaged]
    assert embedded.count("acp") == embedded.count("ubi") == DEPTH


def test_a_sets_own_members_stay(large, target):
    given = HomologSet([QUERY, Protein("given", mutated(ACP, 0.3, 70))])
    searcher = EnrichingSearcher(target, large, device="cpu", threads=1)
    family = searcher.family(given)
    assert family.members[:2] == given.members and family.averaged[0] == 0
    (result,) = searcher.search([given], Options())
    assert result.query == QUERY and result.hits


def test_relatives_strengthen_a_hit_that_keeps_the_users_coordinates(large, target):
    (alone,) = homsearch.query(QUERY, index=target, qvalue=1, iterations=1, effort="quick")
    (enriched,) = homsearch.query(QUERY, index=target, enrich=large, iterations=1, effort="quick")
    hits = {hit.target.id: hit for hit in enriched.hits}
    assert hits.keys() == {"far", "near"} and enriched.query == QUERY
    assert hits["far"].score > max(hit.score for hit in alone.hits if hit.target.id == "far")
    assert hits["near"].aligned == (UBIQUITIN, UBIQUITIN) and hits["near"].qstart == len(ACP) + 1


def test_a_file_enriches_as_its_index_does(large, large_file, target, tmp_path):
    expected = figures(homsearch.query(QUERY, index=target, enrich=large.folder))
    stored = homsearch.build_index(QUERY, index=tmp_path, model="fast")
    assert expected == figures(homsearch.query(stored, index=target, enrich=large_file, threads=1))
    assert expected != figures(homsearch.query(QUERY, index=target))


def test_the_command_enriches_and_spares_the_large_database(large_file, tmp_path):
    large_file = shutil.copy(large_file, tmp_path)
    database = fasta(tmp_path / "targets.fa", [Protein("near", UBIQUITIN)])
    words = ["search", QUERY.sequence, str(database), "--model", "fast", "--enrich", large_file]
    assert "near" in CliRunner().invoke(app, words).stdout
    assert CliRunner().invoke(app, [*words, "--output", large_file, "--force"]).exit_code != 0
    assert (tmp_path / "large.fa").read_text().startswith(">acp0")


def test_what_cannot_be_enriched_is_refused(large, target, tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*missing"):
        homsearch.query(QUERY, index=target, enrich=tmp_path / "missing")
    with pytest.raises(InputError, match="one machine"):
        homsearch.query(QUERY, index=target, enrich=large, scheduler="unused")
    with pytest.raises(InputError, match="a model that aligns"):
        homsearch.query(QUERY, index=Index(DATA / "format2/idr"), enrich=large)
