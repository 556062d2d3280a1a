"""Which segments belong to one run."""

from contextlib import closing, suppress
from typing import NamedTuple

import orjson

from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.reader import RecordingReader

_SAME_CLOCK_US = 5_000_000
RESTARTS = ("new source", "seek")
"""The values of a packet's `reset` detail with which time, ids and totals begin again."""


class _FirstPacket(NamedTuple):
    t_us: int
    source: str
    restarts: bool


def continues(later: RecordingReader, earlier: RecordingReader) -> bool:
    """Whether one recording is a later segment of the other's run."""
    first = _first_packet(later)
    if first is None or first.restarts or first.t_us <= earlier.end_us:
        return False
    if first.t_us - earlier.end_us < _SAME_CLOCK_US:
        return True
    # Where segments are missing between the two, a run may have begun there. The date at which a
    # camera's time was 0 tells, though it moves when the system's clock is set.
    moved_us = abs(later.clock_offset_us - earlier.clock_offset_us)
    other = _first_packet(earlier)
    return other is not None and other.source == first.source and moved_us < _SAME_CLOCK_US


def _first_packet(reader: RecordingReader) -> _FirstPacket | None:
    """None if it is damaged, which reading the recording will report."""
    with (
        suppress(OSError, ValueError),
        reader.naming_damage(),
        closing(reader.packets(0)) as packets,
    ):
        for time_ns, messages in packets:
            result, details = (orjson.loads(messages[at]) for at in (topics.RESULTS, topics.PACKET))
            restarts = details["reset"] in RESTARTS if "reset" in details else details["first"]
            t_us = time_ns // 1000 - reader.clock_offset_us
            return _FirstPacket(t_us, result["source"], restarts)
    return None
