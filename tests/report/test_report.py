import csv
import json
import shutil
import subprocess
from dataclasses import fields, replace

import numpy as np
import pytest
from Bio import AlignIO, SearchIO, SeqIO
from conftest import QUERIES

import homsearch
from homsearch import Hit, Protein, Result
from homsearch.runtime.errors import InputError

PATH = np.array([[1, 0], [2, 1], [5, 2], [6, 4], [7, 5]])
TARGET = Protein("t", "KVEGHW", "Kinase OS=Escherichia coli (strain K12) OX=83333 GN=k")
FIGURES = dict.fromkeys((field.name for field in fields(Hit)), 0) | {
    "score": 10.0, "evalue": 1e-5, "qvalue": 1e-6, "distance": 0.25,
}  # fmt: skip
HIT = Hit(**FIGURES | {"query": Protein("q", "MKVLADHWP"), "target": TARGET, "path": PATH})


@pytest.fixture
def written(tmp_path):
    def write(results, format, **options):
        homsearch.write_results(results, tmp_path / f"out.{format}", format=format, **options)
        return tmp_path / f"out.{format}"

    return write


def test_blast6_has_blasts_meanings(written):
    path = written([Result(HIT.query, [HIT])], "blast6")
    assert path.read_text().split() == ["q", "t", "50.0", "8", "1", "2", "2", "8", "1", "6", "1e-05", "14.4"]
    assert SearchIO.read(path, "blast-tab")[0][0].query_range == (1, 8)


def test_added_columns(written):
    row = json.loads(
        written([Result(HIT.query, [HIT])], "json", columns="+cigar,qaln,taln,organism,taxid").read_text()
    )
    assert (row["cigar"], row["qaln"], row["taln"]) == ("2M2I1M1D2M", "KVLAD-HW", "KV--EGHW")
    assert (row["organism"], row["taxid"], row["evalue"]) == ("Escherichia coli (strain K12)", 83333, 1e-5)
    with pytest.raises(InputError, match="no column 'pident'"):
        written([], "tsv", columns="pident")


def test_alignment_formats(written):
    results = [Result(HIT.query, [HIT, HIT])]
    assert written(results, "a3m").read_text().splitlines()[3] == "-KV--EgHW-"
    assert (
        "Query  2      KVLAD-HW  8\n              KV  + HW\nSbjct  1      KV--EGHW  6"
        in written(results, "pairwise").read_text()
    )
    assert str(SeqIO.read(written(results, "fasta"), "fasta").seq) == TARGET.sequence


@pytest.mark.parametrize(("format", "reader"), [("afa", "fasta"), ("stockholm", "stockholm")])
def test_hits_as_a_multiple_alignment(written, format, reader):
    same = replace(HIT, target=Protein("#same", "MKVLADHW"), path=np.array([[k, k] for k in range(8)]))
    results = [Result(HIT.query, [same, HIT, HIT])]

    def rows(**options):  # Each call replaces the last one's file.
        return [str(row.seq).upper() for row in AlignIO.read(written(results, format, **options), reader)]

    assert rows() == ["MKVLAD-HWP", "MKVLAD-HW-", "-KV--EGHW-", "-KV--EGHW-"]
    assert rows(max_identity=90) == ["MKVLAD-HWP", "-KV--EGHW-"]
    assert rows(max_identity=75) == ["MKVLADHWP"]
    with pytest.raises(InputError, match="percentage"):
        rows(max_identity=0.9)


@pytest.mark.skipif(not shutil.which("hmmbuild"), reason="needs HMMER")
def test_hmmbuild_reads_our_stockholm(written, tmp_path):
    path = written([Result(HIT.query, [HIT, HIT])] * 2, "stockholm")
    subprocess.run(["hmmbuild", "--amino", "--hand", tmp_path / "hmm", path], check=True, capture_output=True)
    assert (tmp_path / "hmm").read_text().count("LENG  9\n") == 2


def test_a_users_stockholm_file_is_kept(written, tmp_path):
    (tmp_path / "out.stockholm").write_text("# STOCKHOLM 1.0\na MKV\n//\n")
    with pytest.raises(homsearch.OutputError, match="holds sequences"):
        written([Result(HIT.query, [HIT])], "stockholm")


