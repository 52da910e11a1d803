"""Ordered maps: in this process, on local processes, on a Dask cluster, or on threads.

A pool returns results in the order of its tasks. Every task runs alone in its process, on one BLAS thread,
and under the caller's limits. So a function of its argument alone gives the same results on any pool.
"""

import logging
import operator
import os
import pickle
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

from exactmix import budget, progress
from exactmix.errors import ExactmixError, InputError, quoted
from exactmix.version import __version__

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
_LOST = (
    "the workers were lost before the job was done: one may have been killed or run out of memory, "
    "or the scheduler has stopped ({})"
)
_REQUESTS_TO_STOP = (signal.SIGINT, signal.SIGTERM)
# FLINT's working precision is global, so the threads of a Dask worker must take turns.
_ONE_TASK_AT_A_TIME = threading.RLock()


Job = Callable[[], Any]


@dataclass(frozen=True)
class Pool:
    """A place to run tasks, which `workers` opens. `run_all` yields the results of some jobs, in order."""

    run_all: Callable[[Iterator[Job]], Iterator[Any]]

    def map(self, function: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
        """Yield `function(task)` for each task, lazily and in order, and re-raise what a task raises.

        The function, tasks and answers must be picklable. Leaving early abandons the remaining tasks.
        """
        limits = budget.current()
        return self.run_all(partial(_run_alone, function, limits, task) for task in tasks)


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Pool]:
    """Open a pool of `jobs` local processes, or of the Dask cluster at `scheduler`.

    One job means this process. No process outlives the block, however it ends.
    """
    if isinstance(jobs, bool) or not isinstance(jobs, Integral) or not 1 <= int(jobs) <= MAX_JOBS:
        raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {quoted(jobs)}")
    if scheduler is not None:
        if jobs != 1:
            raise InputError("give jobs or a scheduler, not both: a cluster has its own workers")
        with _dask_silenced(), _cluster(scheduler) as pool:
            yield pool
    elif jobs == 1:
        yield Pool(partial(map, operator.call))
    else:
        with _processes(int(jobs)) as pool:
            yield pool


def usable_cores() -> int:
    """Return how many jobs this process can run at once, within any CPU quota of its container."""
    from loky import cpu_count

    return min(int(cpu_count()), MAX_JOBS)


def threaded(work: Callable[[Task], Answer], items: Iterable[Task]) -> Iterator[Answer]:
    """Yield `work(item)` in order, on as many threads as BLAS was allowed, with BLAS itself on one.

    For many small matrix products this is faster than letting BLAS divide each product among its threads.
    """
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)


def _run_alone(function: Callable[[Task], Answer], allowed: budget.Budget, task: Task) -> Answer:
    from threadpoolctl import threadpool_limits

    with (
        _ONE_TASK_AT_A_TIME,
        threadpool_limits(1),
        budget.limits(seconds=allowed.seconds, gigabytes=allowed.gigabytes),
        progress.listening(None),
    ):
        return function(task)


def _in_order(
    jobs: Iterator[Job],
    submit: Callable[[Job], Future[Any]],
    most_running: int,
    lost: tuple[type[BaseException], ...],
    require_alive: Callable[[], None] = lambda: None,
) -> Iterator[Any]:
    """Keep `most_running` jobs submitted, and yield their results in order.

    `Executor.map` would not do, as it submits all the jobs at once, and a hunt may have millions.

    Args:
        lost: The exceptions by which the executor says that it has lost its workers.
        require_alive: It is called after each second without a result, and raises if none can come.
    """
    in_order: deque[Future[Any]] = deque()
    running: set[Future[Any]] = set()
    try:
        while True:
            running = {future for future in running if not future.done()}
            for job in islice(jobs, most_running - len(running)):
                with _interrupts_held():
                    in_order.append(submit(job))
                running.add(in_order[-1])
            if not in_order:
                return
            if in_order[0].done():
                yield in_order.popleft().result()
            elif running and not wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                require_alive()
    except lost as error:
        raise ExactmixError(_LOST.format(type(error).__name__)) from error


