"""What a running pipeline knows about itself, for summaries, the page and the watchdog."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from kinesight.core.errors import describe

_RECENT = 256
_BAD_FILES = 20
_RECOVERY_S = 3.0
"""A part has recovered when it works this long after a failure. A buffer may hide one meanwhile."""
_FORGET_S = 60.0
"""A part that has not been used for this long after a failure no longer counts as failing."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    packets: int
    rate_hz: float
    """Over the recent packets; it falls to zero when they stop coming."""
    idle_s: float
    """Time since the last packet, or since the start."""
    stage_ms: dict[str, float]
    """Mean over recent calls. `latency` is from capture to result."""
    drops: dict[str, int]
    errors: dict[str, int]
    drivers: dict[str, str]
    waiting_for: str | None
    failing: dict[str, str] = field(default_factory=dict)
    """The cause, for each part that fails at present."""

    def remarks(self) -> list[str]:
        """The drivers, drops and failures, as phrases for a summary or a status line."""
        return [
            *(f"{job} on {driver}" for job, driver in self.drivers.items()),
            *(f"{count} dropped at {where}" for where, count in self.drops.items()),
            *(f"{count} failures in {where}" for where, count in self.errors.items()),
        ]


@dataclass
class Stats:
    """Safe to write and read from any thread. Memory is bounded."""

    packets: int = 0
    drivers: dict[str, str] = field(default_factory=dict)
    """The driver in use for each job, such as `{"inference": "cpu"}`."""
    waiting_for: str | None = None
    """Set while no packets come on purpose: a device is away, or playback is paused."""
    on_timed: Callable[[str, float], None] | None = None
    """Is given every stage's name and seconds, of which only the recent ones are kept here."""

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._drops: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._failing: dict[str, tuple[str, float]] = {}
        self._seconds: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self._finished = deque([time.monotonic()], maxlen=64)
        self._last_finished = self._finished[-1]
        self.bad_files: tuple[str, ...] = ()
        """What was wrong with the last few files that could not be read."""

    def dropped(self, where: str, count: int = 1) -> None:
        with self._lock:
            self._drops[where] += count

    def failed(self, where: str, cause: str | None = None) -> None:
        """Count a failure. With a cause, the part is also marked as failing."""
        with self._lock:
            self._errors[where] += 1
        if cause:
            self.mark_failing(where, cause)

    def mark_failing(self, where: str, cause: str) -> None:
        """The mark stays until `timed` shows that the part works again."""
        with self._lock:
            self._failing[where] = cause.encode(errors="replace").decode(), time.monotonic()

    def forget(self, where: str) -> None:
        """A part that has been taken away neither fails nor takes time."""
        with self._lock:
            self._failing.pop(where, None)
            self._seconds.pop(where, None)

    def note_bad_file(self, error: Exception) -> None:
        with self._lock:
            if (text := describe(error)) not in self.bad_files:
                self.bad_files = (*self.bad_files, text)[-_BAD_FILES:]

    def restart_rate(self) -> None:
        """Measure the rate from now on, so that a pause does not count."""
        with self._lock:
            self._finished.clear()
            self._finished.append(time.monotonic())

    def timed(self, stage: str, seconds: float) -> None:
        with self._lock:
            self._seconds[stage].append(seconds)
            if stage in self._failing and time.monotonic() - self._failing[stage][1] > _RECOVERY_S:
                del self._failing[stage]
            if self.on_timed:
                self.on_timed(stage, seconds)

    def finished_packet(self, captured_ns: int | None = None) -> None:
        if captured_ns is not None:
            self.timed("latency", (time.monotonic_ns() - captured_ns) / 1e9)
        with self._lock:
            self.packets += 1
            self._last_finished = time.monotonic()
            self._finished.append(self._last_finished)

    def snapshot(self) -> Snapshot:
        with self._lock:
            now = time.monotonic()
            return Snapshot(
                packets=self.packets,
                rate_hz=(len(self._finished) - 1) / max(now - self._finished[0], 1e-9),
                idle_s=now - self._last_finished,
                stage_ms={name: 1e3 * sum(s) / len(s) for name, s in self._seconds.items()},
                drops=dict(self._drops),
                errors=dict(self._errors),
                drivers=dict(self.drivers),
                waiting_for=self.waiting_for,
                failing={
                    where: cause
                    for where, (cause, at_s) in self._failing.items()
                    if now - at_s < _FORGET_S
                },
            )
