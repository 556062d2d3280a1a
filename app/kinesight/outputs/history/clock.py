"""The time under which a packet's events are filed."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from pathlib import Path

from kinesight.core.dates import local_time, now_us, unix_us
from kinesight.core.packet import Packet

TIMESYNC = Path("/run/systemd/timesync")
"""systemd-timesyncd's folder, where a file appears once it has set the clock."""
_EARLIEST_YEAR = 2020
_STEP_US = 1_000_000
_LOOK_EVERY_US = 10_000_000


def clock_is_unset() -> bool:
    """A Pi has no clock of its own, and guesses the date until the network tells it."""
    waits_for_network = TIMESYNC.is_dir() and not (TIMESYNC / "synchronized").exists()
    return waits_for_network or local_time(now_us()).year < _EARLIEST_YEAR


class FileClock:
    """Dates a file that has no date, as though it had ended when the run began.

    It may run faster than it was filmed, so a later start would put its events into the future.
    """

    def __init__(self, length_us: Callable[[], int]) -> None:
        self._length_us = cache(length_us)
        self._offset_us: int | None = None
        self._last_us = 0

    def __call__(self, packet: Packet) -> datetime:
        if self._offset_us is None or (packet.reset and packet.reset.restarts):
            # Only a file that is played at its own pace has a time.
            start_us = unix_us(packet.time) if packet.time else now_us() - self._length_us()
            self._offset_us = max(start_us, self._last_us) - packet.t_us
        self._last_us = packet.t_us + self._offset_us
        return local_time(self._last_us)


class ClockWatch:
    """For a run that began before the clock was set: sees by how much it had been wrong."""

    def __init__(self) -> None:
        self._offset_us: int | None = None
        self._look_at_us = 0
        self._was_set = False

    def step_us(self, moment: datetime, t_us: int) -> int | None:
        """The error once it is known, which is 0 if the clock had been right."""
        before_us, self._offset_us = self._offset_us, unix_us(moment) - t_us
        if before_us is not None and abs(self._offset_us - before_us) > _STEP_US:
            return self._offset_us - before_us
        if t_us >= self._look_at_us:
            # Packets from before the step may still be on their way at the first look.
            if self._was_set:
                return 0
            self._was_set, self._look_at_us = not clock_is_unset(), t_us + _LOOK_EVERY_US
        return None
