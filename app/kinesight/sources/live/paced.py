"""A file that acts as a camera."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.stats import Stats
from kinesight.core.traits import Trait
from kinesight.settings.live import LiveSettings
from kinesight.sources.live.capture import LiveSource
from kinesight.sources.live.mailbox import Mailbox


def as_camera(source: Source, settings: LiveSettings, stats: Stats) -> Source:
    """`source` at its own pace, and with `settings.loop` again and again as time runs on."""
    return source if source.live else _PacedSource(source, settings.loop, stats)


class _PacedSource(LiveSource):
    def __init__(self, source: Source, loop: bool, stats: Stats) -> None:
        super().__init__(source.name, stats)
        self._source = source
        self._loop = loop
        self.count = None if loop else source.count
        self.rate_hz = source.rate_hz
        self.origin_us = source.origin_us
        self.paths = source.paths
        self.traits = source.traits | Trait.PLAYED

    def interrupt(self) -> None:
        super().interrupt()
        self._source.interrupt()

    def _feeders(self, mailbox: Mailbox, start_us: int) -> Sequence[Callable[[], None]]:
        return [partial(self._play, mailbox, start_us)]

    def _play(self, mailbox: Mailbox, start_us: int) -> None:
        origin_ns = None
        with closing(self._laps(start_us)) as packets:
            for packet in packets:
                if origin_ns is None:
                    origin_ns = time.monotonic_ns() - 1000 * packet.t_us
                due_ns = origin_ns + 1000 * packet.t_us
                if mailbox.closed.wait((due_ns - time.monotonic_ns()) / 1e9):
                    return
                packet.captured_ns = due_ns
                mailbox.put(packet)

    def _laps(self, start_us: int) -> Generator[Packet, None, None]:
        """The file's packets, on one clock and with one count that never go back."""
        last: Packet | None = None
        step_us = round(1e6 / (self.rate_hz or 1))
        lap = 0
        while True:
            shift: tuple[int, int] | None = None
            with closing(self._source.packets(start_us)) as packets:
                for packet in packets:
                    if last is None:
                        shift = 0, 0
                    elif shift is None or packet.t_us + shift[1] < last.t_us:
                        shift = last.index + 1 - packet.index, last.t_us + step_us - packet.t_us
                        packet.first, packet.reset = False, None
                        lap += 1
                    else:
                        step_us = packet.t_us + shift[1] - last.t_us or step_us
                    packet.lap += lap
                    last = _shifted(packet, *shift)
                    yield last
            if shift is None or not self._loop:
                return


def _shifted(packet: Packet, by_count: int, by_us: int) -> Packet:
    packet.index += by_count
    packet.t_us += by_us
    if packet.events is not None and by_us:
        packet.events = packet.events.copy()
        packet.events["t"] += by_us
        packet.events_start_us += by_us
    if packet.detection is not None:
        packet.detection.index += by_count
        packet.detection.t_us += by_us
    return packet
