"""A batch: finds what is left to do, hands it to a pool, and reports each file."""

import os
import secrets
import shutil
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from kinesight.batch.jobs import Job
from kinesight.batch.ledger import LEDGER_FOLDER, Ledger, stamp_of
from kinesight.batch.pools import DaskPool, LocalPool, Pool
from kinesight.batch.task import Outcome, RunSpec, failure
from kinesight.batch.tree import find_inputs
from kinesight.core.errors import describe
from kinesight.settings import SettingsError
from kinesight_drivers.cores import usable_cores

_CRASHED = "its worker died twice; it may need more memory than there is"


class Batch:
    """One job over the files under `root`, with the outputs in the same places under `out`.

    Iterate it for each file's Outcome as it finishes. `globs` choose the files, instead of the
    endings that the job knows. Workers are local processes unless a Dask `scheduler` is named.
    """

    def __init__(
        self,
        job: Job,
        root: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        globs: Sequence[str] = (),
        workers: int | None = None,
        scheduler: str | None = None,
        force: bool = False,
    ) -> None:
        if workers is not None and (scheduler or workers < 1):
            raise SettingsError("workers counts local processes: 1 or more, and no scheduler")
        self.job = job
        self._root, self._out = Path(root).resolve(), Path(out).resolve()
        self._workers, self._scheduler, self._force = workers, scheduler, force
        found = find_inputs(self._root, job.suffixes, globs, job.can_use)
        nested = self._root in self._out.parents
        inside = {n for n in found if nested and self._out in (self._root / n).parents}
        self.inputs = [name for name in found if name not in inside]
        """The files, relative to the root."""
        if not self.inputs:
            wanted = ", ".join(globs or sorted(job.suffixes))
            raise ValueError(f"{root} holds no files to process: looked for {wanted}")
        # Files under `out` are not processed. Refuse if any is not a result (results are named
        # after their inputs), because it would be skipped silently.
        results = {self._out / name for name in self.inputs}
        if any(results.isdisjoint(_stems(self._root / name)) for name in inside) or (
            not nested and any(self._root in result.parents for result in results)
        ):
            raise SettingsError(f"outputs in {out} would lie among the inputs: give them a folder")

    def __len__(self) -> int:
        return len(self.inputs)

    def __iter__(self) -> Generator[Outcome, None, None]:
        fingerprint = self.job.fingerprint()
        ledger = Ledger(self._out / LEDGER_FOLDER / self.job.name)
        with self._staging(ledger) as staging:
            spec = RunSpec(
                self.job, fingerprint, self._root, self._out, ledger, staging, self._force
            )
            sizes: dict[Path, int] = {}
            for name in self.inputs:
                try:
                    if (size := _size_if_pending(spec, name)) is not None:
                        sizes[name] = size
                        continue
                    outcome = Outcome(name, "skipped")
                except OSError as error:
                    outcome = failure(spec, name, describe(error))
                yield outcome
            if sizes:
                pool, threads = self._pool(len(sizes))
                # The largest go first, so that no worker is left alone with one at the end.
                pending = sorted(sizes, key=lambda name: -sizes[name])
                try:
                    yield from _run(pool, replace(spec, threads=threads), pending)
                except CancelledError:
                    raise RuntimeError("the scheduler went away: rerun to do the rest") from None
                finally:
                    pool.close()

    def _pool(self, files: int) -> tuple[Pool, int]:
        """A pool, and the threads for each task, which together fit the cores."""
        threads = self.job.settings.threads
        if self._scheduler:
            return DaskPool(self._scheduler), threads or 1
        cores = usable_cores()
        workers = min(files, self._workers or max(1, cores // (threads or 1)))
        threads = threads or (1 if self._workers else max(1, cores // workers))
        return LocalPool(workers, threads), threads

    @contextmanager
    def _staging(self, ledger: Ledger) -> Iterator[Path]:
        """A folder for unfinished outputs. Whatever a killed run left there is removed."""
        ledger.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(ledger.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise RuntimeError(f"another batch is writing {self.job.name} to {self._out}") from None
        unfinished = ledger.folder / "unfinished"
        try:
            unfinished.mkdir(exist_ok=True)
            for leftover in unfinished.iterdir():
                shutil.rmtree(leftover, ignore_errors=True)
            staging = unfinished / secrets.token_hex(8)
            staging.mkdir()
            yield staging
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
            lock.release()


def _stems(path: Path) -> Iterator[Path]:
    """`a.b.c` gives `a.b` and `a`."""
    while path.suffix:
        yield (path := path.with_suffix(""))


def _size_if_pending(spec: RunSpec, name: Path) -> int | None:
    source = spec.root / name
    if not (source.is_file() or source.is_dir()) and source.exists():
        raise OSError("not a regular file")  # reading a pipe would wait for ever
    stamp, receipt = stamp_of(source), spec.ledger.read(name)
    return None if receipt.input_stamp == stamp and spec.is_up_to_date(name, receipt) else stamp[0]


def _run(pool: Pool, spec: RunSpec, names: Sequence[Path]) -> Iterator[Outcome]:
    """Run the tasks. A worker's crash fails other files too, so each is retried once, alone."""
    suspects = []
    for name, outcome in _finished(pool, spec, names, pool.window):
        if outcome:
            yield outcome
        else:
            suspects.append(name)
    for name, outcome in _finished(pool, spec, suspects, window=1):
        yield outcome or failure(spec, name, _CRASHED)


def _finished(
    pool: Pool, spec: RunSpec, names: Sequence[Path], window: int
) -> Iterator[tuple[Path, Outcome | None]]:
    """Each name with its outcome, or with None if its worker died."""
    waiting = deque(names)
    running: dict[Future[Outcome], Path] = {}
    while waiting or running:
        while waiting and len(running) < window:
            name = waiting.popleft()
            running[pool.submit(spec, name)] = name
        while not (done := wait(running, 1, FIRST_COMPLETED).done):
            pool.check()
        for future in done:
            try:
                outcome = future.result()
            except pool.crash:
                outcome = None
            yield running.pop(future), outcome
