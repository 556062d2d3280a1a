"""Where a pass begins, in a source that can only be read forwards."""

from collections import deque
from contextlib import closing, suppress
from typing import NamedTuple

from kinesight.core.parts import Source
from kinesight.core.playback import Cue

_LEAD_IN_US = 500_000
"""Long enough for the tracker to trust a person, and for that person to enter a zone."""


class Start(NamedTuple):
    """Both times count from the source's start. Packets between them only prime the stages."""

    read_us: int
    show_us: int


def find_start(source: Source, cue: Cue, earliest_us: int) -> Start:
    show_us = max(cue.t_us, earliest_us)
    if cue.back:
        show_us = time_before(source, show_us, cue.back, earliest_us)
    return Start(max(show_us - _LEAD_IN_US, earliest_us) if cue.lead_in else show_us, show_us)


def time_before(source: Source, t_us: int, count: int, earliest_us: int) -> int:
    """The time of the packet `count` places before `t_us`, or `earliest_us` if there is none."""
    reach_us = round((count + 0.5) * 1e6 / (source.rate_hz or 10))
    while True:
        start_us = max(t_us - reach_us, earliest_us)
        times: deque[int] = deque(maxlen=count)
        # The pass that plays these packets reports any damage.
        with suppress(OSError, ValueError), closing(source.packets(start_us)) as packets:
            for packet in packets:
                if packet.t_us - source.origin_us >= t_us:
                    break
                times.append(packet.t_us - source.origin_us)
        if len(times) == count:
            return times[0]
        if start_us == earliest_us:
            return earliest_us
        reach_us *= 2
