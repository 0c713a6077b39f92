"""Where jobs run: in this process, in several, or on a Dask cluster. Each is an executor."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    as_completed,
)
from contextlib import contextmanager
from typing import Any, TypeVar

from dftcal.core.errors import EngineError, InputError
from dftcal.core.optional import require_packages
from dftcal.core.signals import block_sigint

Result = TypeVar("Result")
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
_IDLE_TIMEOUT_SECONDS = 10  # after which a worker ends, so that none outlives a killed run
_CONNECT_TIMEOUT_SECONDS = 10


def iter_outcomes(
    executor: Executor | None, tasks: Sequence[Callable[[], Result]]
) -> Iterator[tuple[int, Result | Exception]]:
    """Yield each task's index with its result or its error, as it ends."""
    if executor is None:
        for index, task in enumerate(tasks):
            try:
                yield index, task()
            except Exception as error:  # a calculator may raise anything
                yield index, error
        return
    indices = {executor.submit(task): index for index, task in enumerate(tasks)}
    for future in as_completed(indices):
        try:
            yield indices[future], future.result()
        except Exception as error:
            yield indices[future], error


@contextmanager
def open_executor(jobs: int = 1, scheduler: Any = None) -> Iterator[Executor | None]:
    """Open `jobs` processes, or the cluster at a Dask address; None stands for this process."""
    if jobs < 1 or (jobs > 1 and scheduler is not None):
        raise InputError("Give either --jobs, as a number from 1 up, or --scheduler.")
    if scheduler is not None:
        with _connect_client(scheduler) as client:
            executor = client.get_executor(pure=False)
            try:
                yield executor
            finally:
                executor.shutdown(wait=False)
    elif jobs > 1:
        with _IsolatedProcessExecutor(jobs) as executor:
            yield executor
    else:
        yield None


@contextmanager
def _connect_client(scheduler: Any) -> Iterator[Any]:
    require_packages("--scheduler", "dask", "distributed")
    from distributed import Client

    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise EngineError(
            f"No Dask scheduler answers at '{scheduler}' ({error}). Give the address that it "
            "printed, as in tcp://host:8786."
        ) from error
    with client:
        yield client


class _IsolatedProcessExecutor(ThreadPoolExecutor):
    """Each thread waits on a dedicated process: in a shared pool, one crash ends every job."""

    def __init__(self, count: int) -> None:
        super().__init__(count, initializer=block_sigint)
        self._pools: dict[int, Any] = {}
        self._pools_lock = threading.Lock()  # so that no process starts after the others are killed
        self._closing = False

    def submit(self, task: Any, /) -> Any:  # type: ignore[override]
        return super().submit(self._run, task)

    def __exit__(self, *_: object) -> None:
        with self._pools_lock:
            self._closing = True
        self.shutdown(wait=False, cancel_futures=True)
        for pool in list(self._pools.values()):
            pool.shutdown(kill_workers=True)
        self.shutdown()

    def _run(self, task: Callable[[], Result], retry: bool = True) -> Result:
        try:
            return self._submit_to_process(task).result()
        except BrokenExecutor as error:
            self._pools.pop(threading.get_ident()).shutdown(kill_workers=True)
            if retry:
                return self._run(task, retry=False)
            raise EngineError(
                "The worker died twice on this job, perhaps for lack of memory. Use fewer --jobs."
            ) from error

    def _submit_to_process(self, task: Callable[[], Result]) -> Future[Result]:
        from multiprocessing import resource_tracker

        from loky import ProcessPoolExecutor

        with self._pools_lock:
            if self._closing:
                raise CancelledError
            if (thread := threading.get_ident()) not in self._pools:
                self._pools[thread] = ProcessPoolExecutor(
                    1,
                    timeout=_IDLE_TIMEOUT_SECONDS,
                    initializer=signal.signal,  # on Ctrl-C, this process ends them
                    initargs=(signal.SIGINT, signal.SIG_IGN),
                    env=_SINGLE_THREAD_ENVIRONMENT,
                )
                # Starting a resource tracker unblocks SIGINT, and the worker inherits the mask.
                if os.name == "posix":
                    resource_tracker.ensure_running()
                block_sigint()
            future: Future[Result] = self._pools[thread].submit(task)
        return future
