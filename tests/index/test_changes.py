"""Building without vectors, completing, correcting, merging and replacing indexes."""

import logging
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import DATA, fasta

import homsearch
from homsearch import Protein
from homsearch.index import build, job, writer
from homsearch.index.embedded import with_vectors
from homsearch.index.reader import Index
from homsearch.io.names import distinct_names
from homsearch.io.sequences import read_proteins
from homsearch.models.encoder import Encoder
from homsearch.models.model import load_model
from homsearch.runtime.errors import BadIndexError, InputError


def plain(proteins, folder, **options):
    return homsearch.build_index(proteins, index=folder, **{"model": "fast", "vectors": False} | options)


def held(index):
    return [index.database.protein(number) for number in range(len(index.database))]


def stored(index):
    records = map(index.database.read, range(len(index.database)))
    return [(protein, vectors.residues.tobytes(), vectors.windows.tobytes()) for protein, vectors in records]


def set_aside(folder):
    return [protein for path in folder.glob("replaced/*.fasta") for protein in read_proteins(path)]


@pytest.fixture
def embedded(monkeypatch):
    """Every sequence that reaches an encoder."""
    sequences, encode = [], Encoder.encode_batch
    monkeypatch.setattr(
        Encoder, "encode_batch", lambda self, batch: sequences.extend(batch) or encode(self, batch)
    )
    return sequences


def stop_after(residues):
    def stop(done, total):
        if done > residues:
            raise KeyboardInterrupt

    return lambda stage: stop


