"""Networks on Edge TPUs, each device in a supervised child process."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from kinesight_drivers.inference.network import Picture, Tensor
from kinesight_drivers.inference.tpu_process import TpuError, TpuProcess
from kinesight_drivers.inference.turns import Turns

__all__ = ["Device", "EdgeTpus", "Survey", "TpuError", "survey"]

logger = logging.getLogger(__name__)

_POLL_S = 0.5
_LONGEST_PAUSE_S = 30.0
_NO_DEVICE = "no Edge TPU is connected"


@dataclass
class _DeviceState:
    """What is known about the device at one path."""

    thread: threading.Thread | None = None
    has_worked: bool = False
    pause_s: float = _POLL_S
    retry_at_s: float = 0.0
    problem: str | None = None
    tried: threading.Event = field(default_factory=threading.Event)


class EdgeTpus:
    """Every Edge TPU of this machine, as they come and go. They take the pictures in turn.

    `models` is called when a device is found, and names the stripped models to load on each.
    The constructor returns once every device present has started or failed.
    """

    def __init__(self, models: Callable[[], Mapping[str, bytes]]) -> None:
        self.problem = _NO_DEVICE
        """Why the last device that failed did, or why there is none."""
        self.has_library = False
        self._models = models
        self._changed = threading.Condition()
        self._turns = Turns()
        self._children: set[TpuProcess] = set()
        self._ready: set[TpuProcess] = set()
        self._idle: deque[TpuProcess] = deque()
        self._states: dict[str, _DeviceState] = {}
        self._closed = threading.Event()
        self._listed = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, name="tpus", daemon=True)
        self._supervisor.start()
        try:
            self._listed.wait()
            for state in list(self._states.values()):
                state.tried.wait()
        except BaseException:
            self.close()
            raise

    @property
    def count(self) -> int:
        """How many devices work now."""
        return len(self._ready)

    def run(self, model: str, picture: Picture, patience_s: float = 0) -> list[Tensor]:
        """Run on the next free device, and on another if it fails. Any thread may call this.

        While no device works, wait up to `patience_s` for one, then raise TpuError.
        """
        deadline_s = time.monotonic() + patience_s
        while True:
            with self._turns, self._changed:
                while not self._idle:
                    left_s = deadline_s - time.monotonic()
                    if self._closed.is_set() or (not self._ready and left_s <= 0):
                        raise TpuError(self.problem)
                    self._changed.wait(None if self._ready else left_s)
                child = self._idle.popleft()
            try:
                return child.run(model, picture)
            except TpuError as error:
                self.problem = f"the Edge TPU failed: {error}"
                self._retire(child)
                if time.monotonic() > deadline_s:  # One picture may crash every device.
                    raise TpuError(self.problem) from None
            except KeyboardInterrupt:
                self._retire(child)  # Its late answer would be taken for the next picture's.
                raise
            finally:
                with self._changed:
                    if child in self._ready:
                        self._idle.append(child)
                        self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self.problem = "the Edge TPU driver is closed"
            for child in self._children:
                self._retire(child)
            self._changed.notify_all()
        for thread in (self._supervisor, *(each.thread for each in list(self._states.values()))):
            if thread and thread is not threading.current_thread():
                thread.join(1)

    def _retire(self, child: TpuProcess) -> None:
        with self._changed:
            child.kill()
            self._ready.discard(child)
            if child in self._idle:
                self._idle.remove(child)
            self._changed.notify_all()

    @contextmanager
    def _spawn(self) -> Iterator[TpuProcess]:
        with TpuProcess() as child:
            with self._changed:
                self._children.add(child)
                if self._closed.is_set():
                    child.kill()
            try:
                yield child
            finally:
                with self._changed:
                    self._retire(child)
                    self._children.remove(child)

    def _supervise(self) -> None:
        """List the devices for as long as the library is there, and start a thread for each."""
        while not self._closed.is_set():
            try:
                with self._spawn() as lister:
                    lister.ask("version")
                    self.has_library = True
                    while not self._closed.is_set():
                        for path in lister.ask("devices"):
                            self._start_if_due(path)
                        self._listed.set()
                        self._closed.wait(_POLL_S)
            except (TpuError, OSError) as error:
                self.problem = f"libedgetpu cannot be used: {error}"
            finally:
                self._listed.set()
            if not self.has_library:
                return
            self._closed.wait(2 * _POLL_S)

    def _start_if_due(self, path: str) -> None:
        state = self._states.setdefault(path, _DeviceState())
        is_running = state.thread is not None and state.thread.is_alive()
        if not is_running and time.monotonic() >= state.retry_at_s:
            thread = threading.Thread(
                target=self._run_device, args=(path, state), name="tpu", daemon=True
            )
            thread.start()
            state.thread = thread

    def _run_device(self, path: str, state: _DeviceState) -> None:
        """Run one device's child until it ends, then note why, and when to try again."""
        try:
            problem = self._serve(path, state)
        except Exception as error:  # `models` may raise too, and the constructor must not hang.
            problem = str(error)
        if not self._closed.is_set():
            self.problem = f"the Edge TPU at {path} failed: {problem}"
            # The caller reports a failure at start-up. A fault that repeats is logged once.
            if state.tried.is_set() and problem != state.problem:
                logger.warning("%s", self.problem)
        state.problem = problem
        # A device that has never worked, as with mismatched versions, is tried ever more rarely.
        state.pause_s = 0 if state.has_worked else min(2 * state.pause_s, _LONGEST_PAUSE_S)
        state.retry_at_s = time.monotonic() + state.pause_s
        state.tried.set()

    def _serve(self, path: str, state: _DeviceState) -> str:
        models = self._models()
        with self._spawn() as child:
            try:
                child.open(path, models, again=state.has_worked)
            except TpuError:
                return child.wait()
            logger.info("using the Edge TPU at %s", path)
            state.has_worked, state.problem = True, None
            with self._changed:
                self._ready.add(child)
                self._idle.append(child)
                self._changed.notify_all()
            state.tried.set()
            return child.wait()


@dataclass
class Device:
    name: str
    path: str
    problem: str | None = None


@dataclass
class Survey:
    runtime: str | None = None
    """The package that would drive the devices, and its version."""
    library_version: str | None = None
    devices: list[Device] = field(default_factory=list)
    problem: str | None = None
    """Why there is no device to try."""


def survey(model: Callable[[], bytes]) -> Survey:
    """List the Edge TPUs, and try a stripped model on each. A crash cannot harm this process."""
    found = Survey()
    try:
        with TpuProcess() as lister:
            found.library_version = lister.ask("version")
            found.devices = [Device(name, path) for path, name in lister.ask("devices").items()]
            found.runtime = lister.ask("runtime")
    except TpuError as error:
        found.problem = f"libedgetpu cannot be used: {error}"
        return found
    if not found.devices:
        found.problem = _NO_DEVICE
    for device in found.devices:
        with TpuProcess() as child:
            try:
                child.open(device.path, {"trial": model()})
            except TpuError:
                device.problem = child.wait()
            except OSError as error:
                device.problem = f"there is no model to try it with: {error}"
    return found
