import os

import numpy as np
import pytest

from homsearch.runtime import kept_arrays as keeping

ARRAYS = [np.arange(15, dtype=np.int8).reshape(3, 5), np.linspace(0, 1, 100, dtype=np.float32)]


@pytest.fixture
def is_made(tmp_path, monkeypatch):
    """Asks for a key's arrays, checks them, and says whether they had to be made."""
    monkeypatch.setattr(keeping, "cache_folder", lambda name: tmp_path)

    def ask(key):
        calls = []
        arrays = keeping.kept_arrays(key, lambda: calls.append(key) or ARRAYS)
        for found, expected in zip(arrays, ARRAYS, strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)
        return bool(calls)

    return ask


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[:-70],
        lambda b: b[:-70] + b"x" + b[-69:],
        lambda b: b.replace(b"3, 5", b"5, 3"),
    ],
)
def test_arrays_are_made_once_unless_their_file_is_damaged(tmp_path, is_made, damage):
    assert [is_made("a"), is_made("a")] == [True, False]
    (tmp_path / "a").write_bytes(damage((tmp_path / "a").read_bytes()))
    assert [is_made("a"), is_made("a")] == [True, False]


def test_the_file_used_longest_ago_makes_room(tmp_path, is_made, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_BYTES", 1300)
    for age, key in enumerate("ab"):
        is_made(key)
        os.utime(tmp_path / key, (age, age))
    assert [is_made("a"), is_made("c")] == [False, True]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]
