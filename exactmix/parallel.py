"""One ordered map, run in this process, on local processes or on a Dask cluster.

Results come back in the order of the tasks, and every task runs alone in its process on one
BLAS thread, under the caller's limits.
So a function that depends only on its argument gives the same sequence anywhere.
"""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from exactmix import budget, progress
from exactmix.errors import ExactmixError, InputError

Task = TypeVar("Task")
Answer = TypeVar("Answer")

MAX_JOBS = 256
CONNECT_SECONDS = 10.0
WAIT_FOR_WORKER_SECONDS = 60.0

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# FLINT's working precision is global, so the threads of a Dask worker must take turns.
_ONE_TASK_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Pool:
    """Somewhere to run tasks. Get one from `workers`."""

    _executor: Executor | None = None
    _in_flight: int = 1
    _lost: tuple[type[BaseException], ...] = ()
    _is_open: Callable[[], bool] = lambda: True

    def map(self, function: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
        """Yield `function(task)` for each task, lazily and in order; re-raise what a task raises.

        The function, tasks and answers must be picklable. Leaving early abandons the rest.
        """
        run = partial(_run_alone, function, budget.current())
        if self._executor is None:
            yield from map(run, tasks)
            return
        remaining = iter(tasks)
        in_order: deque[Future[Answer]] = deque()
        running: set[Future[Answer]] = set()
        try:
            while True:
                running = {future for future in running if not future.done()}
                for task in islice(remaining, self._in_flight - len(running)):
                    with _interrupts_held():
                        in_order.append(self._executor.submit(run, task))
                    running.add(in_order[-1])
                if not in_order:
                    return
                if in_order[0].done():
                    yield in_order.popleft().result()
                elif self._is_open():
                    wait(running, timeout=1, return_when=FIRST_COMPLETED)
                else:  # Dask never settles a future whose answer was in transit when its scheduler died.
                    raise CancelledError
        except self._lost as error:
            raise ExactmixError(
                "the workers were lost before the job was done: one may have been killed or run "
                f"out of memory, or the scheduler has stopped ({type(error).__name__})"
            ) from error


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Pool]:
    """Open a pool of `jobs` local processes, or of the Dask cluster at `scheduler`.

    One job means this process. No process outlives the block, however it ends.
    """
    if isinstance(jobs, bool) or not isinstance(jobs, int) or not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {jobs!r}")
    if scheduler is not None:
        if jobs != 1:
            raise InputError("give jobs or a scheduler, not both: a cluster has its own workers")
        with _dask_silenced(), _cluster(scheduler) as pool:
            yield pool
    elif jobs == 1:
        yield Pool()
    else:
        with _processes(jobs) as pool:
            yield pool


def _run_alone(function: Callable[[Task], Answer], allowed: budget.Budget, task: Task) -> Answer:
    from threadpoolctl import threadpool_limits

    with (
        _ONE_TASK_AT_A_TIME,
        threadpool_limits(1),
        budget.limits(seconds=allowed.seconds, gigabytes=allowed.gigabytes),
        progress.listening(None),
    ):
        return function(task)


@contextmanager
def _processes(jobs: int) -> Iterator[Pool]:
    # Unlike the standard pool, loky neither forks a threaded process nor imports __main__ again,
    # so it is safe in a notebook and in a script that has no main guard.
    from loky import ProcessPoolExecutor

    if os.name == "posix":
        # Starting the tracker unblocks Ctrl-C, so it must not happen inside `_interrupts_held`.
        resource_tracker.ensure_running()
    executor = ProcessPoolExecutor(
        jobs,
        initializer=_serve_only,
        initargs=(os.getpid(),),
        env=dict.fromkeys(_THREAD_VARIABLES, "1"),
    )
    try:
        yield Pool(executor, 2 * jobs, (BrokenExecutor,))
    finally:
        with _interrupts_held():
            executor.shutdown(kill_workers=True)


def _serve_only(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        first_parent = os.getppid()
        # On Windows the direct parent may be a launcher, so its id cannot be compared.
        while os.getppid() == (first_parent if os.name == "nt" else parent):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Hold Ctrl-C back. Workers started meanwhile inherit that, and so cannot die starting up."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _dask_silenced() -> Iterator[None]:
    """Dask logs a traceback when it loses its scheduler, which `Pool.map` reports in one line."""

    def only_critical(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.CRITICAL

    loggers = list(map(logging.getLogger, ("distributed.client", "tornado.application")))
    for logger in loggers:
        logger.addFilter(only_critical)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(only_critical)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            "a scheduler needs Dask, which the cluster extra installs: pip install 'exactmix[cluster]'"
        ) from error
    connect: Callable[..., Any] = distributed.Client
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError("the scheduler must be an address, such as tcp://127.0.0.1:8786")
    try:
        client = connect(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {scheduler!r}: {error}. "
            "Start one with `dask scheduler`, and give the address that it prints"
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"the Dask scheduler at {scheduler!r} has no workers. "
                "Start some with `dask worker ADDRESS --nthreads 1`"
            ) from error
        # Room for workers that join later.
        in_flight = 32 + 2 * len(client.nthreads())
        lost = (distributed.KilledWorker, distributed.client.ClosedClientError, CancelledError)
        yield Pool(client.get_executor(pure=False), in_flight, lost, lambda: client.status != "closed")
    finally:
        with suppress(OSError):
            client.close()
