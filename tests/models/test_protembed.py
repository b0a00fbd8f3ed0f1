import base64
import re
import subprocess
import zlib

import numpy as np
import pytest
from conftest import DATA, fasta, figures, run
from scipy.sparse import eye_array

import homsearch
from homsearch import Protein
from homsearch.io.sequences import read_proteins
from homsearch.models.protembed import cache
from homsearch.models.protembed.domains import cut
from homsearch.models.protembed.hhsearch import HhSearch, make_profiles
from homsearch.models.protembed.learning import class_task, descend, learn
from homsearch.models.protembed.psiblast import PsiBlast
from homsearch.models.protembed.search_program import LINK, may_be_cut, printed_hits
from homsearch.runtime.errors import InputError

SETS = list(read_proteins(DATA / "sets.fa"))
NEW, DATABASE = SETS[0], SETS[1:]
QUICK = {"model": "protembed", "epochs": 3}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protembed")
    run(
        "build-index",
        fasta(folder / "db.fa", DATABASE),
        "--index",
        folder / "i",
        "--model",
        "protembed",
        "--epochs",
        3,
    )
    return folder / "i"


def family(result):
    return {hit.target.description for hit in result.hits}


def distance(index, a, b):
    (result,) = homsearch.query(a, index=index, qvalue=1)
    return next(hit.distance for hit in result.hits if hit.target == b)


def test_a_new_query_finds_its_family_with_alignments(built, tmp_path):
    (result,) = homsearch.query(NEW, index=built)
    assert family(result) == {NEW.description} and len(result.hits) == 2
    assert all(hit.identity > 20 and hit.qcov > 0.5 and hit.distance < 0.6 for hit in result.hits)
    page = run("query", NEW.sequence, "--index", built, "--format", "html").stdout
    assert (
        zlib.decompress(base64.b64decode(re.search('id="data-0">(.*?)<', page)[1])).count(b'"qstart":') == 2
    )
    assert homsearch.info(built).model.startswith("protembed")


def test_a_query_without_any_hit_is_reported_as_such(built):
    result, other = homsearch.query(["XXXXXXXXXXXX", NEW], index=built, qvalue=1)
    assert not result.placed and not result.hits and other.placed
    assert "cannot place" in run("query", "XXXXXXXXXXXX", "--index", built).stderr


def test_add_says_why_it_cannot(built):
    with pytest.raises(InputError, match="whole database"):
        homsearch.add_to_index(NEW, index=built)


def test_hhsearch_features(tmp_path):
    index = homsearch.build_index(DATABASE[:11], index=tmp_path, features="hhsearch", **QUICK)
    (result,) = homsearch.query(NEW, index=index)
    assert family(result) == {NEW.description} and index.database.read(0)[1].windows.shape == (1, 100)


def test_a_users_table_gives_what_our_own_searches_do(built, tmp_path):
    database = fasta(tmp_path / "db.fa", DATABASE)
    subprocess.run(["makeblastdb", "-in", database, "-dbtype", "prot"], check=True, capture_output=True)
    words = ["psiblast", "-query", database, "-db", database, "-num_iterations", "6", "-outfmt", "7"]
    subprocess.run([*words, "-out", tmp_path / "hits.m8"], check=True, capture_output=True)
    index = homsearch.build_index(database, index=tmp_path / "i", features=tmp_path / "hits.m8", **QUICK)
    assert figures(homsearch.query(SETS[:5], index=index)) == figures(homsearch.query(SETS[:5], index=built))
    shorter = [Protein(p.id, p.sequence[:30]) for p in DATABASE]
    with pytest.raises(InputError, match="does not fit"):
        homsearch.build_index(shorter, index=tmp_path / "j", features=tmp_path / "hits.m8", **QUICK)


