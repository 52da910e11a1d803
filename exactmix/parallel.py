"""One ordered map, run in this process, on local processes or on a Dask cluster.

Results come back in the order of the tasks, and every task runs alone in its process on one
BLAS thread, under the caller's limits.
So a function that depends only on its argument gives the same sequence anywhere.
"""

import logging
import os
import pickle
import signal
import threading
import time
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


@dataclass(frozen=True)
class Pool:
    """Somewhere to run tasks. Get one from `workers`."""

    _submit: Callable[[Callable[[], Any]], Future[Any]] | None = None
    _in_flight: int = 1
    _lost: tuple[type[BaseException], ...] = ()
    _require_alive: Callable[[], None] = lambda: None
    """Called for each second in which no answer comes."""

    def map(self, function: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
        """Yield `function(task)` for each task, lazily and in order; re-raise what a task raises.

        The function, tasks and answers must be picklable. Leaving early abandons the rest.
        """
        run = partial(_run_alone, function, budget.current())
        if self._submit is None:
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
                        in_order.append(self._submit(partial(run, task)))
                    running.add(in_order[-1])
                if not in_order:
                    return
                if in_order[0].done():
                    yield in_order.popleft().result()
                elif running and not wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    self._require_alive()
        except self._lost as error:
            raise ExactmixError(_LOST.format(type(error).__name__)) from error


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
        yield Pool()
    else:
        with _processes(int(jobs)) as pool:
            yield pool


def threaded(work: Callable[[Task], Answer], items: Iterable[Task]) -> Iterator[Answer]:
    """The parts in order. Each thread takes whole products, as BLAS shares a small one out badly."""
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
        initializer=_serve_only,
        initargs=(os.getpid(),),
        env=dict.fromkeys(_THREAD_VARIABLES, "1"),
    )
    try:
        yield Pool(executor.submit, 2 * jobs, (TerminatedWorkerError,))
    finally:
        with _interrupts_held():
            executor.shutdown(kill_workers=True)


def _serve_only(parent: int) -> None:
    """Leave requests to stop to the parent, and end with it even if it is killed outright."""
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
    """Hold requests to stop back. Workers started meanwhile inherit that, and so cannot die starting up."""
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

    try:
        require_alive()
        # Room for workers that join later.
        in_flight = 32 + 2 * len(client.nthreads())
        lost = (distributed.KilledWorker, distributed.client.ClosedClientError, CancelledError)
        yield Pool(partial(_submit_sealed, client.get_executor(pure=False)), in_flight, lost, require_alive)
    finally:
        with suppress(OSError):
            client.close()


def _submit_sealed(executor: Any, job: Callable[[], Answer]) -> Future[Answer]:
    """Send a job as bytes, so that the scheduler needs no exactmix, and a worker checks its own first.

    Each job carries the check, as workers may join at any time.
    """
    from cloudpickle import dumps

    # A local function travels whole, and so runs where exactmix cannot be imported.
    def unseal(wanted, sealed):  # type: ignore[no-untyped-def]
        try:
            found = import_module("exactmix").__version__  # The worker's own, of any release.
        except ImportError:
            return None, None
        return found, pickle.loads(sealed)() if found == wanted else None

    answer: Future[Answer] = Future()

    def settle(sent: Future[tuple[str | None, Answer]]) -> None:
        try:
            found, value = sent.result()
            if found != __version__:
                has = "does not have exactmix" if found is None else f"has exactmix {quoted(found)}"
                raise InputError(f"a Dask worker {has}; install version {__version__} on every worker")
            answer.set_result(value)
        except Exception as error:
            answer.set_exception(error)

    executor.submit(unseal, __version__, dumps(job)).add_done_callback(settle)
    return answer
