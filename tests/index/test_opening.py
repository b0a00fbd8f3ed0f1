"""Opening indexes: several as one, and on machines with unusual limits."""

import errno
import fcntl
import json
import os
import resource
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import fasta, figures

import homsearch
from homsearch import Protein
from homsearch.cli import indexing
from homsearch.index import writer
from homsearch.index.folder import writing
from homsearch.index.reader import Index
from homsearch.index.vector_cache import VectorCache
from homsearch.runtime.errors import BadIndexError, InputError

PLAIN = {"model": "fast", "vectors": False}


@pytest.mark.parametrize("inverted", [False, True])
def test_several_indexes_are_searched_as_one(small, proteins, tmp_path, monkeypatch, inverted):
    if inverted:
        monkeypatch.setattr(writer, "EXACT_WINDOWS", 10)
    a = homsearch.build_index(proteins[:20], index=tmp_path / "a", model="fast")
    b = homsearch.build_index(proteins[17:30], index=tmp_path / "b", model="fast")
    both, whole = Index([a.folder, b.folder, a.folder]), Index(small)
    assert [both.database.protein(number) for number in range(len(both.database))] == proteins[:30]
    for number in (0, 18, 29):
        windows = whole.database.read(number)[1].windows
        assert np.array_equal(both.neighbours.nearest(windows, 5), whole.neighbours.nearest(windows, 5))
    ours, theirs = (figures(homsearch.query(proteins[16:22], index=index)) for index in (both, whole))
    assert ours == theirs != []


def test_indexes_of_different_models_are_not_searched_together(small, proteins, tmp_path):
    homsearch.build_index(proteins[:2], index=tmp_path, vectors=False)
    with pytest.raises(InputError, match="different models"):
        Index([small, tmp_path])


def test_more_shards_than_open_files_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "PLAIN_SHARD_BYTES", 1)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        index = homsearch.build_index(
            [Protein(f"p{k}", "MKWVF") for k in range(300)], index=tmp_path, **PLAIN
        )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(index.database.shards) == 300 and index.database.protein(299).id == "p299"


def test_only_altered_content_is_called_damage(copy, monkeypatch):
    (path,) = copy.glob("shard-*")
    with h5py.File(path):  # As a user who looks inside.
        assert not homsearch.info(copy).problems
    with monkeypatch.context() as patch:

        def refuse(self, *args, open=Path.open):
            if self == path:
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            return open(self, *args)

        patch.setattr(Path, "open", refuse)
        with pytest.raises(BadIndexError, match=r"^cannot read .*: Permission denied$"):
            Index(copy)
    for size in (5000, 100, 0):
        os.truncate(path, size)
        with pytest.raises(BadIndexError, match="is damaged"):
            Index(copy)


def test_a_scan_is_not_given_altered_letters(proteins, tmp_path):
    homsearch.build_index(proteins[:3], index=tmp_path, **PLAIN)
    (path,) = tmp_path.glob("shard-*")
    letters = proteins[1].sequence.encode()
    path.write_bytes(path.read_bytes().replace(letters, letters[::-1]))
    assert homsearch.info(tmp_path).problems
    with pytest.raises(BadIndexError, match="is damaged"):
        Index(tmp_path).database.shards[0].sequences()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_has_one_writer(proteins, tmp_path, monkeypatch, code):
    def no_locks(*args):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    homsearch.build_index(proteins[:2], index=tmp_path, **PLAIN)
    with writing(tmp_path), pytest.raises(BadIndexError, match="another homsearch"):
        homsearch.add_to_index(proteins[2], index=tmp_path)
    assert len(homsearch.add_to_index(proteins[2], index=tmp_path).database) == 3


def test_a_path_that_is_not_utf8(proteins, tmp_path, monkeypatch, capfdbinary):
    monkeypatch.setattr(writer, "EXACT_WINDOWS", 10)
    (home := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    index = homsearch.build_index(fasta(home / "db.fa", proteins[:8]), index=home / "index", model="fast")
    protein, vectors = index.database.read(3)
    assert index.manifest.neighbours and index.neighbours.nearest(vectors.windows, 1).targets == [3]
    VectorCache(index).get([protein.sequence], lambda _: [vectors])
    indexing.info(index.folder)
    assert b"caf\xe9/db.fa" in capfdbinary.readouterr().out
    indexing.info(index.folder, as_json=True)
    found = json.loads(capfdbinary.readouterr().out)
    assert found["sources"] == [str(home / "db.fa")] and found["cache_bytes"] > 0 and not found["problems"]