@pytest.mark.parametrize("option", ["labels", "structure_pairs"])
def test_auxiliary_tasks_join_what_psiblast_cannot(tmp_path, option):
    database, table = DATABASE[:23], tmp_path / "table.csv"
    a, b, c, d = (database[k] for k in (3, 20, 9, 15))
    rows = {
        "labels": [f"{p.id},{p.description.replace(b.description, a.description)}" for p in database],
        "structure_pairs": ["a,b,tm", f"{a.id},{b.id},0.8", f"{c.id},{d.id},0.7", f"{a.id},{c.id},0.2"],
    }
    table.write_text("\n".join(rows[option]))
    plain = distance(homsearch.build_index(database, index=tmp_path / "i", **QUICK), a, b)
    taught = homsearch.build_index(database, index=tmp_path / "i", force=True, **QUICK, **{option: table})
    assert distance(taught, a, b) < plain - 0.02


def test_proteins_learn_to_lie_nearest_to_their_own_centroid(tmp_path):
    classes = np.arange(30) % 5
    w = learn(
        eye_array(35, format="csr"), [class_task(np.arange(30), classes, 30)], 32, 0.05, 1, lambda *_: None
    )
    assert np.abs(w[:30, None] - w[30:]).sum(2).argmin(1).tolist() == classes.tolist()
    (labels := tmp_path / "labels.tsv").write_text(
        "".join(f"{p.id}\t{p.description}\n" for p in DATABASE[:20])
    )
    plain = homsearch.build_index(DATABASE[:20], index=tmp_path / "i", **QUICK).model
    options = {"labels": labels, "label_task": "centroids", "force": True}
    taught = homsearch.build_index(DATABASE[:20], index=tmp_path / "i", **QUICK, **options).model
    assert taught.weights["protembed.w"].shape == plain.weights["protembed.w"].shape
    assert taught.checksum != plain.checksum


