"""Finding earlier packets in a source that can only be read forwards."""

from collections import deque
from contextlib import closing, suppress

from kinesight.core.parts import Source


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
