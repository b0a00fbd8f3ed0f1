"""Odd machines, signals, and the options that all commands share."""

import inspect
import os
import signal
import subprocess
import sys
import time
from annotationlib import Format

import pytest
import torch
from conftest import QUERIES, command, fasta, run

import homsearch
from homsearch.cli import _explain, interpreting, modelling, searching
from homsearch.models.esm.checkpoints import TRUNKS

# A command that cannot end by itself: it holds temporary files, and its main thread is deaf to signals.
STUCK = """
import hashlib, pathlib, sys, tempfile
from homsearch.cli.process import stop_on_signals
from homsearch.runtime.files import replacing
stop_on_signals()
index = tempfile.TemporaryDirectory(dir=sys.argv[1])
with replacing(pathlib.Path(sys.argv[1], "hits")) as partial:
    partial.touch()
    print(flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 10**8)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_even_a_stuck_command(tmp_path, number):
    with subprocess.Popen(
        [sys.executable, "-c", STUCK, tmp_path],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # The tests may run under nohup.
    ) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(number)
        assert process.wait(3) == 128 + number
    assert not list(tmp_path.iterdir())


def test_a_closed_standard_output_is_one_line(small):
    done = subprocess.run(
        command("query", QUERIES, "--index", small), stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1)
    )
    assert done.stderr == b"error: standard output is closed; name a file with --output\n"


def test_a_quiet_search_under_a_path_that_is_not_utf8(named, tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "trunk").symlink_to(TRUNKS["8M"].folder())
    proteins = fasta(folder / "p.fa", [named["P0A1A0"]])
    env = {"TMPDIR": str(folder), "HOMSEARCH_TRUNK": str(folder / "trunk")}
    done = run("search", proteins, proteins, "--model", "fast", "--quiet", "-o", folder / "hits.m8", env=env)
    assert done.stderr == "" and (folder / "hits.m8").read_text().split("\t")[2] == "100.0"


def test_running_out_of_memory_is_explained():
    with pytest.raises(RuntimeError) as caught:
        torch.empty(1 << 58)
    assert _explain(caught.value).startswith("out of memory")
    assert _explain(RuntimeError("a bug")) is None


def test_the_version():
    assert run("--version").stdout == f"homsearch {homsearch.__version__}\n"


@pytest.mark.parametrize(
    "cli",
    [
        searching.query, searching.search, searching.rbh, searching.cluster, interpreting.draw_map,
        interpreting.embed, modelling.train, modelling.homolog_sets, modelling.benchmark,
    ],
)  # fmt: skip
def test_python_has_the_same_options_and_defaults(cli):
    ours, theirs = (
        inspect.signature(f, annotation_format=Format.STRING).parameters
        for f in (cli, getattr(homsearch, cli.__name__))
    )
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in theirs.values())
    shared = ours.keys() & theirs.keys() - {"hits"}  # Typer needs None where Python has an empty tuple.
    assert "threads" in shared
    assert {name: ours[name].default for name in shared} == {name: theirs[name].default for name in shared}
