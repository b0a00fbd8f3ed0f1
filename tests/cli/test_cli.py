"""The real command line, on good days and bad."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time

import filelock
import pytest
from conftest import PROTEOME, QUERIES, command, fasta, figures, run

import homsearch

HEADER = "query target score evalue qvalue distance identity qstart qend qlen tstart tend tlen description"
# The command line with small shards, so that a few proteins give a kill several places to land.
SMALL_SHARDS = (
    "from homsearch.index import writer; writer.SHARD_RESIDUES = 1500, 1500; import homsearch.__main__"
)


def error(*args, **options):
    done = run(*args, ok=False, **options)
    assert done.stdout == ""
    return done.stderr.splitlines()[-1]


def start(*args):
    return subprocess.Popen(
        [sys.executable, "-P", "-c", SMALL_SHARDS, *map(str, args)], stderr=subprocess.DEVNULL
    )


def wait_for_shards(process, folder, count):
    while len(list(folder.glob("shard-*.h5"))) < count:
        assert process.poll() is None
        time.sleep(0.005)


def hits(index):
    return figures(homsearch.query(QUERIES, index=index, qvalue=1))


def test_build_then_query(tmp_path, named):
    assert "build-index" in error("query", QUERIES, cwd=tmp_path)
    fasta(tmp_path / "proteome.fasta", [named["K4G713"], named["P0A1A0"]])
    assert "residues/s" in run("build-index", "proteome.fasta", cwd=tmp_path).stderr
    done = run("query", "-", "--qvalue", 0.01, input=QUERIES.read_text(), cwd=tmp_path)
    header, row = done.stdout.splitlines()
    assert header.split("\t") == HEADER.split() and row.split("\t")[1] == named["K4G713"].id
    assert "no hits for sp|Q4UKL7|GLRX1_RICFE" in done.stderr
    shutil.copytree(tmp_path / "index/proteome", tmp_path / "index/other")
    assert "--index index/other or --index index/proteome" in error("query", QUERIES, cwd=tmp_path)
    assert run("query", QUERIES, cwd=tmp_path, env={"HOMSEARCH_INDEX": "index/other"}).stdout == done.stdout


def test_help_imports_nothing_heavy():
    check = "import sys, homsearch.cli; sys.exit(bool({'torch', 'numpy', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_bad_input_leaves_nothing_behind(tmp_path):
    (tmp_path / "dna.fa").write_text(">gene\n" + "ATGGCTTAA" * 20)
    assert "missing.fa" in error("build-index", PROTEOME, "missing.fa", cwd=tmp_path)
    assert "nucleotides" in error("build-index", "dna.fa", cwd=tmp_path)
    offline = {
        "HF_HOME": str(tmp_path / "empty"),
        "HF_HUB_CACHE": str(tmp_path / "empty"),
        "HF_HUB_OFFLINE": "1",
    }
    offline["HOMSEARCH_CACHE"] = str(tmp_path / "empty")
    assert "HF_HUB_OFFLINE" in error("build-index", PROTEOME, cwd=tmp_path, env=offline)
    assert not (tmp_path / "index").exists()


def test_a_closed_pipe_ends_quietly(small):
    process = subprocess.Popen(
        command("query", small, "--index", small, "--qvalue", 1),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert process.stdout.readline().startswith(b"query")
    process.stdout.close()
    messages = process.stderr.read().decode().splitlines()
    assert [line for line in messages if not line.startswith(("compiling", "searching"))] == []
    process.wait()


def test_killed_builds_and_adds_lose_nothing(proteins, tmp_path):
    first, folder = fasta(tmp_path / "first.fa", proteins[:50]), tmp_path / "index"
    build = "build-index", first, "--index", folder, "--model", "fast", "--threads", 1
    for shards in (1, 3):
        wait_for_shards(process := start(*build), folder, shards)
        process.kill()
        process.wait()
    assert "unfinished" in error("query", QUERIES, "--index", folder)
    assert start(*build).wait() == 0
    before, shards = hits(folder), len(list(folder.glob("shard-*.h5")))
    add = "add", PROTEOME, "--index", folder, "--threads", 1
    for more in (1, 3):
        wait_for_shards(process := start(*add), folder, shards + more)
        process.send_signal(19)  # SIGSTOP: the add is under way, and holds its lock.
        assert hits(folder) == before
        process.kill()
        process.wait()
    assert hits(folder) == before
    assert start(*add).wait() == 0
    assert hits(folder) == hits(homsearch.build_index(PROTEOME, index=tmp_path / "whole", model="fast"))
    assert not list(folder.glob("*.partial"))


def test_a_second_writer_is_turned_away(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"):
        assert "another homsearch" in error("build-index", QUERIES, "--index", tmp_path, "--model", "fast")


def test_a_full_disk_keeps_the_old_index(copy, small):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert "cannot write" in error("add", PROTEOME, "--index", copy, preexec_fn=limit)
    assert hits(copy) == hits(small) and not list(copy.glob("*.partial"))


def test_searching_writes_nothing_into_the_index(copy):
    before = {path: path.stat().st_mtime_ns for path in [copy, *copy.iterdir()]}
    for path in before:
        path.chmod(0o555)
    run("query", QUERIES, "--index", copy)
    assert {path: path.stat().st_mtime_ns for path in [copy, *copy.iterdir()]} == before
    copy.chmod(0o755)


def test_a_truncated_shard_is_named(copy):
    (shard,) = copy.glob("shard-*")
    os.truncate(shard, shard.stat().st_size // 2)
    assert f"{shard.name} is damaged" in error("query", QUERIES, "--index", copy)
    assert f"{shard.name} is damaged" in run("info", copy, ok=False).stdout


@pytest.mark.parametrize(
    ("change", "cause"), [({"homsearch_format": 99}, "upgrade"), ({"model": "default-1"}, "damaged")]
)
def test_a_newer_or_edited_manifest(copy, change, cause):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in error("query", QUERIES, "--index", copy)
