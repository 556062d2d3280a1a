"""Where tasks run. Both kinds of pool hand out `concurrent.futures` futures."""

import logging
import multiprocessing
from abc import ABC, abstractmethod
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

from kinesight.batch.local_worker import init_worker
from kinesight.batch.task import Outcome, RunSpec, run_task
from kinesight.core.errors import describe

_log = logging.getLogger(__name__)


class Pool(ABC):
    window: int
    """How many tasks to keep submitted."""
    crash: type[Exception]
    """The exception that a task raises if its worker died, whether or not it was the cause."""
    _executor: Executor

    def submit(self, spec: RunSpec, name: Path) -> Future[Outcome]:
        self.check()
        return self._executor.submit(run_task, spec, name)

    def check(self) -> None:  # noqa: B027 - local processes cannot be lost for good
        """Raise CancelledError if nothing more will finish."""

    @abstractmethod
    def close(self) -> None:
        """Stop without waiting for unfinished tasks."""


class LocalPool(Pool):
    crash = BrokenProcessPool

    def __init__(self, workers: int, threads: int) -> None:
        self.window = 2 * workers
        self._workers, self._threads = workers, threads
        self._start()

    def submit(self, spec: RunSpec, name: Path) -> Future[Outcome]:
        with suppress(BrokenProcessPool):
            return super().submit(spec, name)
        self.close()
        self._start()
        return super().submit(spec, name)

    def close(self) -> None:
        self._held_end.close()
        self._executor.shutdown(cancel_futures=True)
        self._lifeline.close()

    def _start(self) -> None:
        # Not forked: the caller may have threads, and libraries size their pools on import.
        context = multiprocessing.get_context("spawn")
        self._lifeline, self._held_end = context.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(
            self._workers, context, init_worker, (self._lifeline, self._threads)
        )


class DaskPool(Pool):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise ImportError(
                "a scheduler needs Dask: in Kinesight's source folder, run pip install '.[dask]'"
            ) from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except OSError as error:
            raise OSError(f"no Dask scheduler answers at {address}: {describe(error)}") from None
        self.crash = KilledWorker
        self._executor = self._client.get_executor(pure=False)
        slots = sum(self._client.nthreads().values())
        self.window = max(256, 4 * slots)  # with room for workers that join later
        if not slots:
            _log.info("the scheduler at %s has no workers yet: waiting for one", address)

    def check(self) -> None:
        # Dask cancels most futures when it loses its scheduler, but not those it was fetching.
        if self._client.status != "running":
            raise CancelledError

    def close(self) -> None:
        self._client.close()
