"""Where capture threads leave their packets, and the newest one wins."""

import threading
import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.stats import Stats
from kinesight_drivers.events.layout import Events, join

MAX_WAITING_EVENTS = 4_000_000
"""64 MB. Past this the oldest events go, and are counted."""
_MAX_WAITING_CHUNKS = 10_000
_WAITING_NOTICE_S = 60.0
"""A camera's thread that reports nothing for this long is stuck, not waiting."""


class Mailbox:
    """Holds one packet. The events of the packets that it replaces stay, for the next one taken."""

    def __init__(self, stats: Stats) -> None:
        self.closed = threading.Event()
        self._stats = stats
        self._changed = threading.Condition()
        self._packet: Packet | None = None
        self._error: BaseException | None = None
        self._waiting_until_s = 0.0
        self._chunks: deque[Events] = deque()
        self._event_count = 0
        self._events_size: tuple[int, int] | None = None
        self._events_start_us = 0
        self._watched_until_us = 0

    def put(self, packet: Packet) -> None:
        with self._changed:
            if packet.events is not None:
                size = packet.events_size or (packet.width, packet.height)
                self.put_events(packet.events, (packet.events_start_us, packet.t_us), size)
            if self._packet is not None:
                packet.first |= self._packet.first
                packet.reset = self._packet.reset or packet.reset
                if self._packet.frame is not None or self._packet.events is None:
                    self._stats.dropped("capture")
            self._packet = packet
            if self._waiting_until_s:
                self._waiting_until_s, self._stats.waiting_for = 0.0, None
            self._changed.notify()

    def put_events(self, events: Events, span_us: tuple[int, int], size: tuple[int, int]) -> None:
        """Add events in order of time, which go out with the first packet that is later.

        `span_us` is the time for which the sensor was watching.
        """
        start_us, end_us = span_us
        with self._changed:
            if self._events_size is None:
                self._events_start_us = start_us
            self._events_size = size
            if end_us > start_us:
                self._watched_until_us = end_us
            if len(events):
                self._chunks.append(events)
                self._event_count += len(events)
            while len(self._chunks) > 1 and (
                self._event_count > MAX_WAITING_EVENTS or len(self._chunks) > _MAX_WAITING_CHUNKS
            ):
                lost = self._chunks.popleft()
                self._event_count -= len(lost)
                self._events_start_us = max(self._events_start_us, int(lost["t"][-1]))
                self._stats.dropped("events", len(lost))

    def report_waiting(self, reason: str, for_s: float = _WAITING_NOTICE_S) -> None:
        """Say why no packets come. It holds until the next packet, or lapses if not repeated."""
        with self._changed:
            if not self.closed.is_set():
                self._waiting_until_s, self._stats.waiting_for = time.monotonic() + for_s, reason

    def close(self, error: BaseException | None = None) -> None:
        """End the iteration, after the packet that is waiting, with `error` if one is given."""
        with self._changed:
            if not self.closed.is_set():
                self._error = error
                self.closed.set()
            self._changed.notify()

    def __iter__(self) -> Iterator[Packet]:
        while packet := self._take():
            yield packet
        if self._error:
            raise self._error

    def _take(self) -> Packet | None:
        with self._changed:
            while self._packet is None and not self.closed.is_set():
                self._changed.wait(1.0)
                if 0 < self._waiting_until_s < time.monotonic():
                    self._waiting_until_s, self._stats.waiting_for = 0.0, None
            packet, self._packet = self._packet, None
            if packet is None or self._events_size is None:
                return packet
            packet.events_size = self._events_size
            packet.events_start_us = min(self._events_start_us, packet.t_us)
            self._events_start_us = packet.t_us
            chunks = self._chunks_before(packet.t_us)
            if not chunks and self._watched_until_us <= packet.events_start_us:
                packet.events_start_us = packet.t_us  # A sensor that is away is not a still scene.
        packet.events = _joined(chunks, packet.events_start_us)
        return packet

    def _chunks_before(self, t_us: int) -> list[Events]:
        taken = []
        while self._chunks and self._chunks[0]["t"][0] < t_us:
            chunk = self._chunks.popleft()
            if chunk["t"][-1] >= t_us:
                cut = int(np.searchsorted(chunk["t"], t_us))
                self._chunks.appendleft(chunk[cut:])
                chunk = chunk[:cut]
            taken.append(chunk)
            self._event_count -= len(chunk)
        return taken


def _joined(chunks: list[Events], start_us: int) -> Events:
    """One array, in which events that came after their window had left count as at its start."""
    events = join(chunks)
    if len(events) and events["t"][0] < start_us:
        events = events.copy()
        events["t"] = np.maximum(events["t"], start_us)
    return events