def test_a_large_database_is_stored_without_loading_an_encoder(proteins, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(build, "EMBEDDED_RESIDUES", 1000)
    monkeypatch.setattr(writer, "PLAIN_SHARD_BYTES", 3000)
    monkeypatch.setattr(job, "Encoder", None)
    with caplog.at_level(logging.INFO, "homsearch"):
        index = homsearch.build_index(iter(proteins[:30]), index=tmp_path)
    assert "--vectors" in caplog.text and "minute" in caplog.text
    assert not index.has_vectors and index.neighbours is None and len(index.database.shards) > 1
    assert held(homsearch.add_to_index(proteins[20:40], index=tmp_path)) == proteins[:40]
    letters = b"".join(shard.sequences().tobytes() for shard in index.database.shards)
    assert letters.decode() == "".join(protein.sequence for protein in proteins[:30])
    found = homsearch.info(tmp_path)
    assert (found.vectors, found.proteins, found.problems) == (False, 40, [])
    with pytest.raises(InputError, match="--vectors"):
        index.database.read(0)


@pytest.mark.parametrize("given", ["proteins", "folder"])
def test_completing_resumes_and_keeps_what_was_added(small, proteins, tmp_path, monkeypatch, embedded, given):
    monkeypatch.setattr(writer, "SHARD_RESIDUES", (500, 500))
    before = plain(proteins[:10], tmp_path)
    source = proteins[:10] if given == "proteins" else tmp_path
    with pytest.raises(KeyboardInterrupt):
        homsearch.build_index(source, index=tmp_path, vectors=True, progress=stop_after(1200))
    assert not Index(tmp_path).has_vectors
    homsearch.add_to_index(proteins[10:12], index=tmp_path)
    embedded.clear()
    complete = homsearch.build_index(source, index=tmp_path, vectors=True)
    assert proteins[0].sequence not in embedded
    assert stored(complete) == stored(Index(small))[:12] and held(before) == proteins[:10]
    assert len(list(tmp_path.glob("shard-*"))) == len(complete.database.shards) and not set_aside(tmp_path)


def test_a_stopped_build_of_a_large_database_goes_on_with_its_vectors(
    proteins, tmp_path, monkeypatch, embedded
):
    monkeypatch.setattr(build, "EMBEDDED_RESIDUES", 10)
    monkeypatch.setattr(writer, "SHARD_RESIDUES", (1, 1))
    with pytest.raises(KeyboardInterrupt):
        plain(proteins[:3], tmp_path, vectors=True, progress=stop_after(len(proteins[0].sequence)))
    embedded.clear()
    assert plain(proteins[:3], tmp_path, vectors=None).has_vectors and proteins[0].sequence not in embedded
    assert plain(proteins[:2], tmp_path, vectors=None, force=True).has_vectors
    assert (
        plain(proteins[:2], tmp_path).has_vectors
        and not plain(proteins[:2], tmp_path, force=True).has_vectors
    )


def test_compact_is_remembered_until_there_are_vectors(proteins, tmp_path):
    plain(proteins[:2], tmp_path, compact=True)
    assert homsearch.build_index(tmp_path, vectors=True).database.shards[0].compact


def test_merging_keeps_shared_records_once_and_all_vectors(small, proteins, tmp_path, embedded):
    plain(proteins[25:33], tmp_path / "b")
    merged = homsearch.merge_indexes([small, tmp_path / "b", small], index=tmp_path / "both")
    assert held(merged) == proteins[:33] and not merged.has_vectors
    assert homsearch.build_index(merged.folder, vectors=True).has_vectors
    assert embedded == [protein.sequence for protein in proteins[30:33]]


def test_a_temporary_copy_gets_the_missing_vectors(small, proteins, tmp_path):
    plain(proteins[30:32], tmp_path)
    both, asked = Index([tmp_path, small]), []
    vectors = Index(small).database.read(0)[1]

    def embed(sequences):
        asked.extend(sequences)
        return [replace(vectors, residues=np.zeros((len(s), 32), np.int8)) for s in sequences]

    copy = with_vectors(both, embed)
    assert copy.has_vectors and held(copy) == held(both) and asked == [p.sequence for p in proteins[30:32]]
    assert stored(copy)[2:] == stored(Index(small)) and not Index(tmp_path).has_vectors


def test_a_corrected_record_replaces_the_outdated_one(small, copy, proteins, embedded):
    corrected = replace(proteins[3], sequence=proteins[3].sequence[5:])
    described = replace(proteins[7], description="renamed")
    bare = replace(proteins[9], description="")
    index = homsearch.add_to_index([corrected, described, bare, proteins[0]], index=copy)
    assert held(index)[28:] == [corrected, described] and len(embedded) == 2
    assert stored(index)[:28] == [row for k, row in enumerate(stored(Index(small))) if k not in (3, 7)]
    assert set_aside(copy) == [proteins[3]] and not homsearch.info(copy).problems


def test_force_keeps_the_model_and_sets_aside_what_exists_nowhere_else(proteins, tmp_path, caplog):
    folder, source = tmp_path / "index", fasta(tmp_path / "db.fa", proteins[:3])
    load_model("fast").save(tmp_path / "model")
    checksum = plain(source, folder, model=tmp_path / "model").manifest.model_checksum
    shutil.rmtree(tmp_path / "model")
    other = plain(fasta(tmp_path / "other.fa", proteins[3:5]), folder, model=None, force=True)
    assert other.manifest.model is None and other.model.checksum == checksum
    assert not (folder / "replaced").exists()  # The first file still has its proteins.
    homsearch.add_to_index(proteins[5], index=folder)
    assert held(plain(tmp_path / "other.fa", folder, model="default", force=True)) == proteins[3:5]
    assert set_aside(folder) == [proteins[5]]
    assert load_model(kept := folder / "replaced" / f"model-{checksum}").checksum == checksum
    assert str(kept) in caplog.text and "1 protein(s) leave" in caplog.text


def test_force_saves_the_proteins_of_an_index_whose_manifest_is_damaged(proteins, tmp_path):
    plain(proteins[:3], tmp_path)
    (tmp_path / "manifest.json").write_text("{")
    plain(proteins[:1], tmp_path, force=True)
    assert set_aside(tmp_path) == proteins[1:3]


def test_force_keeps_a_learned_model(tmp_path):
    old = Index(shutil.copytree(DATA / "format2/protembed", tmp_path / "index"))
    checksum = old.model.checksum
    assert homsearch.build_index(held(old), index=old.folder, force=True).model.checksum == checksum
    relearned = homsearch.build_index(held(old)[:2], index=old.folder, force=True)
    assert relearned.model.kind.learns_from_database and len(relearned.database) == 2
    assert load_model(old.folder / "replaced" / f"model-{checksum}").checksum == checksum


def test_a_query_notices_a_changed_source(proteins, tmp_path, caplog):
    def query(folder):
        return homsearch.query(proteins[0], index=folder)

    source = fasta(tmp_path / "db.fa", proteins[:2])
    folder = plain(source, tmp_path / "index", vectors=True).folder
    assert Index(folder).sources == [source]
    os.utime(source, (1, 1))
    query(folder)
    corrected = [proteins[0], replace(proteins[1], sequence=proteins[1].sequence[::-1])]
    fasta(source, corrected)  # Of the same size.
    with pytest.raises(BadIndexError, match=r"db\.fa has changed"):
        query(folder)
    assert homsearch.info(folder).changed_sources == [source]
    query(shutil.copytree(folder, tmp_path / "snapshot"))
    assert "has changed" in caplog.text
    assert held(homsearch.add_to_index(source, index=folder)) == corrected
    query(folder)
    source.unlink()
    query(folder)


def test_a_source_that_was_only_saved_differently_needs_no_rebuild(proteins, tmp_path):
    source = fasta(tmp_path / "db.fa", proteins[:2])
    index = plain(source, tmp_path / "index")
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert plain(source, index.folder).manifest == index.manifest
    assert not homsearch.info(index.folder).changed_sources


def test_the_variable_names_the_index_for_building_too(proteins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOMSEARCH_INDEX", str(tmp_path / "there"))
    assert plain(fasta(tmp_path / "db.fa", proteins[:2]), None).folder == Index().folder == tmp_path / "there"


def test_repeated_identifiers_get_the_names_that_queries_would(tmp_path):
    ids = np.random.default_rng(0).choice(["x", "x#2", "x#4", "y", "x#2#2"], 30).tolist()
    database = plain([Protein(name, "MKWVTFISLL") for name in ids], tmp_path).database
    assert [database.protein(number).id for number in reversed(range(30))] == distinct_names(ids)[::-1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "idr"}, "model that aligns"),
        ({"device": "cuda:99"}, "device"),
        ({"threads": 0}, "threads"),
        ({"model": "protembed", "vectors": None, "label_task": "x"}, "label-task"),
        ({}, "other files"),
    ],
)
def test_options_are_checked_before_the_input_is_read(tmp_path, options, cause):
    if not options:
        (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=cause):
        plain(tmp_path / "missing.fa", tmp_path, **options)
