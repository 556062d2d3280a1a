"""One pipeline on a thread, which leaves the main thread free to hear signals."""

import threading
import time
from collections.abc import Callable

from kinesight.assembly.pipeline import Pipeline

_STARTING = threading.Lock()
"""Cameras start one after another, since they import and compile the same code."""
_TURN_S = 30
"""After this long, a camera starts although another one has not finished starting."""


class Attempt:
    """`build` makes the pipeline, on the new thread. `wake` is called when it has ended."""

    def __init__(self, build: Callable[[], Pipeline], wake: Callable[[], None]) -> None:
        self.pipeline: Pipeline | None = None
        self.error: BaseException | None = None
        self.ended = threading.Event()
        self.has_begun = False
        """Until then it has written nothing, so the process may leave without waiting for it."""
        self.started_at_s = time.monotonic()
        self.stopped_at_s: float | None = None
        threading.Thread(
            target=self._work, args=[build, wake], name="pipeline", daemon=True
        ).start()

    def stop(self) -> None:
        """Ask it to end, without waiting."""
        if self.stopped_at_s is None:
            self.stopped_at_s = time.monotonic()
            if self.pipeline:
                threading.Thread(target=self.pipeline.stop, daemon=True).start()

    def wait(self, stuck_at_s: float, latest_s: float) -> bool:
        """Whether it has ended. One that has made no progress is given up at `stuck_at_s`."""
        self.ended.wait(stuck_at_s - time.monotonic())
        if self.pipeline and self._is_winding_down(self.pipeline):
            self.ended.wait(latest_s - time.monotonic())
        return self.ended.is_set()

    def _is_winding_down(self, pipeline: Pipeline) -> bool:
        """Whether it has finished a packet since it was stopped, or is finishing its files."""
        last_result_s = time.monotonic() - pipeline.stats.snapshot().idle_s
        return pipeline.finishing.is_set() or last_result_s > (self.stopped_at_s or 0)

    def _work(self, build: Callable[[], Pipeline], wake: Callable[[], None]) -> None:
        try:
            pipeline = self._prepare(build)
            self.has_begun = True
            if self.stopped_at_s is None:
                pipeline.run()
        except BaseException as error:
            self.error = error
        finally:
            if self.pipeline:
                self.pipeline.close()
            self.ended.set()
            wake()

    def _prepare(self, build: Callable[[], Pipeline]) -> Pipeline:
        has_turn = _STARTING.acquire(timeout=_TURN_S)
        try:
            self.pipeline = pipeline = build()
            if pipeline.source.live and self.stopped_at_s is None:
                pipeline.warm_up()
            return pipeline
        finally:
            if has_turn:
                _STARTING.release()
