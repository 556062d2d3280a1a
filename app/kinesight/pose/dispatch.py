"""Sending each picture to the best runtime that works at that moment."""

import functools
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, TypeVar

from kinesight.pose.model import Model, Prepared
from kinesight.pose.placement import Placement
from kinesight_drivers.cores import usable_cores
from kinesight_drivers.inference.network import Network, Tensor
from kinesight_drivers.inference.runtime import DeviceError, ModelFile, Runtime, Workload
from kinesight_drivers.inference.turns import Turns

logger = logging.getLogger(__name__)

_Input = TypeVar("_Input", bound=Prepared)


class Dispatcher:
    """Starts the runtimes that the jobs are placed on. Any thread may run any job."""

    def __init__(
        self, jobs: Mapping[str, Sequence[Placement]], threads: int | None, throughput: bool
    ) -> None:
        self._jobs = jobs
        self._runtimes: dict[type[Runtime], Runtime] = {}
        self._turns: dict[type[Runtime], AbstractContextManager[Any]] = {}
        self._networks: dict[Placement, Network] = {}
        self._loading = threading.Lock()
        self._reported: set[str] = set()
        cores = min(threads or usable_cores(), usable_cores())
        copies = cores if throughput else 1
        placed = [each for placements in jobs.values() for each in placements]
        last_resorts = {placements[-1].runtime for placements in jobs.values()}
        with ExitStack() as started:
            for kind in dict.fromkeys(each.runtime for each in placed):
                files = functools.partial(_files, [each for each in placed if each.runtime is kind])
                workload = Workload(
                    files, cores // copies, copies, throughput, kind not in last_resorts
                )
                self._runtimes[kind] = runtime = kind(workload)
                started.callback(runtime.close)
                self._turns[kind] = nullcontext() if kind.thread_safe else Turns()
            for placements in jobs.values():
                self._load_working(placements)
            self.close = started.pop_all().close
        self.concurrency = max(copies, *(each.concurrency for each in self._runtimes.values()))

    def runtime_name(self, job: str) -> str:
        """Where the job's next picture would go."""
        return self._next(job).runtime.name

    def model(self, job: str) -> Model:
        """The model that would see the job's next picture."""
        return self._next(job).model()

    def run(self, job: str, prepare: Callable[[Any], _Input]) -> tuple[Any, _Input, list[Tensor]]:
        """The model that ran, its input and its outputs.

        `prepare` makes a model's input. It is called again if another runtime has to stand in,
        because that one's model may be of another size or family.
        """
        *preferred, last = self._jobs[job]
        for placement in filter(self._works, preferred):
            try:
                return self._run_on(placement, prepare)
            except DeviceError as error:
                self._report(str(error), placement, last)
        return self._run_on(last, prepare)

    def _run_on(
        self, placement: Placement, prepare: Callable[[Any], _Input]
    ) -> tuple[Any, _Input, list[Tensor]]:
        model, network = placement.model(), self._network(placement)
        prepared = prepare(model)
        with self._turns[placement.runtime]:
            return model, prepared, network.run(prepared.picture)

    def _next(self, job: str) -> Placement:
        *preferred, last = self._jobs[job]
        return next(filter(self._works, preferred), last)

    def _works(self, placement: Placement) -> bool:
        return self._runtimes[placement.runtime].probe() is None

    def _network(self, placement: Placement) -> Network:
        with self._loading:
            if placement not in self._networks:
                runtime = self._runtimes[placement.runtime]
                model = placement.model()
                self._networks[placement] = network = runtime.load(model.file)
                # Only its device can tell the size of a compiled file's input.
                if size := getattr(network, "input_size", None):
                    model.file = model.file._replace(width=size[0], height=size[1])
            return self._networks[placement]

    def _load_working(self, placements: Sequence[Placement]) -> None:
        """Load the stand-in too, so that a failure later needs no download."""
        for placement in placements:
            runtime = self._runtimes[placement.runtime]
            problem = runtime.probe()
            try:
                if problem is not None:
                    raise DeviceError(problem)
                self._network(placement)
            except DeviceError as error:
                if placement is placements[-1]:
                    raise
                if runtime.installed or problem is None or _is_replaced(placement, placements[-1]):
                    self._report(str(error), placement, placements[-1])

    def _report(self, problem: str, failed: Placement, stand_in: Placement) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            where = stand_in.runtime.title or stand_in.runtime.name
            if _is_replaced(failed, stand_in):
                logger.warning("%s; the stock PoseNet runs on the %s instead", problem, where)
            else:
                logger.warning("%s; using the %s", problem, where)


def _files(placements: Sequence[Placement]) -> list[ModelFile]:
    return [each.model().file for each in placements]


def _is_replaced(failed: Placement, stand_in: Placement) -> bool:
    """Whether the user's own model gives way to the stock one."""
    return failed.users_file and not stand_in.users_file
