import os
import subprocess
import sys

import numpy as np
from numba import typeof
from numba.core.caching import NullCache

from homsearch.runtime.kernels import Const, inline, kernel

KERNEL = """
from homsearch.runtime.kernels import kernel
from sample.middle import OFFSET

@kernel
def shifted(x):
    return x + OFFSET
"""
CALL = "from sample.top import shifted; print(shifted(1), sum(shifted.stats.cache_hits.values()))"


def sample(folder):
    """A package whose kernel uses a constant from two imports away."""
    (folder / "sample").mkdir()
    files = {"__init__": "", "top": KERNEL, "middle": "from sample.low import OFFSET", "low": "OFFSET = 1"}
    for name, text in files.items():
        (folder / f"sample/{name}.py").write_text(text)

    def call(**variables):
        env = os.environ | {"HOMSEARCH_CACHE": str(folder / "cache")} | variables
        return subprocess.check_output(
            [sys.executable, "-B", "-c", CALL], cwd=folder, env=env, text=True
        ).split()

    return call


def test_machine_code_is_kept_until_any_source_that_it_reaches_changes(tmp_path):
    call = sample(tmp_path)
    assert [call(), call()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "sample/low.py").write_text("OFFSET = 5")
    assert call() == ["6", "0"]
    for path in (tmp_path / "cache/kernels").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert call() == ["6", "0"]


def test_without_a_home_only_a_private_scratch_folder_is_trusted(tmp_path):
    call = sample(tmp_path)
    homeless = {"HOMSEARCH_CACHE": "/dev/null/cache", "TMPDIR": str(tmp_path)}
    assert [call(**homeless), call(**homeless)] == [["2", "0"], ["2", "1"]]
    (tmp_path / f"homsearch-cache-{os.getuid()}").chmod(0o777)
    assert call(**homeless) == ["2", "0"]


def test_constant_and_read_only_arguments_share_one_compilation():
    @inline
    def at(values: Const[np.ndarray], place):
        return values[place]

    @kernel
    def ends(values: Const[np.ndarray], place):
        return at(values, 0) + at(values, place)

    ends._cache = NullCache()
    values = np.arange(1, 4)
    assert ends(values, 1) == 3
    values.flags.writeable = False
    assert ends(values, 2) == 4
    assert len(ends.signatures) == len(at.signatures) == 1

    values.flags.writeable = True
    ends.compile((typeof(values), typeof(1)))  # As each kernel that calls it would.
    ends.compile = None
    assert ends(values, 0) == 2
