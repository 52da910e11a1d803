import os
import signal
import socket
import sys
import time
import tomllib
from itertools import count, islice
from pathlib import Path

import numpy as np
import psutil
import pytest
from processes import python

from exactmix import budget, parallel
from exactmix.errors import ExactmixError, InputError
from exactmix.parallel import workers


@pytest.mark.parametrize("jobs", [1, 2])
def test_map_is_ordered_lazy_and_reraises(jobs):
    def slow_first(number):
        time.sleep(0.2 if number == 0 else 0)
        return number * number

    def refuse(number):
        raise InputError(f"bad {number}")

    def blas_threads(_):
        import numpy  # noqa: F401
        import threadpoolctl

        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}

    with budget.limits(seconds=7), workers(jobs) as pool:
        assert list(islice(pool.map(slow_first, count()), 5)) == [0, 1, 4, 9, 16]
        assert list(pool.map(abs, [])) == []
        with pytest.raises(InputError, match="bad 7"):
            list(pool.map(refuse, [7, 8]))
        with pytest.raises(ZeroDivisionError):  # A fault of ours must not pass for a lost worker.
            list(pool.map(lambda number: 1 / number, [0]))
        assert list(pool.map(lambda _: budget.current().seconds, [0])) == [7]
        threads = list(pool.map(blas_threads, range(4)))[-1]
    # The reference BLAS has no pool of threads to limit.
    is_openblas = "openblas" in np.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"]
    assert threads == {1} if is_openblas else threads <= {1}


def test_a_killed_worker_is_a_clear_error():
    with workers(2) as pool, pytest.raises(ExactmixError, match="workers were lost"):
        list(pool.map(os._exit, [1]))


@pytest.mark.parametrize("jobs", [0, -1, 1.5, True, 10**6])
def test_bad_jobs(jobs):
    with pytest.raises(InputError, match="jobs must be"), workers(jobs):
        pass


def test_jobs_and_scheduler_exclude_each_other():
    with pytest.raises(InputError, match="not both"), workers(2, "tcp://127.0.0.1:1"):
        pass


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"exactmix\[cluster\]"), workers(1, "unused"):
        pass


def test_unreachable_scheduler(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Reserved but not listening, so it refuses.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach"), workers(1, address):
            pass


UNGUARDED_SCRIPT = """
import time
from exactmix.parallel import workers
try:
    with workers(2) as pool:
        for _ in pool.map(time.sleep, [0] + [600] * 20):
            print("working", flush=True)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX process groups")
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_no_process_outlives_a_plain_script(tmp_path, ending):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    # With no PATH there is no pgrep, as in a slim container.
    with python(script, env=os.environ | {"PATH": ""}) as run:
        assert run.stdout.readline() == "working\n"
        children = psutil.Process(run.pid).children(recursive=True)
        assert len(children) >= 2
        if ending == "kill":
            run.kill()
        else:
            os.killpg(run.pid, signal.SIGINT)
        # The pipes close only when every process that inherited them has ended.
        printed = run.communicate(timeout=60)
    if ending == "ctrl-c":
        assert printed == ("interrupted\n", "")
    assert not [child for child in children if holds_files(child)]


def holds_files(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE and process.num_fds() > 0
    except psutil.Error:
        return False


def test_a_plain_install_has_psutil_without_which_loky_cannot_end_its_workers():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
    assert any(each.startswith("psutil") for each in project["project"]["dependencies"])


WATCHDOG_AS_ON_WINDOWS = """
import os, sys, time
from exactmix.parallel import _start_worker
os.getppid = lambda: int(sys.argv[1])
_start_worker(int(sys.argv[1]))
print("watching", flush=True)
time.sleep(600)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX process groups")
def test_a_worker_ends_with_its_parent_even_if_getppid_never_changes():
    with (
        python("-c", "import time; time.sleep(600)") as parent,
        python("-c", WATCHDOG_AS_ON_WINDOWS, parent.pid) as worker,
    ):
        assert worker.stdout.readline() == "watching\n" and worker.poll() is None
        parent.kill()
        assert worker.wait() == 1


def test_a_worker_that_has_grown_is_replaced_without_a_warning():
    def grow(number):
        if number == 4:
            sys.ballast = b"x" * 320_000_000
        time.sleep(0.15)
        return os.getpid()

    with workers(2) as pool:
        seen = set()
        for pid in pool.map(grow, range(400)):
            seen.add(pid)
            if len(seen) > 2:
                break
    assert len(seen) > 2
