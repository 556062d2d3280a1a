import threading
import time
from contextlib import closing
from itertools import islice, pairwise

import numpy as np
import pytest

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.stats import Stats
from kinesight.settings.live import LiveSettings
from kinesight.sources.live import as_camera
from kinesight_drivers.events import EVENT_DTYPE


class Clip(Source):
    """One event in the middle of each step."""

    name = "clip"

    def __init__(self, count, step_us=2000, error=None):
        self.count, self.step_us, self.error = count, step_us, error
        self.open = False

    def packets(self, start_us=0):
        self.open = True
        try:
            for index in range(self.count):
                start = index * self.step_us
                events = np.zeros(1, EVENT_DTYPE)
                events["t"] = start + self.step_us // 2
                fields = {"events": events, "events_start_us": start, "first": index == 0}
                yield Packet(self.name, index, start + self.step_us, 4, 4, **fields)
            if self.error:
                raise self.error
        finally:
            self.open = False


def camera(clip, **settings):
    return as_camera(clip, LiveSettings(**settings), Stats())


def test_no_packet_comes_early_and_the_last_is_never_lost():
    started_ns = time.monotonic_ns()
    for packet in camera(Clip(50)).packets():
        assert started_ns + packet.index * 2_000_000 <= packet.captured_ns <= time.monotonic_ns()
    assert packet.index == 49


def test_a_slow_reader_skips_packets_but_no_events_across_laps():
    taken = []
    with closing(camera(Clip(7), loop=True).packets()) as packets:
        for packet in islice(packets, 10):
            taken.append(packet)
            time.sleep(0.01)
    assert taken[-1].index > 14
    assert [packet.first for packet in taken] == [True] + [False] * 9
    assert all(packet.lap == packet.index // 7 for packet in taken)
    assert all(packet.t_us == 2000 * (packet.index + 1) for packet in taken)
    assert all(after.events_start_us == before.t_us for before, after in pairwise(taken))
    times = np.concatenate([packet.events["t"] for packet in taken])
    assert times.tolist() == list(range(1000, taken[-1].t_us, 2000))


def test_damage_is_reported_after_the_last_good_packet():
    taken = []
    with pytest.raises(ValueError, match="cut short"):
        taken.extend(camera(Clip(3, error=ValueError("cut short")), loop=True).packets())
    assert taken[-1].index == 2


def test_an_empty_file_does_not_loop():
    assert list(camera(Clip(0), loop=True).packets()) == []


def test_an_interrupt_ends_a_wait_and_closes_the_file():
    clip = Clip(2, step_us=10**9)
    source = camera(clip)
    packets = source.packets()
    next(packets)
    threading.Timer(0.01, source.interrupt).start()
    assert list(packets) == []
    assert not clip.open
