"""Quotas, devices and outside programs."""

import os
import sys
import threading
import time
from types import SimpleNamespace

import pytest
import torch

from homsearch.models.encoder import Encoder
from homsearch.runtime import cores, devices, programs
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import ordered_map


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/jobs/7", {"jobs/cpu.max": "250000 100000", "jobs/7/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/docker/7",
            {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"},
            4,
        ),
        ("1:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_threads_follow_the_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert cores.usable_cores() == expected


def test_a_card_without_kernels_is_passed_over(monkeypatch):
    def ones(size, device):
        if device == "cuda:0":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return torch.zeros(size)

    monkeypatch.setattr(devices, "_has_gpu_driver", lambda: True)
    monkeypatch.setattr(devices, "_present", lambda: ["cuda:0", "cuda:1", "cpu"])
    monkeypatch.setattr(devices, "_works", devices._works.__wrapped__)
    monkeypatch.setattr(torch, "ones", ones)
    assert devices.every_device("auto") == [devices.choose_device("cuda")] == ["cuda:1"]
    with pytest.raises(InputError, match="choose auto, cuda:1, cpu"):
        devices.choose_device("cuda:0")


def test_mps_is_used_by_one_thread_at_a_time():
    in_use = threading.Lock()

    def encode_batch(sequences):
        assert in_use.acquire(blocking=False)
        time.sleep(0.01)
        in_use.release()
        return sequences

    copy = SimpleNamespace(batch_tokens=1, encode_batch=encode_batch)
    model = SimpleNamespace(kind=SimpleNamespace(runs_on_gpu=True, encoder=lambda model, device: copy))
    assert "".join(Encoder(model, torch.device("mps")).encode("ACDEFG", 4)) == "ACDEFG"


def test_an_interrupt_does_not_wait_for_a_busy_worker():
    released = threading.Event()
    results = ordered_map(released.wait, [0, 5], 2)
    next(results)
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        results.throw(KeyboardInterrupt())
    assert time.monotonic() - started < 1
    released.set()


def test_blast_reports_no_usage(monkeypatch):
    monkeypatch.delenv("BLAST_USAGE_REPORT", raising=False)
    assert (
        programs.run(sys.executable, "-c", "import os; print(os.environ['BLAST_USAGE_REPORT'])") == "false\n"
    )
