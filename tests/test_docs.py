import doctest
import re
import shutil
from dataclasses import replace

import pytest
from conftest import ROOT, fasta

import homsearch
from homsearch import interpret

FUNCTIONS = [getattr(package, name) for package in (homsearch, interpret) for name in package.__all__]


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert "K4G713" in printed and "missing.fa" in printed and (tmp_path / "hits.m8").stat().st_size


@pytest.fixture(scope="module")
def examples(tmp_path_factory, named, proteins):
    """A folder with `proteins.fa`, and the names that docstrings use: its `index`, and the query `globin`."""
    folder = tmp_path_factory.mktemp("examples")
    others = sorted((p for p in proteins if "globin" not in p.description), key=lambda p: len(p.sequence))
    database = fasta(folder / "proteins.fa", [replace(named["K4G713"], id="myoglobin"), *others[:5]])
    index = homsearch.build_index(database, index=folder / "example", model="fast")
    return folder, {
        "homsearch": homsearch,
        "index": index,
        "globin": replace(named["P02135"], id="hemoglobin"),
    }


@pytest.mark.parametrize("function", [f for f in FUNCTIONS if ">>>" in (f.__doc__ or "")])
def test_a_docstring_runs(function, examples, monkeypatch):
    folder, names = examples
    monkeypatch.chdir(folder)
    name = function.__name__
    test = doctest.DocTestParser().get_doctest(function.__doc__, function.__globals__ | names, name, None, 0)
    assert not doctest.DocTestRunner(verbose=False).run(test).failed
