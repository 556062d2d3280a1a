"""Frame times that only rise, from timestamps that may stray or step.

A stray timestamp is one after which the clock comes back to where it was heading: such frames get
the usual spacing, and no others move. A step is a jump that the clock never comes back from. A step
back is always closed up. A step forward is a real gap, unless the container speaks against it.
"""

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from itertools import pairwise
from statistics import median_low

from av.format import Flags
from av.video.stream import VideoStream

Ahead = Callable[[], Sequence[int]]
"""Gives the timestamps of the frames that are still to come, in the order of their packets."""

MOST_REORDERED_FRAMES = 17
_REMEMBERED_STEPS = 15
_CLOCK_STEP_US = 10_000_000  # FFmpeg's own threshold for a discontinuity
_MOST_DELAYED_FRAMES = 4


def is_bare(stream: VideoStream) -> bool:
    """Whether the frames come with no times, as in raw H.264 or a series of JPEGs."""
    kind = stream.container.format
    return Flags.no_timestamps in Flags(kind.flags) or kind.name.endswith("_pipe")


def stated_rate_hz(stream: VideoStream) -> float | None:
    # For a bare stream the container's rates are a default, or count H.264's fields.
    stated = stream.guessed_rate or stream.average_rate
    rate = stream.codec_context.framerate if is_bare(stream) else stated
    return float(rate) if rate else None


class Timeline:
    """Places a stream's frames, in the order in which they show, from time 0."""

    def __init__(self, stream: VideoStream, rate_hz: float) -> None:
        self.repairs = 0
        self.last_us = -1
        self._tick_us = (stream.time_base or 0) * 1_000_000
        self._origin: int | None = None
        self._shift_us = 0
        self._stated_step_us = max(1, round(1e6 / rate_hz))
        self._steps_us: deque[int] = deque(maxlen=_REMEMBERED_STEPS)
        kind = stream.container.format
        self._is_broadcast = Flags.ts_discont in Flags(kind.flags)
        # An MP4's length follows its decoding times, which lag by a few frames if it has B-frames.
        self._length_us, self._lag = None, 0
        if "mp4" in kind.name and stream.duration and stream.frames > 0:
            self._length_us = round(stream.duration * self._tick_us)
            if any(first.timestamp != stream.start_time for first in stream.index_entries[:1]):
                self._lag = _MOST_DELAYED_FRAMES

    @property
    def step_us(self) -> int:
        """The usual time from one frame to the next, of late."""
        return median_low(self._steps_us) if self._steps_us else self._stated_step_us

    def copy(self) -> "Timeline":
        twin = copy(self)
        twin._steps_us = self._steps_us.copy()
        return twin

    def place(self, stamp: int | None, ahead: Ahead) -> int:
        """The time of the next frame, in microseconds."""
        if stamp is None:
            t_us = self.last_us + self.step_us if self.last_us >= 0 else 0
        elif self._origin is None:
            self._origin = stamp
            self._steps_us.extend(_steps(self._times_us(ahead())))
            t_us = self._shift_us = self.last_us + self.step_us if self.last_us >= 0 else 0
        else:
            t_us = round((stamp - self._origin) * self._tick_us) + self._shift_us
            quickest_us = min(self.step_us, self._steps_us[-1]) if self._steps_us else self.step_us
            usual = 0 < t_us - self.last_us <= 2 * quickest_us
            if usual or (mended_us := self._mended(t_us, self._times_us(ahead()))) is None:
                self._steps_us.append(t_us - self.last_us)
            else:
                self.repairs += 1
                t_us = mended_us
        self.last_us = t_us
        return t_us

    def _times_us(self, stamps: Sequence[int]) -> list[int]:
        tick_us, origin = float(self._tick_us), self._origin or 0
        return [round((stamp - origin) * tick_us) + self._shift_us for stamp in stamps]

    def _mended(self, t_us: int, later_us: list[int]) -> int | None:
        """Where a frame belongs whose time jumps. None if the jump is a real gap."""
        went_back = t_us <= self.last_us
        found = self._return_from_behind(later_us) if went_back else self._return(t_us, later_us)
        if found is not None:
            strays, resumed_us = found
            even_us = (resumed_us - self.last_us) // (strays + 1)
            return self.last_us + max(1, min(even_us, self.step_us))
        if went_back or self._is_clock_step(t_us, later_us):
            self._shift_us += self.last_us + self.step_us - t_us
            return self.last_us + self.step_us
        return None

    def _return_from_behind(self, later_us: list[int]) -> tuple[int, int] | None:
        """How many frames are stamped too early, and the first true time after them."""
        for strays, t_us in enumerate(later_us, 1):
            if t_us > self.last_us:
                resumed_us = min(each for each in later_us if each > self.last_us)
                # A clock that was set back also gets here, but leaves no room for those frames.
                return (strays, resumed_us) if self._has_room(strays, resumed_us) else None
        return None

    def _return(self, t_us: int, later_us: list[int]) -> tuple[int, int] | None:
        """How many frames are stamped too late, and the first true time after them."""
        inside = [each for each in later_us if self.last_us < each < t_us]
        if not inside:
            return None
        strays, resumed_us = later_us.index(inside[0]) + 1, min(inside)
        on_time = resumed_us - self.last_us <= 2 * (strays + 1) * self.step_us
        if self._has_room(strays, resumed_us) and (on_time or len(inside) >= strays):
            return strays, resumed_us
        return None

    def _has_room(self, strays: int, resumed_us: int) -> bool:
        return strays <= 2 or 2 * (resumed_us - self.last_us) >= (strays + 1) * self.step_us

    def _is_clock_step(self, t_us: int, later_us: list[int]) -> bool:
        jump_us = t_us - self.last_us
        # Steps that are all long are a time-lapse.
        if jump_us <= 4 * max(self.step_us, median_low(_steps([t_us, *later_us]) or [0])):
            return False
        if self._is_broadcast:
            return jump_us > _CLOCK_STEP_US
        ends_before = self._length_us is not None and t_us > self._length_us + 1_000_000
        return ends_before and len(later_us) >= self._lag


def _steps(times_us: list[int]) -> list[int]:
    """The steps between the first few of these times."""
    first = sorted(set(times_us[: _REMEMBERED_STEPS + 1]))
    return [after - before for before, after in pairwise(first)]


def usual_step(stamps: Sequence[int]) -> int:
    return median_low([after - before for before, after in pairwise(stamps)] or [0])


def may_stray(stamps: list[int], reordered: int = MOST_REORDERED_FRAMES) -> bool:
    """Whether packets' timestamps go further back than the reordering of B-frames explains."""
    reach = reordered * usual_step(sorted(stamps))
    return any(before - after > reach for before, after in pairwise(stamps))
