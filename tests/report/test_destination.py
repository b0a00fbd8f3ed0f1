"""No output costs the user other data."""

import csv
import json
import os
import shutil
import stat
import sys
from compression import bz2, gzip, lzma, zstd
from dataclasses import replace

import h5py
import pytest
from conftest import PROTEOME, QUERIES, fasta
from typer.testing import CliRunner

import homsearch
from homsearch import OutputError, Protein
from homsearch.cli import app
from homsearch.models.model import load_model
from homsearch.report.destination import Destination
from homsearch.report.earlier import is_homolog_sets
from homsearch.report.figures import drawing


def cli(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def query(proteins):
    return min(proteins[:30], key=lambda protein: len(protein.sequence))


@pytest.fixture
def results(query, small):
    return homsearch.query(query, index=small, iterations=1)


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("options", [(), ("--format", "tsv"), ("--format", "a3m")])
def test_a_forgotten_name_destroys_no_genome(small, query, proteins, tmp_path, wrapped, options):
    first = tmp_path / "a.fa"
    shutil.copy(PROTEOME, first) if wrapped else fasta(first, proteins[40:44])
    before = first.read_bytes()
    command = "query", "--index", small, *options, "-o", first, fasta(tmp_path / "b.fa", [query])
    with pytest.raises(OutputError, match="holds sequences"):
        cli(*command)
    assert first.read_bytes() == before
    cli(*command, "--force")
    assert first.read_bytes() != before


@pytest.mark.parametrize(
    "format", [None, "tsv", "json", "blast6", "pairwise", "table", "fasta", "a3m", "html"]
)
@pytest.mark.parametrize("name", ["hits.fa", "hits.a3m"])
def test_a_command_can_run_again(results, tmp_path, name, format):
    homsearch.write_results(results, tmp_path / name, format=format)
    first = (tmp_path / name).read_bytes()
    homsearch.write_results(results, tmp_path / name, format=format)
    assert (tmp_path / name).read_bytes() == first


def test_earlier_homolog_sets_are_recognised(tmp_path):
    assert is_homolog_sets(fasta(tmp_path / "a.fa", [Protein("p/1-3", "MKV", "group/p_1-3/p_1-3")]))
    assert not is_homolog_sets(fasta(tmp_path / "a.fa", [Protein("p", "MKV", "group")]))


def test_a_copy_of_the_database_is_no_list_of_hits(results, proteins, tmp_path):
    with pytest.raises(OutputError, match="holds sequences"):
        homsearch.write_results(results, fasta(tmp_path / "db.fa", proteins[:30]), format="fasta")


def test_inputs_are_known_by_identity(query, tmp_path, monkeypatch):
    queries = fasta(tmp_path / "q.fa", [query])
    database = fasta(tmp_path / "db.fa", [query])
    index = homsearch.build_index(database, index=tmp_path / "index", model="fast")
    (tmp_path / "soft").symlink_to(queries)
    (tmp_path / "hard").hardlink_to(queries)
    for output in (tmp_path / "soft", tmp_path / "hard", database):
        with pytest.raises(OutputError, match="also an input"):
            homsearch.write_results(homsearch.query(queries, index=index), output, force=True)
    with pytest.raises(OutputError, match="also an input"):
        homsearch.embed(queries, queries, force=True)
    with queries.open() as file, pytest.raises(OutputError, match="also an input"):
        monkeypatch.setattr(sys, "stdin", file)
        Destination(queries, ["-"], force=True)


def test_a_folder_of_alignments_keeps_the_input(small, query, tmp_path):
    alignment = fasta(tmp_path / "q.a3m", [replace(query, id="q"), query])
    others = fasta(tmp_path / "other.fa", [query])
    with pytest.raises(OutputError, match="also an input"):
        cli("query", others, alignment, "--index", small, "--format", "a3m", "-o", tmp_path)
    assert sorted(tmp_path.iterdir()) == [others, alignment]


def test_indexes_and_models_are_not_written_into(copy, tmp_path):
    load_model("idr").save(tmp_path / "model")
    (tmp_path / "link").symlink_to(copy / "manifest.json")
    for path in (
        copy / "manifest.json",
        copy / "new",
        tmp_path / "link",
        tmp_path / "model/weights.safetensors",
    ):
        with pytest.raises(OutputError, match=r"part of (an index|a model)"):
            Destination(path, force=True)
    (tmp_path / "manifest.json").write_text('{"of": "another program"}')
    Destination(tmp_path / "hits.tsv")


def test_links_and_modes_are_kept(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o600)
    (link := tmp_path / "link.svg").symlink_to("real")
    with drawing(link):
        pass
    assert link.is_symlink() and "<svg" in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_a_failed_run_keeps_the_old_output(tmp_path):
    (path := tmp_path / "hits").write_text("old")
    with pytest.raises(ZeroDivisionError):
        Destination(path).write(str(1 / k) for k in (1, 0))
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
    with pytest.raises(OutputError, match="No such file"):
        Destination(tmp_path / "missing/hits")


def test_a_redirection_is_appended_to(tmp_path):
    (path := tmp_path / "all.tsv").write_text("old\n")
    with path.open("a") as file:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{file.fileno()}")
        Destination(tmp_path / "stdout").write(["new\n"])
    assert path.read_text() == "old\nnew\n"


def test_vectors_go_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        homsearch.embed([Protein(name, "MKVLEDHW") for name in ("x", "x", "x#2")], pipe, model="fast")
        (tmp_path / "got.h5").write_bytes(reader.read())
    with h5py.File(tmp_path / "got.h5") as file:
        assert {name: file[name].attrs["original_id"] for name in file} == {
            "x": "x",
            "x#2": "x#2",
            "x#3": "x",
        }
    assert pipe.is_fifo()


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_the_name_chooses_format_and_compression(results, query, tmp_path, suffix, module):
    homsearch.write_results(results, path := tmp_path / f"hits.JSON.{suffix}")
    assert json.loads(module.decompress(path.read_bytes()).splitlines()[0])["target"] == query.id


def test_no_identifier_becomes_a_formula(query, tmp_path):
    hostile = Protein("=1+1", query.sequence, 'a,"b",=c')
    index = homsearch.build_index(hostile, index=tmp_path / "index", model="fast")
    homsearch.write_results(homsearch.query(hostile, index=index), tmp_path / "hits.csv")
    (row,) = csv.DictReader((tmp_path / "hits.csv").read_text().splitlines())
    assert (row["query"], row["target"], row["description"]) == ("'=1+1", "'=1+1", hostile.description)
    assert cli("cluster", index.folder) == "'=1+1\t'=1+1\n"


def test_training_refuses_a_folder_in_an_index(copy):
    with pytest.raises(OutputError, match="part of an index"):
        homsearch.train(QUERIES, copy / "model")
