import json
import shutil

import h5py
import pytest
from conftest import QUERIES, figures

import homsearch
from homsearch import Protein
from homsearch.index import writer
from homsearch.models.encoder import Encoder
from homsearch.models.model import load_model
from homsearch.runtime.errors import BadIndexError, InputError, ModelError


def everything(index):
    return figures(homsearch.query(QUERIES, index=index, qvalue=1))


def test_sharded_extended_and_merged_indexes_equal_one_built_in_one_go(
    small, proteins, tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "SHARD_RESIDUES", (1000, 1000))
    a = homsearch.build_index(proteins[:12], index=tmp_path / "a", model="fast")
    b = homsearch.build_index(proteins[12:30], index=tmp_path / "b", model="fast")
    merged = homsearch.merge_indexes([a.folder, b.folder], index=tmp_path / "merged")
    extended = homsearch.add_to_index(proteins[5:30], index=a.folder)
    assert len(merged.manifest.shards) > 3 and len(a.database) == 12
    assert everything(merged) == everything(extended) == everything(small)


def test_inverted_lists_find_the_same_hits(small, proteins, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "EXACT_WINDOWS", 10)
    index = homsearch.build_index(proteins[:30], index=tmp_path, model="fast")
    assert homsearch.info(tmp_path).search == "inverted lists"
    homsearch.build_index(proteins[:2], index=tmp_path, vectors=False, force=True)
    assert not list(tmp_path.glob("*.faiss"))
    assert everything(index) == everything(small)  # It was opened before the rebuild, and not yet searched.


def test_a_stopped_build_embeds_only_what_is_missing(small, proteins, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SHARD_RESIDUES", (1000, 1000))
    totals = []

    def stop(done, total):
        totals.append(total)
        if done > 2500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        homsearch.build_index(proteins[:30], index=tmp_path, model="fast", progress=lambda _: stop)
    with pytest.raises(BadIndexError, match="unfinished"):
        everything(tmp_path)
    with pytest.raises(InputError, match="another index"):
        homsearch.build_index(proteins[:5], index=tmp_path, model="fast")
    homsearch.build_index(
        proteins[:30], index=tmp_path, model="fast", progress=lambda _: lambda _, n: totals.append(n)
    )
    assert totals[-1] < totals[0] - 1000
    assert everything(tmp_path) == everything(small)


def test_twins_are_embedded_once_and_stay_apart(proteins, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SHARD_RESIDUES", (1, 1))
    embedded, encode = [], Encoder.encode_batch
    monkeypatch.setattr(
        Encoder, "encode_batch", lambda self, batch: embedded.extend(batch) or encode(self, batch)
    )
    twin = Protein("x", proteins[0].sequence)
    index = homsearch.build_index(
        [twin, proteins[1], twin, Protein("empty", "")], index=tmp_path, model="fast"
    )
    assert embedded.count(twin.sequence) == 1
    assert [hit.target.id for result in homsearch.query(twin, index=index) for hit in result.hits] == [
        "x",
        "x#2",
    ]
    assert [record.id for record in homsearch.info(tmp_path).skipped] == ["empty"]


def test_nothing_is_replaced_without_force(copy, proteins, tmp_path):
    (copy / "notes.txt").write_text("mine")
    assert len(homsearch.build_index(proteins[:30], index=copy, model="fast").database) == 30
    for folder, cause in (
        (copy, "another index"),
        (tmp_path, "other files"),
        (copy / "notes.txt", "is a file"),
    ):
        with pytest.raises(InputError, match=cause):
            homsearch.build_index(proteins[:3], index=folder, model="fast")
    assert len(homsearch.build_index(proteins[:3], index=copy, model="fast", force=True).database) == 3
    assert (copy / "notes.txt").read_text() == "mine" and len(list(copy.glob("shard-*"))) == 1


@pytest.mark.parametrize(
    "dataset", ["residues", "sequences", "headers", "windows", "residue_offsets", "id_hashes"]
)
def test_one_altered_byte_is_noticed(copy, dataset):
    (path,) = copy.glob("shard-*")
    with h5py.File(path) as file:
        at = file[dataset].id.get_offset() + 9
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)
    assert homsearch.info(copy).problems
    with pytest.raises(BadIndexError, match="damaged"):
        everything(copy)


def test_a_users_model_travels_with_the_index(small, proteins, tmp_path):
    load_model("fast").save(tmp_path / "model")
    homsearch.build_index(proteins[:30], index=tmp_path / "here", model=tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    there = (tmp_path / "here").rename(tmp_path / "there")
    assert everything(there) == everything(small)
    (config,) = there.glob("model-*/model.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"taps": [1]}))
    with pytest.raises(ModelError, match="altered"):
        everything(there)


def test_indexes_of_different_models_do_not_mix(small, index, tmp_path):
    with pytest.raises(InputError, match="one model"):
        homsearch.merge_indexes([small, index], index=tmp_path)
    with pytest.raises(InputError, match="different models"):
        list(homsearch.query(small, index=index))


def test_a_build_repeats_after_its_alias_has_moved(proteins, tmp_path):
    def built(model, **options):
        return homsearch.build_index(proteins[:2], index=tmp_path, model=model, **options).manifest.model

    assert [built("fast-1"), built("fast"), built("fast", force=True)] == ["fast-1", "fast-1", "fast-2"]


def test_a_compact_index_is_small_and_finds_the_same_close_homologs(small, proteins, tmp_path, monkeypatch):
    whole = homsearch.build_index(proteins[:30], index=tmp_path / "whole", model="fast", compact=True)
    saved = homsearch.info(small).bytes - homsearch.info(whole.folder).bytes
    assert saved + 75_000 > 24 * whole.database.lengths.sum()  # The codebooks take 72 kB.
    ours, theirs = (figures(homsearch.query(proteins[:30], index=i, evalue=1e-8)) for i in (whole, small))
    assert {row[:2] for row in ours} == {row[:2] for row in theirs}
    homsearch.build_index(proteins[:20], index=tmp_path / "grown", model="fast", compact=True)
    grown = homsearch.add_to_index(proteins[:30], index=tmp_path / "grown")
    assert figures(homsearch.query(proteins[:30], index=grown, evalue=1e-8)) == ours
    with pytest.raises(homsearch.HomsearchError, match="compact"):
        homsearch.merge_indexes([small, whole.folder], index=tmp_path / "both")
    monkeypatch.setattr(writer, "EXACT_WINDOWS", 10)
    listed = homsearch.merge_indexes([whole.folder], index=tmp_path / "lists")
    assert (
        listed.manifest.neighbours
        and figures(homsearch.query(proteins[:30], index=listed, evalue=1e-8)) == ours
    )