def test_a_database_of_few_large_families_keeps_them_apart(tmp_path):
    rng, parents = np.random.default_rng(0), [np.array(list(p.sequence[:80])) for p in SETS[:12:3]]
    mutants = [np.where(rng.random(len(p)) < 0.4, rng.permutation(p), p) for p in parents for _ in range(15)]
    database = [Protein(f"m{k}", "".join(mutant), str(k // 15)) for k, mutant in enumerate(mutants)]
    index = homsearch.build_index(database, index=tmp_path, model="protembed", epochs=20)
    assert all(family(result) == {result.query.description} for result in homsearch.query(index, index=index))


def test_recruited_domains_bridge_homologs_that_psiblast_cannot_join(tmp_path):
    rng = np.random.default_rng(0)
    ends = [next(p.sequence[:120] for p in part if len(p.sequence) >= 120) for part in (SETS, SETS[30:])]
    first, last = (np.array(list(sequence)) for sequence in ends)
    between = "".join(np.where(rng.random(120) < 0.5, first, last))
    a, b = (Protein(name, sequence) for name, sequence in zip("ab", ends, strict=True))
    database = [a, b, *SETS[60:90:3]]
    large = fasta(tmp_path / "large.fa", [Protein("bridge", "P" * 90 + between), *SETS[100:110]])
    plain = homsearch.build_index(database, index=tmp_path / "i", **QUICK)
    assert distance(plain, a, b) > 0.6
    enriched = homsearch.build_index(database, index=tmp_path / "i", enrich=large, force=True, **QUICK)
    assert distance(enriched, a, b) < 0.3 and len(enriched.database) == len(database)
    references = enriched.model.weights["protembed.letters"].tobytes().decode()
    assert between[20:100] in references and "P" * 30 not in references


def test_searches_resume_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "BATCH_RESIDUES", 500)
    searched, search = [], PsiBlast.search
    monkeypatch.setattr(PsiBlast, "search", lambda self, batch: searched.extend(batch) or search(self, batch))

    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        homsearch.build_index(DATABASE[:20], index=tmp_path, threads=1, progress=lambda _: stop, **QUICK)
    assert 0 < len(searched) < 20
    homsearch.build_index(DATABASE[:20], index=tmp_path, **QUICK)
    assert all(searched.count(protein.sequence) == 1 for protein in DATABASE[:20])


def test_a_fusion_is_cut_and_does_not_tie_its_families(tmp_path):
    a, b = (
        next(p for p in SETS if len(p.sequence) > 120 and p.description != other)
        for other in ("", NEW.description)
    )
    fusion = Protein("fusion", a.sequence + b.sequence)
    index = homsearch.build_index([*SETS[:40], fusion], index=tmp_path, **QUICK)
    assert len(index.database.read(40)[1].windows) == 2
    assert max(distance(index, a, fusion), distance(index, b, fusion)) < 0.5 < distance(index, a, b)


def test_fragments_of_one_domain_make_no_cut():
    spans = [(0, 200), (0, 190), (0, 140), (50, 200), (60, 150)]
    assert cut(200, np.array([(0, 1e-9, span, span) for span in spans], LINK)) == [0, 200]


def test_only_the_last_round_counts():
    text = (
        "# Iteration: 1\n# Query: s0\ns0\ts1\n# Iteration: 2\n# Query: s0\ns0\ts2\n\nSearch has CONVERGED!\n"
    )
    hits = printed_hits(text + "# Query: s1\n# 0 hits found\n", 2)
    assert [[row.target for row in rows] for rows in hits] == [["s2"], []]


def test_a_step_follows_the_gradient_of_the_margin_loss():
    import torch

    rng = np.random.default_rng(0)
    features, weights = rng.random((3, 5), np.float32), 0.01 * rng.standard_normal((5, 8), np.float32)
    tracked = torch.tensor(weights, requires_grad=True)
    query, near, far = torch.from_numpy(features) @ tracked
    (1 + (query - near).abs().sum() - (query - far).abs().sum()).backward()
    descend(
        weights,
        (np.arange(0, 20, 5), np.tile(np.arange(5), 3), features.ravel()),
        np.array([[0, 1, 2]]),
        0.05,
        1.0,
    )
    assert weights == pytest.approx((tracked - 0.05 * tracked.grad).detach().numpy(), abs=1e-6)


def test_missing_programs_and_misplaced_options_get_one_line(tmp_path):
    words = "build-index", DATA / "sets.fa", "--index", tmp_path / "i"
    error = run(*words, "--model", "protembed", "--features", "hhsearch", ok=False, env={"PATH": ""}).stderr
    assert error.count("\n") == 1 and "apt install ncbi-blast+ hhsuite" in error
    assert "--model protembed" in run(*words, "--sigma", 3, ok=False).stderr
    assert not (tmp_path / "i").exists()


@pytest.fixture(scope="module")
def large_family():
    rng, parent = np.random.default_rng(0), np.array(list(NEW.sequence[:50]))
    return ["".join(np.where(rng.random(50) < 0.1, rng.permutation(parent), parent)) for _ in range(520)]


def test_psiblast_reports_all_of_a_large_family(large_family):
    (links,) = PsiBlast(large_family, {}).search(large_family[:1])
    assert len(set(links["target"])) == 520


def test_hhsearch_reports_all_of_a_large_family(large_family):
    (profile,) = make_profiles(PsiBlast(large_family, {}), large_family[:1])
    prepared = {"profiles": np.tile(profile, 520), "profile_offsets": len(profile) * np.arange(521)}
    (links,) = HhSearch(large_family, prepared).search(large_family[:1])
    assert len(set(links["target"])) == 520


def test_kept_searches_that_stopped_at_500_targets_are_run_again(tmp_path):
    def hits(count):
        def search(batch):
            return [np.array([(k, 0, (0, 9), (0, 9)) for k in range(count)], LINK)]

        return len(cache.cached_map(search, ["MK"], tmp_path, 1, lambda *_: None, may_be_cut)[0])

    assert [hits(500), hits(520), hits(3)] == [500, 520, 520]
