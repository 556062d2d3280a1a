"""The parent's end of one child process."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from multiprocessing.connection import Pipe
from typing import Any, Self

from kinesight_drivers.inference import tpu_child
from kinesight_drivers.inference.network import Picture, Tensor, check_input
from kinesight_drivers.inference.runtime import DeviceError

START_TIMEOUT_S = 30.0
"""For starting Python on a slow card, and loading the stick's firmware."""
FIRST_TRIAL_TIMEOUT_S = 10.0
RUN_TIMEOUT_S = 1.5
"""Over ten times what the largest model is reported to need on a Pi 4."""


class TpuError(DeviceError):
    """An Edge TPU is missing or has failed."""


class TpuProcess:
    """A child that dies with the thread that made it. Any failure ends it, and raises TpuError.

    The shared memory has no name, so nothing outlives the two processes however they end.
    """

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        self._memory_file = (
            os.fdopen(os.memfd_create("kinesight-tpu"), "rb")
            if hasattr(os, "memfd_create")
            else tempfile.TemporaryFile()  # noqa: SIM115 - closed on exit
        )
        self._layout: tpu_child.Layout = {}
        self._problem: str | None = None
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", tpu_child.__name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(theirs.fileno(), self._memory_file.fileno()),
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent, which has frames to finish.
            )
        self._greeted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._memory_file.close()
        self._child.communicate()

    def kill(self) -> None:
        self._child.kill()

    def ask(self, method: str, *arguments: object, timeout_s: float = START_TIMEOUT_S) -> Any:
        """Call a method of `tpu_child.Worker`."""
        if not self._greeted:
            self._receive(START_TIMEOUT_S)
            self._greeted = True
        try:
            self._connection.send((method, arguments))
        except OSError:
            raise self._failed(self._how_it_ended()) from None
        return self._receive(timeout_s)

    def open(self, path: str, models: Mapping[str, bytes], *, again: bool = False) -> None:
        """Load and try the models. A device that is opened `again` may still be hanging."""
        self.ask("open", path, dict(models))
        descriptor = self._memory_file.fileno()
        timeout_s = RUN_TIMEOUT_S if again else FIRST_TRIAL_TIMEOUT_S
        self._layout = self.ask("share", descriptor, timeout_s=timeout_s)
        self._memory = mmap.mmap(descriptor, 0)

    def run(self, model: str, picture: Picture) -> list[Tensor]:
        source, outputs = self._layout[model]
        shared = tpu_child.view(self._memory, source)
        check_input(picture, shared.shape, shared.dtype)
        shared[...] = picture
        self.ask("run", model, timeout_s=RUN_TIMEOUT_S)
        return [
            Tensor(tpu_child.view(self._memory, slot).copy(), scale, zero_point)
            for slot, scale, zero_point in outputs
        ]

    def wait(self) -> str:
        """Wait for the child to end, and say why it did, with the last line that it printed."""
        last = b""
        for line in self._child.stdout or ():
            if not line.startswith(b"INFO:"):
                last = line.strip() or last
        problem = self._problem or self._how_it_ended()
        return f"{problem} ({last.decode(errors='replace')[:200]})" if last else problem

    def _receive(self, timeout_s: float) -> Any:
        try:
            if not self._connection.poll(timeout_s):
                raise self._failed(f"it gave no answer in {timeout_s:g} s")
            result, problem = self._connection.recv()
        except (EOFError, OSError):
            raise self._failed(self._how_it_ended()) from None
        if problem:
            raise self._failed(problem)
        return result

    def _failed(self, problem: str) -> TpuError:
        self._problem = problem
        self.kill()
        return TpuError(problem)

    def _how_it_ended(self) -> str:
        try:
            status = self._child.wait(1)
        except subprocess.TimeoutExpired:
            return "its process stopped answering"
        if status >= 0:
            return f"its process exited with status {status}"
        ending = f"its process ended with signal {-status} ({signal.strsignal(-status)})"
        if -status == signal.SIGSEGV and not self._layout:
            return f"{ending}, as when libedgetpu was built for another version of the runtime"
        return ending
