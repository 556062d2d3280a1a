"""The work on one file, the same in a local process and on a cluster's worker."""

import logging
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from kinesight.batch.jobs import Job, Processor
from kinesight.batch.ledger import Ledger, Receipt, content_digest, stamp_of
from kinesight.core.errors import describe
from kinesight.core.files import readable_name


@dataclass(frozen=True)
class Outcome:
    name: Path
    """The input, relative to the root."""
    status: Literal["done", "skipped", "failed"]
    items: int = 0
    """How many of the job's units were made: frames, tensors or clips."""
    seconds: float = 0.0
    error: str | None = None
    warnings: tuple[str, ...] = ()
    """What the worker logged, such as that a recording ends early."""


@dataclass(frozen=True)
class RunSpec:
    """What every task of one run shares. Its paths are absolute."""

    job: Job
    fingerprint: str
    root: Path
    out: Path
    ledger: Ledger
    staging: Path
    """A folder for this run's unfinished outputs, on the outputs' file system for renaming."""
    force: bool
    threads: int = 1
    release: str = field(default_factory=lambda: version("kinesight"))

    def is_up_to_date(self, name: Path, receipt: Receipt) -> bool:
        """Whether the receipt is for these settings, and its outputs are still there."""
        if self.force or receipt.fingerprint != self.fingerprint:
            return False
        folder = self.out / name.parent
        with suppress(FileNotFoundError):
            return all(
                (folder / output).stat().st_size == receipt.output_sizes[output]
                for output in receipt.outputs(self.job.formats)
            )
        return False


def run_task(spec: RunSpec, name: Path) -> Outcome:
    """Process one file.

    A bad file gives a failed outcome. An error that would fail every file, such as a missing model,
    is raised.
    """
    if not (spec.staging.is_dir() and spec.root.is_dir()):
        raise RuntimeError(
            f"a worker cannot see {spec.root} and {spec.out}: "
            "every machine needs both folders at the same paths"
        )
    with closing(_Warnings()) as warnings:
        process = _processor_cache.processor(spec)
        began = time.perf_counter()
        try:
            items = _bring_up_to_date(spec, name, process)
        except Exception as error:
            return failure(spec, name, describe(error))
    if items is None:
        return Outcome(name, "skipped")
    seconds = time.perf_counter() - began
    return Outcome(name, "done", items, seconds, warnings=tuple(warnings.messages))


def failure(spec: RunSpec, name: Path, cause: str) -> Outcome:
    """An outcome whose message names the file once, as it lies under the root."""
    cause = cause.replace(describe(ValueError(spec.root / name)), readable_name(name))
    named = cause if readable_name(name) in cause else f"{readable_name(name)}: {cause}"
    return Outcome(name, "failed", error=named)


def _bring_up_to_date(spec: RunSpec, name: Path, process: Processor) -> int | None:
    source = spec.root / name
    stamp, digest = stamp_of(source), content_digest(source)
    earlier = spec.ledger.read(name)
    # The file was touched or copied, but its content is the same.
    if earlier.input_digest == digest and spec.is_up_to_date(name, earlier):
        spec.ledger.write(name, replace(earlier, input_stamp=stamp))
        return None
    with tempfile.TemporaryDirectory(dir=spec.staging) as staged:
        items = process(source, readable_name(name), Path(staged))
        sizes = _publish(spec, name, Path(staged), earlier)
    spec.ledger.write(name, Receipt(spec.fingerprint, stamp, digest, sizes))
    return items


def _publish(spec: RunSpec, name: Path, staged: Path, earlier: Receipt) -> dict[str, int]:
    """Move finished files into place, and remove those of an earlier run that they replace."""
    made = {path.name: path.stat().st_size for path in staged.iterdir()}
    sizes = earlier.output_sizes | made
    # Until all are in place, the receipt only says which files are ours.
    spec.ledger.write(name, Receipt(output_sizes=sizes))
    folder = spec.out / name.parent
    folder.mkdir(parents=True, exist_ok=True)
    for output in made:
        (staged / output).replace(folder / output)
    for stale in set(earlier.outputs(spec.job.formats)) - made.keys():
        (folder / Path(stale).name).unlink(missing_ok=True)
        del sizes[stale]
    return sizes


class _Warnings(logging.Handler):
    """Collects what this thread logs, since nobody watches a cluster worker's terminal."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()
        logging.root.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())

    def close(self) -> None:
        logging.root.removeHandler(self)
        super().close()


class _ProcessorCache(threading.local):
    """A thread's models, loaded once for a run. Dask runs several tasks in one process."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._processors: dict[Path, Processor] = {}

    def processor(self, spec: RunSpec) -> Processor:
        if spec.staging not in self._processors:
            if (release := version("kinesight")) != spec.release:
                raise RuntimeError(f"a worker has Kinesight {release}, not {spec.release}")
            self._processors.clear()
            self._resources.close()
            started = self._resources.enter_context(spec.job.start(spec.threads))
            self._processors[spec.staging] = started
            _limit_libraries(spec.threads)
        return self._processors[spec.staging]


def _limit_libraries(threads: int) -> None:
    """Limit OpenCV and BLAS, which by default start a thread for every core in every worker."""
    import cv2
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(threads)
    threadpool_limits(threads)


_processor_cache = _ProcessorCache()
