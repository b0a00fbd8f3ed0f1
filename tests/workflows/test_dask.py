import os
import signal

import pytest
from conftest import fasta, figures, run
from distributed import Client, LocalCluster

import homsearch
from homsearch.engine import tasks
from homsearch.index import writer
from homsearch.index.reader import Index
from homsearch.models import remote as remote_encoder
from homsearch.runtime.errors import ProgramError


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


def test_a_build_survives_a_killed_worker(cluster, proteins, tmp_path, monkeypatch):
    monkeypatch.setattr(remote_encoder, "TASK_RESIDUES", 500)
    monkeypatch.setattr(writer, "SHARD_RESIDUES", (4000, 4000))
    with Client(cluster, set_as_default=False) as client:
        victims, killed_at = list(client.run(os.getpid).values())[:1], []

    def kill(done, total):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)
            killed_at.append(done / total)

    there = homsearch.build_index(
        proteins,
        index=tmp_path / "there",
        model="fast",
        scheduler=cluster.scheduler_address,
        progress=lambda _: kill,
    )
    here = homsearch.build_index(proteins, index=tmp_path / "here", model="fast")
    assert killed_at[0] < 0.2 and len(there.manifest.shards) > 3
    assert there.manifest == here.manifest and not homsearch.info(there.folder).problems


def test_a_cluster_searches_as_one_machine_does(cluster, small, proteins):
    for queries in (proteins[:70], small):
        there = homsearch.query(queries, index=small, scheduler=cluster.scheduler_address)
        assert figures(there) == figures(homsearch.query(queries, index=small)) != []


def test_a_bad_address_is_one_line(small, proteins):
    assert "Dask scheduler" in run("query", small, "--index", small, "--scheduler", "no://x", ok=False).stderr
    with pytest.raises(ProgramError, match="cannot reach"):
        homsearch.add_to_index(proteins[40], index=small, scheduler="no://x")


def test_a_cluster_completes_an_index_and_searches_several_as_one(cluster, small, proteins, tmp_path):
    homsearch.build_index(proteins[28:33], index=tmp_path, model="fast", vectors=False)
    assert homsearch.build_index(tmp_path, vectors=True, scheduler=cluster.scheduler_address).has_vectors
    both = Index([small, tmp_path])
    there = homsearch.query(proteins[27:33], index=both, scheduler=cluster.scheduler_address)
    assert figures(there) == figures(homsearch.query(proteins[27:33], index=both)) != []


def test_a_cluster_runs_the_workflows_as_one_machine_does(cluster, small, proteins, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "TASK_QUERIES", 3)
    some = proteins[26:33]
    database = fasta(tmp_path / "database.fa", proteins[24:30])
    for run_on in (
        lambda **how: homsearch.annotate(some, database=small, rename=True, **how),
        lambda **how: homsearch.domains(some, database=small, **how),
        lambda **how: figures(homsearch.rbh(some, database, model="fast", co_orthologs=True, **how)),
        lambda **how: homsearch.cluster(small, **how),
        lambda **how: homsearch.cluster(some, effort="quick", **how),
        lambda **how: figures(homsearch.query(some[:2], index=small, enrich=database, **how)),
    ):
        here = run_on()
        assert here and run_on(scheduler=cluster.scheduler_address) == here
