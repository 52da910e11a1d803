"""A real Dask cluster on loopback."""

import os
import signal

import pytest

import exactmix as em
from exactmix import parallel, progress

distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_worker_killed_part_way_does_not_change_the_result():
    options = {"claim": "lambda2 <= norm2(W)**2 / 15", "budget": 6000, "seed": 5}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, silence_logs=50, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        killed = []

        def kill_a_busy_worker(rounds, label, total):
            for finished in rounds:
                if not killed:
                    killed.append(next(address for address, tasks in client.processing().items() if tasks))
                    os.kill(pids[killed[0]], signal.SIGKILL)
                yield finished

        with progress.listening(kill_a_busy_worker):
            on_the_cluster = em.hunt(**options, scheduler=cluster.scheduler_address)
        assert killed[0] not in client.nthreads()
    assert on_the_cluster.tried == 6000
    assert on_the_cluster.to_json() == em.hunt(**options).to_json()


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr(parallel, "WAIT_FOR_WORKER_SECONDS", 0.2)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        pytest.raises(em.InputError, match="no workers"),
    ):
        em.hunt("corollary-5", scheduler=cluster.scheduler_address)


def test_a_scheduler_that_stops_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 2)
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "silence_logs": 50, **LOOPBACK}
    with (
        distributed.LocalCluster(**options) as cluster,
        parallel.workers(scheduler=cluster.scheduler_address) as pool,
    ):
        answers = pool.map(abs, range(10**9))
        assert next(answers) == 0
        cluster.close()
        with pytest.raises(em.ExactmixError, match="workers were lost"):
            sum(answers)
