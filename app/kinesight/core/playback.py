"""Pausing, stepping, seeking and stopping a run, from any thread."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from kinesight.core.stats import Stats


class Cue(NamedTuple):
    """Where a pass over a source begins."""

    source: int
    """The source's number in the run, from 0."""
    t_us: int = 0
    back: int = 0
    """Begin this many packets before `t_us`."""
    lead_in: bool = False
    """Let the stages see the moments before, so that the first packet has its people."""


class Playback:
    """Times count from the source's start. Only sources with a `duration_us` heed these calls."""

    def __init__(self, stats: Stats, *, speed: float | None = None, holds: bool = False) -> None:
        """With no `speed`, packets pass as fast as they come. One that `holds` waits at the end."""
        self._holds = holds
        self._stats = stats
        self._speed = speed
        self._changed = threading.Condition()
        self._steps = 0
        self._steps_back = 0
        self._cue: Cue | None = None
        self._zero_s: float | None = None
        self._at_end = False
        self._redo_due = False
        self.paused = False
        self.stopped = False
        self.source_number = 0
        self.position_us = 0
        """With `source_number`, the place of the packet on show."""
        self.repeat = False
        """Start again at the end, where the page would otherwise hold the last frame."""

    def pause(self) -> None:
        with self._changed:
            self.paused = True
            self._changed.notify_all()

    def resume(self) -> None:
        """Play on, or from the start if the end was reached."""
        with self._changed:
            if self._at_end and self._cue is None:
                self._cue = Cue(0)
            self.paused, self._steps, self._zero_s = False, 0, None
            self._changed.notify_all()

    def step(self) -> None:
        """Pause, and let one more packet through."""
        with self._changed:
            self.paused = True
            self._steps += 1
            self._changed.notify_all()

    def step_back(self) -> None:
        """Pause, and show the packet before the one on show."""
        with self._changed:
            self.paused = True
            back = self._steps_back + 1
            self._jump(Cue(self.source_number, self.position_us, back, lead_in=True))

    def seek(self, t_us: int, *, lead_in: bool = False) -> None:
        """Go to the first packet at or after a time, or to the last. It shows even while paused."""
        with self._changed:
            self._jump(Cue(self.source_number, max(0, int(t_us)), 0, lead_in and self.paused))

    def open(self, source_number: int) -> None:
        """Go to the start of another of the run's sources."""
        with self._changed:
            self._jump(Cue(source_number))

    def redo(self) -> None:
        """While paused, bring the packet on show up to date with the settings."""
        with self._changed:
            self._redo_due = True
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify_all()

    @property
    def interrupted(self) -> bool:
        """Whether a jump or a stop has ended the present pass."""
        return self.stopped or self._cue is not None

    def admit(self, source_number: int, t_us: int, redo: Callable[[], None]) -> bool:
        """Wait for a packet's turn. False means that a jump or a stop came first."""
        with self._changed:
            while not self.interrupted:
                if self.paused and not self._steps:
                    self._wait(redo)
                elif not self.paused and (early_s := self._early_s(t_us)) > 0:
                    self._changed.wait(early_s)
                else:
                    self._steps, self._steps_back = max(0, self._steps - 1), 0
                    self.source_number, self.position_us = source_number, t_us
                    self._redo_due = False
                    return True
            return False

    def next_cue(self, following: Cue | None, redo: Callable[[], None]) -> Cue | None:
        """Where to go on after a pass has ended. With no jump that is `following`, if anywhere."""
        hold = self._holds and following is None
        with self._changed:
            if hold and self.repeat and not self.paused and self._cue is None:
                self._cue = Cue(0)
            while hold and not self.interrupted:
                self.paused = self._at_end = True
                self._wait(redo)
            cue, self._cue = self._cue or following, None
            self._zero_s, self._at_end = None, False
            return None if self.stopped else cue

    def _jump(self, cue: Cue) -> None:
        self._cue, self._steps, self._steps_back = cue, int(self.paused), cue.back
        self._changed.notify_all()

    def _early_s(self, t_us: int) -> float:
        if self._speed is None:
            return 0
        zero_s = time.monotonic() - t_us / 1e6 / self._speed
        # After falling behind, carry on at the right speed from here and do not rush.
        if self._zero_s is None or zero_s > self._zero_s + 0.1:
            self._zero_s = zero_s
        return self._zero_s - zero_s

    def _wait(self, redo: Callable[[], None]) -> None:
        if self._redo_due:
            self._redo_due = False
            self._changed.release()  # the network may take long, and other threads must not wait
            try:
                redo()
            finally:
                self._changed.acquire()
        else:
            self._stats.waiting_for = "playback to resume"
            self._changed.wait()
            self._stats.waiting_for = None
            self._stats.restart_rate()