@pytest.mark.parametrize("format", ["pairwise", "stockholm"])
def test_outputs_record_the_search(written, small, proteins, format):
    text = written(
        homsearch.query(proteins[0], index=small, effort="quick", no_self=True), format
    ).read_text()
    expected = f"homsearch {homsearch.__version__}", "Model: fast", f"Database: {small.name} (30 proteins"
    assert all(words in text for words in (*expected, "--qvalue 0.01 --effort quick", "--no-self"))


def test_enrichment_is_recorded(small):
    assert (
        homsearch.query(TARGET, index=small, enrich=small).provenance["Enriched from"].startswith(small.name)
    )


@pytest.mark.parametrize("content", ["", "\n\n", "\ufeff"])
def test_an_empty_chunk_gives_an_empty_result(written, small, tmp_path, content):
    chunk = tmp_path / "chunk.fa"
    chunk.write_text(content)
    results = homsearch.query(chunk, index=small)
    assert written(results, "tsv", columns="query,target").read_text() == "query\ttarget\n"
    assert {written(results, format).read_text() for format in ("blast6", "json", "a3m", "stockholm")} == {""}
    assert len(homsearch.query([chunk, TARGET], index=small)) == 1
    with pytest.raises(InputError, match="holds no protein"):
        homsearch.search(TARGET, chunk, model="fast")


def test_reprs_are_short(small):
    assert repr(TARGET) == "<Protein t: 6 residues>"
    assert repr(HIT) == "<Hit q to t: E=1e-05, q=1e-06, 2-8, 50% identical>"
    assert repr(Result(HIT.query, [HIT])) == "<Result for q: 1 hit(s), best t at E=1e-05>"
    assert repr(homsearch.query(TARGET, index=small)).startswith(
        f"<Results for 1 queries in {small.name} (30 "
    )


def test_a_progress_bar(small, proteins, capsys):
    list(homsearch.query(proteins[:2], index=small, effort="quick", progress=homsearch.progress_bar))
    assert "searching: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("description", "cell"), [("=1+1", "'=1+1"), ('"putative', '"putative'), ('3"-kinase', '3"-kinase')]
)
def test_descriptions_stay_text_in_a_table(written, description, cell):
    hit = replace(HIT, target=Protein("t", TARGET.sequence, description))
    with written([Result(hit.query, [hit, hit])], "tsv").open() as file:
        assert [row["description"] for row in csv.DictReader(file, delimiter="\t")] == [cell, cell]


def test_a_cap_is_announced(written, small, proteins, caplog):
    written(homsearch.query(proteins[0], index=small, qvalue=1, max_hits=2), "tsv")
    assert "left out 28" in caplog.text


@pytest.mark.skipif(not shutil.which("hhmake"), reason="needs HH-suite")
def test_hhmake_and_query_read_our_a3m(index, tmp_path):
    with pytest.raises(InputError, match="one query"):
        homsearch.write_results(homsearch.query(QUERIES, index=index), format="a3m")
    homsearch.write_results(homsearch.query(QUERIES, index=index), tmp_path, format="a3m")
    path = tmp_path / "sp_P02135_HBB_LITCT.a3m"
    subprocess.run(["hhmake", "-i", path, "-o", tmp_path / "out.hhm"], check=True, capture_output=True)
    assert "140 match states" in (tmp_path / "out.hhm").read_text()
    (result,) = homsearch.query(path, index=index)
    assert len(result.hits) == 4


def test_an_index_without_vectors_has_no_distances_and_no_map(tmp_path):
    index = homsearch.build_index(TARGET, index=tmp_path / "index", model="fast", vectors=False)
    results = [Result(HIT.query, [replace(HIT, distance=None)])]
    homsearch.write_results(results, tmp_path / "hits.tsv", columns="distance")
    assert (tmp_path / "hits.tsv").read_text() == "distance\nNA\n"
    with pytest.raises(InputError, match="--vectors"):
        homsearch.draw_map(index)
    with pytest.raises(InputError, match="--vectors"):
        homsearch.embed(index.folder, tmp_path / "vectors.h5")
