"""Pausing, stepping, seeking and stopping a run, from any thread."""

import threading
import time

from kinesight.core.stats import Stats


class Playback:
    """Times count from the source's start. Only sources with a `duration_us` heed these calls."""

    def __init__(self, stats: Stats, *, speed: float | None = None, holds: bool = False) -> None:
        """With no `speed`, packets pass as fast as they come. One that `holds` waits at the end."""
        self._holds = holds
        self._stats = stats
        self._speed = speed
        self._changed = threading.Condition()
        self._steps = 0
        self._seek_us: int | None = None
        self._zero_s: float | None = None
        self._at_end = False
        self.paused = False
        self.stopped = False
        self.position_us = 0
        self.repeat = False
        """Start again at the end, where the page would otherwise hold the last frame."""

    def pause(self) -> None:
        with self._changed:
            self.paused = True
            self._changed.notify_all()

    def resume(self) -> None:
        """Play on, or from the start if the end was reached."""
        with self._changed:
            if self._at_end and self._seek_us is None:
                self._seek_us = 0
            self.paused, self._steps, self._zero_s = False, 0, None
            self._changed.notify_all()

    def step(self) -> None:
        """Pause, and let one more packet through."""
        with self._changed:
            self.paused = True
            self._steps += 1
            self._changed.notify_all()

    def seek(self, t_us: int) -> None:
        """Go to the first packet at or after a time, and show it even while paused."""
        with self._changed:
            self._seek_us, self._steps = max(0, int(t_us)), int(self.paused)
            self._changed.notify_all()

    def redo(self) -> None:
        """While paused, process the packet on show again."""
        with self._changed:
            if self.paused and self._seek_us is None:
                self.seek(self.position_us)

    def stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify_all()

    def admit(self, t_us: int) -> bool:
        """Wait for a packet's turn. False means that a seek or a stop came first."""
        with self._changed:
            while not self.stopped and self._seek_us is None:
                if self.paused and not self._steps:
                    self._wait()
                elif not self.paused and (early_s := self._early_s(t_us)) > 0:
                    self._changed.wait(early_s)
                else:
                    self._steps = max(0, self._steps - 1)
                    self.position_us = t_us
                    return True
            return False

    def next_start(self, *, is_last: bool) -> int | None:
        """Where to go on after a pass has ended, if anywhere."""
        hold = self._holds and is_last
        with self._changed:
            if hold and self.repeat and not self.paused and self._seek_us is None:
                self._seek_us = 0
            while hold and not self.stopped and self._seek_us is None:
                self.paused = self._at_end = True
                self._wait()
            start_us, self._seek_us = self._seek_us, None
            self._zero_s, self._at_end = None, False
            return None if self.stopped else start_us

    def _early_s(self, t_us: int) -> float:
        if self._speed is None:
            return 0
        zero_s = time.monotonic() - t_us / 1e6 / self._speed
        # After falling behind, carry on at the right speed from here and do not rush.
        if self._zero_s is None or zero_s > self._zero_s + 0.1:
            self._zero_s = zero_s
        return self._zero_s - zero_s

    def _wait(self) -> None:
        self._stats.waiting_for = "playback to resume"
        self._changed.wait()
        self._stats.waiting_for = None
