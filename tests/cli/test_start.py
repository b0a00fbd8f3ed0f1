"""What a command loads before it can answer."""

import subprocess
import sys

from conftest import fasta

SLOW = {
    "torch",
    "faiss",
    "pandas",
    "httpx2",
    "scipy.linalg",
    "scipy.special",
    "scipy.stats",
    "numba.np.linalg",
}


def imported(*args):
    words = [sys.executable, "-P", "-X", "importtime", "-m", "homsearch", *map(str, args), "--device", "cpu"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_build_and_a_query_on_a_cpu_import_nothing_slow(tmp_path, proteins):
    source = fasta(tmp_path / "few.fa", proteins[:3])
    assert "torch" not in imported("build-index", source, "--index", tmp_path / "few", "--model", "fast")
    query = "query", proteins[0].sequence, "--index", tmp_path / "few"
    assert "torch" not in imported(*query)  # This one may have kernels to compile.
    modules = imported(*query)
    assert "numba" in modules and not modules & SLOW