@contextmanager
def _processes(jobs: int) -> Iterator[Pool]:
    # Unlike the standard pool, loky neither forks a threaded process nor imports __main__ again,
    # so it is safe in a notebook and in a script that has no main guard.
    from multiprocessing import resource_tracker

    from loky.process_executor import ProcessPoolExecutor, TerminatedWorkerError

    if os.name == "posix":
        # Starting the tracker unblocks Ctrl-C, so it must not happen inside `_interrupts_held`.
        resource_tracker.ensure_running()
    executor = ProcessPoolExecutor(
        jobs,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env=dict.fromkeys(_THREAD_VARIABLES, "1"),
    )
    try:
        with warnings.catch_warnings():
            # loky replaces a worker that has grown by 300 MB, and warns of a leak. No work is lost.
            warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs")
            yield Pool(lambda queued: _in_order(queued, executor.submit, 2 * jobs, (TerminatedWorkerError,)))
    finally:
        with _interrupts_held():
            executor.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    """Make a worker ignore Ctrl-C and SIGTERM, which its parent handles, and exit when the parent dies."""
    import psutil

    for request in _REQUESTS_TO_STOP:
        signal.signal(request, signal.SIG_IGN)

    def watch() -> None:
        # os.getppid() would not do: on Windows it stays the same when the parent dies.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Delay Ctrl-C and SIGTERM. A worker started meanwhile inherits the delay, so it cannot die starting."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _REQUESTS_TO_STOP)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _dask_silenced() -> Iterator[None]:
    """Hide the traceback that Dask logs when it loses its scheduler. We report that in one line."""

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
    import asyncio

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

    def require_alive() -> None:
        # Dask never settles a future whose answer was in transit when its scheduler died.
        if client.status == "closed":
            raise ExactmixError(_LOST.format("the connection is closed"))
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"the Dask scheduler at {scheduler!r} has had no workers for {WAIT_FOR_WORKER_SECONDS:g} s. "
                "Start some with `dask worker ADDRESS --nthreads 1`"
            ) from error
        except (OSError, RuntimeError) as error:
            raise ExactmixError(_LOST.format(type(error).__name__)) from error

    async def answer_of(future: Any) -> Any:
        return await future

    def submit(job: Job) -> Future[Any]:
        # Dask's own executor takes an answer for an error, if its worker leaves just after it is fetched.
        future = client.submit(job, pure=False)
        return asyncio.run_coroutine_threadsafe(answer_of(future), client.loop.asyncio_loop)

    def run_all(jobs: Iterator[Job]) -> Iterator[Any]:
        lost = (distributed.KilledWorker, distributed.client.ClosedClientError, CancelledError)
        for version, result in _in_order(
            map(_version_checked, jobs), submit, most_running, lost, require_alive
        ):
            if version != __version__:
                has = "does not have exactmix" if version is None else f"has exactmix {quoted(version)}"
                raise InputError(f"a Dask worker {has}; install version {__version__} on every worker")
            yield result

    try:
        require_alive()
        most_running = 32 + 2 * len(client.nthreads())  # This leaves room for workers that join later.
        yield Pool(run_all)
    finally:
        with suppress(OSError):
            client.close()


def _version_checked(job: Job) -> Job:
    """Wrap a job so that it returns the worker's version of exactmix, and its result if that version is ours.

    Every job carries the check, as workers may join at any time. The job itself travels as bytes, so that
    the scheduler does not need exactmix.
    """
    from cloudpickle import dumps

    wanted, pickled = __version__, dumps(job)

    # A local function is pickled with its code, so it runs even where exactmix cannot be imported.
    def run() -> tuple[str | None, object]:
        try:
            version = import_module("exactmix").__version__
        except ImportError:
            return None, None
        return version, pickle.loads(pickled)() if version == wanted else None

    return run
