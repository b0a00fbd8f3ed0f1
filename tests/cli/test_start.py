"""What a command loads before it can answer."""

import atexit
import subprocess
import sys

from conftest import QUERIES, fasta

import homsearch
from homsearch.cli import compiling
from homsearch.models.esm.precision import best_precision
from homsearch.runtime.devices import CPU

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


def test_helpers_compile_only_what_a_search_calls(index):
    """If this fails, a kernel's arguments have changed: bring `usual_kernels` up to date."""
    list(homsearch.query(QUERIES, index=index, device="cpu"))
    groups = compiling.usual_kernels()
    for kernel, *arguments in groups["search"] + (groups["encoder"] if best_precision(CPU) == "int8" else []):
        before = list(kernel.signatures)
        kernel.compile(tuple(arguments))
        assert kernel.signatures == before, kernel


def test_a_download_starts_helpers_that_run_and_end_with_the_command(monkeypatch):
    endings = []
    monkeypatch.setattr(atexit, "register", lambda *call: endings.append(call))
    monkeypatch.setattr(compiling, "usable_cores", lambda: 2)
    compiling._start_search_helpers.cache_clear()
    compiling.start_helpers("download")
    compiling.start_helpers("compilation")
    (_, for_encoder), (end, for_search) = endings
    end(for_search)
    assert for_search.returncode and for_encoder.wait() == 0
