import re
import shutil

from conftest import ROOT


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert (
        "K4G713" in printed and "cannot read missing.fa" in printed and (tmp_path / "hits.m8").stat().st_size
    )
