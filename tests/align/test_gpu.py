import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from conftest import QUERIES

import homsearch
from homsearch.models.encoder import Encoder
from homsearch.models.model import load_model

# Triton reads its switch on import, so the interpreter gets a process of its own.
COMPARE = """
import sys, numpy as np, torch
from homsearch.align import Scoring, gpu, sweep

rng = np.random.default_rng(0)
def vectors(count):
    rows = rng.normal(size=(count, 32))
    return np.rint(115 * rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.int8)

query = vectors(gpu.ROWS + 20)
edge = query[gpu.ROWS - 12 :]
# Unrelated; with a gap on either side where two strips meet; and past the overflow of plain odds.
gapped = np.r_[edge[:9], edge[15:24]], np.r_[edge[4:12], vectors(2), edge[12:18]]
targets = [vectors(1), vectors(5), *gapped, edge]
bounds = np.cumsum([0, *map(len, targets)])
job = Scoring(6, 1).profile(query), np.concatenate(targets).view(np.int32), bounds[:-1], bounds[1:]
expected = sweep.forward_many(*job)
assert expected[-1] > 100
np.testing.assert_allclose(gpu.forward_many(*job, torch.device(sys.argv[1])), expected, atol=0.02)
"""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_triton_kernel_equals_the_cpu_one(device, tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_INTERPRET", str(int(device == "cpu")))
    done = subprocess.run(
        [sys.executable, "-c", COMPARE, device], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr


def test_several_devices_share_the_batches(proteins):
    model, cpu, sequences = load_model("fast"), torch.device("cpu"), [p.sequence for p in proteins[:20]]
    two = Encoder(model, cpu, cpu)
    for copy in two.copies:
        copy.encode_batch = Mock(wraps=copy.encode_batch)
    for a, b in zip(two.encode(sequences, 2), Encoder(model, cpu).encode(sequences, 1), strict=True):
        assert np.array_equal(a.residues, b.residues) and np.array_equal(a.windows, b.windows)
    assert all(copy.encode_batch.called for copy in two.copies)


@needs_gpu
def test_an_index_from_a_gpu_gives_the_same_hits_on_a_cpu(proteins, tmp_path):
    built = (homsearch.build_index(proteins, index=tmp_path / kind, device=kind) for kind in ("cuda", "cpu"))
    ours, theirs = (
        {
            (h.query.id, h.target.id): h.score
            for r in homsearch.query(QUERIES, index=i, device="cpu")
            for h in r.hits[::-1]
        }
        for i in built
    )
    assert ours and ours == pytest.approx(theirs, rel=0.03)
