import resource
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import homsearch
from homsearch.index import vector_cache
from homsearch.index.manifest import VECTOR_CACHE
from homsearch.index.vector_cache import VectorCache
from homsearch.models.embedding import Embedding

SEQUENCES = ["MK" + letter * 300 for letter in "ACDEFGHIKLMNPQRSTVWY"]


def vectors_of(sequence):
    rng = np.random.default_rng(zlib.crc32(sequence.encode()))
    return Embedding(*(rng.integers(-127, 127, shape, np.int8) for shape in ((len(sequence), 32), (2, 256))))


def embedded_by(cache, sequences):
    """What the cache had to embed. Its answer must be right in any case."""
    asked = []
    found = cache.get(sequences, lambda missing: asked.extend(missing) or map(vectors_of, missing))
    for embedding, sequence in zip(found, sequences, strict=True):
        assert np.array_equal(embedding.residues, vectors_of(sequence).residues)
        assert np.array_equal(embedding.windows, vectors_of(sequence).windows)
    return asked


@pytest.fixture
def plain(proteins, tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setattr(vector_cache, "cache_folder", lambda _: tmp_path / "user")
    return homsearch.build_index(proteins[:3], index=tmp_path / "a ?#%", model="fast", vectors=False)


def test_vectors_are_made_once_for_each_model_and_arithmetic(plain):
    assert embedded_by(VectorCache(plain), SEQUENCES[:5] * 2) == SEQUENCES[:5]
    assert embedded_by(VectorCache(plain), SEQUENCES) == SEQUENCES[5:]
    assert embedded_by(VectorCache(plain, "cuda"), SEQUENCES) == SEQUENCES
    assert embedded_by(VectorCache(plain), []) == []


def test_the_least_recently_used_go_first(plain):
    cache = VectorCache(plain, limit=100_000)
    for sequence in SEQUENCES[1:]:
        embedded_by(cache, [SEQUENCES[0], sequence])
    assert (plain.folder / VECTOR_CACHE).stat().st_size < 120_000
    assert embedded_by(cache, [SEQUENCES[0], SEQUENCES[1], SEQUENCES[-1]]) == [SEQUENCES[1]]


@pytest.mark.parametrize("cause", ["temporary", "unwritable"])
def test_the_users_cache_stands_in_for_the_index(plain, tmp_path, cause):
    if cause == "temporary":
        plain.owner = object()
    else:
        (plain.folder / VECTOR_CACHE).mkdir()  # Permissions would not stop root.
    assert [embedded_by(VectorCache(plain), SEQUENCES) for _ in range(2)] == [SEQUENCES, []]
    assert (tmp_path / "user" / VECTOR_CACHE).exists() and not (plain.folder / VECTOR_CACHE).is_file()


def test_damage_anywhere_costs_only_time_and_heals(plain):
    cache, path = VectorCache(plain), plain.folder / VECTOR_CACHE
    embedded_by(cache, SEQUENCES)
    whole = np.fromfile(path, np.uint8)
    rng = np.random.default_rng(0)
    for reach in [100, 4096, 16_384, len(whole)] * 10:
        altered = whole.copy()
        altered[rng.integers(reach, size=20)] ^= 4
        altered[: rng.choice([len(whole), reach])].tofile(path)
        embedded_by(cache, SEQUENCES)
        embedded_by(cache, SEQUENCES)
        assert embedded_by(cache, SEQUENCES) == []


def test_a_full_disk_loses_nothing_that_was_kept(plain):
    cache = VectorCache(plain)
    embedded_by(cache, SEQUENCES[:2])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        assert embedded_by(cache, SEQUENCES) == SEQUENCES[2:]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert embedded_by(cache, SEQUENCES) == SEQUENCES[2:]


def test_threads_and_a_busy_file_change_no_answer(plain, monkeypatch):
    cache = VectorCache(plain)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: embedded_by(cache, SEQUENCES[k : k + 5]), range(16)))
    assert embedded_by(cache, SEQUENCES) == []
    monkeypatch.setattr(vector_cache, "PATIENCE", 0.01)
    with closing(sqlite3.connect(plain.folder / VECTOR_CACHE)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert embedded_by(cache, SEQUENCES) == SEQUENCES
    assert (plain.folder / VECTOR_CACHE).exists()
