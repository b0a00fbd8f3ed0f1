import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import DATA, PROTEOME, ROOT, fasta, run

import homsearch
from homsearch import Protein
from homsearch.evaluate.measures import Judgement, Ranked
from homsearch.evaluate.tables import read_hit_table
from homsearch.io.labels import parse_label
from homsearch.io.sequences import read_proteins
from homsearch.runtime.errors import InputError

SCORER = ROOT.parent / "shared/tools/score_hits.py"


def labelled(codes):
    return {name: parse_label(Protein(name, "M", code)) for name, code in codes.items()}


def test_measures_of_a_worked_example():
    codes = {"q": "a.1.1.1 (A:) ASTRAL text", "family": "a.1.1.1", "r1": "a.1.1.2", "r2": "a.1.1.3"}
    labels = labelled(codes | {"cousin": "a.1.2.1", "stranger": "b.1.1.1"})
    ranked = Ranked(["q", "family", "cousin", "r1", "stranger", "r2"], np.arange(6) / 4, np.arange(6) / 45)
    scores = Judgement({"q": ranked}, ["q"], labels).summary()
    expected = {"roc1": 2 / 3, "roc50": 2.98 / 3, "roc1_remote": 0.5, "roc50_remote": 0.99, "family": 1}
    expected |= {"superfamily": 1 / 3, "fold": 0.5, "fdr@0.1": 1 / 3, "found@0.1": 2 / 3, "false@1": 1}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.skipif(not SCORER.exists(), reason="needs the reference scorer")
@pytest.mark.parametrize("cath", [False, True])
def test_measures_agree_with_the_reference_scorer(tmp_path, cath):
    rng = np.random.default_rng(0)
    codes = {
        f"d{k}": ".".join(["1" if cath else "a", *map(str, rng.integers(1, [6, 3, 4]))]) for k in range(120)
    }
    database = fasta(tmp_path / "db.fa", [Protein(name, "MKV", code) for name, code in codes.items()])
    rows = []
    for query in list(codes)[5:]:
        evalues = {t: rng.random() * (1 if code[:3] == codes[query][:3] else 9) for t, code in codes.items()}
        rows += [
            f"{query}\t{t}" + "\t0" * 8 + f"\t{evalues[t]}\t0\n"
            for t in sorted(evalues, key=evalues.get)[:90]
        ]
    (tmp_path / "hits").write_text("".join(rows))
    arguments = [SCORER, database, database, tmp_path / "hits", "--evalue-column", "11", *["--cath"] * cath]
    theirs = json.loads(subprocess.check_output([sys.executable, *arguments]))
    theirs["roc1_remote"] = theirs.pop("remote")
    ours = Judgement(read_hit_table(tmp_path / "hits", codes), list(codes), labelled(codes)).summary()
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=6e-4)


def test_only_psiblasts_last_round_counts(tmp_path):
    (tmp_path / "hits").write_text(
        "# Iteration: 1\na\tb\na\tc\n# Iteration: 2\na\tc\n\nSearch has CONVERGED!\n"
    )
    assert read_hit_table(tmp_path / "hits", {"a", "b", "c"})["a"].targets == ["c"]


def test_the_command_compares_and_draws(tmp_path):
    members = list(read_proteins(DATA / "sets.fa"))[:30]
    database = fasta(
        tmp_path / "db.fa", [Protein(p.id, p.sequence, f"a.{k // 3}.1.1") for k, p in enumerate(members)]
    )
    tables = [tmp_path / "one.m8", tmp_path / "two.m8"]
    for table in tables:
        table.write_text(f"{members[0].id}\t{members[1].id}" + "\t0" * 8 + "\t1e-9\t50\n")
    done = run(
        "benchmark", database, "--model", "fast", "--hits", *tables, "--plot", tmp_path / "roc.svg", "--json"
    )
    ours, first, second = json.loads(done.stdout).values()
    assert ours["roc1"] > 0.9 and first == second and first["roc1"] == pytest.approx(0.5 / 30)
    assert first["wilcoxon_roc1"] < 1e-4 and "Real false discovery rate" in (tmp_path / "roc.svg").read_text()


def test_unlabelled_proteins_are_refused():
    with pytest.raises(InputError, match="needs headers like"):
        homsearch.benchmark(PROTEOME)
