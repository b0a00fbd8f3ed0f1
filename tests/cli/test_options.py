from conftest import fasta
from typer.testing import CliRunner

import homsearch
from homsearch.cli import app


def test_index_may_be_repeated(named, tmp_path):
    sequence = named["P0A1A0"].sequence
    for name in "ab":
        homsearch.build_index(homsearch.Protein(name, sequence), index=tmp_path / name, model="fast")
    queries = fasta(tmp_path / "q.fa", [named["P0A1A0"]])
    arguments = [
        "query",
        queries,
        "--index",
        tmp_path / "a",
        "--index",
        tmp_path / "b",
        "--columns",
        "target",
    ]
    assert sorted(CliRunner().invoke(app, list(map(str, arguments))).stdout.split()) == ["a", "b", "target"]
