import shutil

import numpy as np
import pytest
from conftest import DATA, fasta, figures
from typer.testing import CliRunner

import homsearch
from homsearch import InputError, Protein
from homsearch.cli import app
from homsearch.engine import letters
from homsearch.engine.enriching import EnrichingSearcher
from homsearch.engine.relatives import DEPTH, MARGIN
from homsearch.index import writer
from homsearch.index.reader import Index
from homsearch.io.queries import HomologSet
from homsearch.io.sequences import AMINO_ACIDS
from homsearch.models.encoder import Encoder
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
    with pytest.raises(InputError, match="a model that aligns"):
        homsearch.query(QUERY, index=Index(DATA / "format2/idr"), enrich=large)


TARGETS = [Protein("acp", ACP), Protein("alone", flanked("", 400)), Protein("ubiquitin", UBIQUITIN)]


def vectors(index):
    return [index.database.read(k)[1].residues.tobytes() for k in range(len(index.database))]


@pytest.fixture
def embedded(monkeypatch):
    sequences = []
    encode = Encoder.encode_batch
    monkeypatch.setattr(
        Encoder, "encode_batch", lambda self, batch: sequences.extend(batch) or encode(self, batch)
    )
    return sequences


@pytest.fixture(scope="module")
def enriched(large, tmp_path_factory):
    return homsearch.build_index(
        TARGETS, index=tmp_path_factory.mktemp("e"), model="fast", enrich=large.folder
    )


def test_targets_move_towards_their_relatives_and_keep_their_letters(large, enriched, tmp_path, embedded):
    plain = homsearch.build_index(TARGETS, index=tmp_path, model="fast")
    assert [a == b for a, b in zip(vectors(plain), vectors(enriched), strict=True)] == [False, True, False]
    relatives = [Protein(str(k), mutated(ACP, 0.48, k)) for k in range(12)]
    before, after = (
        np.mean([result.hits[0].distance for result in homsearch.query(relatives, index=one, qvalue=1)])
        for one in (plain, enriched)
    )
    assert after < before
    (result,) = homsearch.query(QUERY, index=enriched)
    assert {hit.target: hit.aligned[1] for hit in result.hits} == {TARGETS[0]: ACP, TARGETS[2]: UBIQUITIN}

    embedded.clear()
    assert vectors(homsearch.build_index(tmp_path, enrich=large.folder)) == vectors(enriched)
    assert len(embedded) == len(TARGETS) + 2 * DEPTH
    embedded.clear()
    for enrich in (large.folder, None):
        assert vectors(homsearch.build_index(TARGETS, index=tmp_path, enrich=enrich)) == vectors(enriched)
    assert not embedded and homsearch.info(tmp_path).enriched_from == [str(large.folder)]


def test_an_enriched_build_resumes(large, enriched, tmp_path, monkeypatch, embedded):
    def stop(done, total):
        if done > len(ACP):
            raise KeyboardInterrupt

    monkeypatch.setattr(writer, "SHARD_RESIDUES", (1, 1))
    how = {"index": tmp_path, "model": "fast", "enrich": large.folder}
    with pytest.raises(KeyboardInterrupt):
        homsearch.build_index(TARGETS, progress=lambda _: stop, **how)
    with pytest.raises(InputError, match="another index"):
        homsearch.build_index(TARGETS, index=tmp_path, model="fast")
    embedded.clear()
    assert vectors(homsearch.build_index(TARGETS, **how)) == vectors(enriched) and ACP not in embedded


def test_add_and_merge_go_on_enriching(large_file, enriched, tmp_path):
    source = shutil.copy(large_file, tmp_path)
    homsearch.build_index(TARGETS[0], index=tmp_path / "a", model="fast", enrich=source)
    plain = homsearch.build_index(TARGETS[1], index=tmp_path / "b", model="fast")
    merged = homsearch.merge_indexes([tmp_path / "a", plain.folder], index=tmp_path / "deep/both")
    assert homsearch.info(merged.folder).enriched_from == [source]
    moved = shutil.move(source, tmp_path / "moved.fa")
    with pytest.raises(InputError, match="give its place with --enrich"):
        homsearch.add_to_index(TARGETS[2], index=merged.folder)
    homsearch.add_to_index(Protein("other", flanked("", 500)), index=merged.folder, enrich=moved)
    first, second, _, third = vectors(homsearch.add_to_index(TARGETS[2], index=merged.folder))
    assert [first, second, third] == vectors(enriched)
    with pytest.raises(InputError, match="is not enriched"):
        homsearch.add_to_index(TARGETS[2], index=plain.folder, enrich=moved)
    with pytest.raises(InputError, match="--no-vectors"):
        homsearch.build_index(TARGETS, index=tmp_path / "c", enrich=moved, vectors=False)


def test_seeds_find_relatives_too(large, tmp_path, monkeypatch, embedded):
    monkeypatch.setattr(letters, "SEEDED_RESIDUES", 0)
    homsearch.build_index(TARGETS, index=tmp_path, model="fast", enrich=large.folder)
    assert len(embedded) == len(TARGETS) + 2 * DEPTH
