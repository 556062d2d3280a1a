from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.core.packet import Packet
from kinesight.core.stats import Stats
from kinesight.sources.live import mailbox as module
from kinesight.sources.live.mailbox import Mailbox
from kinesight_drivers.events import EVENT_DTYPE
from tests.fakes.scene import repeating


def events_at(times):
    events = np.zeros(len(times), EVENT_DTYPE)
    events["t"] = times
    return events


def packet(index, **fields):
    return Packet("test", index, 10 * index + 10, 4, 4, **fields)


def test_the_newest_packet_wins_and_inherits_first():
    stats = Stats()
    mailbox = Mailbox(stats)
    for index in range(5):
        mailbox.put(packet(index, first=index == 0))
    mailbox.close(ValueError("cut short"))
    packets = iter(mailbox)
    newest = next(packets)
    assert (newest.index, newest.first, newest.events) == (4, True, None)
    assert stats.snapshot().drops == {"capture": 4}
    with pytest.raises(ValueError, match="cut short"):
        next(packets)


@given(st.lists(st.integers(0, 199)), st.sets(st.integers(0, 18)), st.integers(0, 3))
def test_every_event_comes_once_in_its_window_whatever_is_skipped(times, read_at, lead):
    """`lead` is how many packets the event camera is ahead of the frame camera."""
    events = events_at(sorted(times))
    mailbox = Mailbox(Stats())
    packets, taken, sent_us = iter(mailbox), [], 0
    for index in range(20):
        until_us = 10 * (index + 1 + lead)
        chunk = events[(events["t"] >= sent_us) & (events["t"] < until_us)]
        mailbox.put_events(chunk, (sent_us, until_us), (8, 8))
        sent_us = until_us
        mailbox.put(packet(index))
        if index in read_at or index == 19:
            taken.append(next(packets))
    assert [each.events_start_us for each in taken] == [0] + [each.t_us for each in taken[:-1]]
    for each in taken:
        assert (each.events.dtype, each.events_size) == (EVENT_DTYPE, (8, 8))
        expected = [t for t in sorted(times) if each.events_start_us <= t < each.t_us]
        assert each.events["t"].tolist() == expected


def test_late_events_join_the_next_window():
    mailbox = Mailbox(Stats())
    packets = iter(mailbox)
    mailbox.put(packet(0, events=events_at([1])))
    next(packets)
    mailbox.put_events(events_at([8, 12]), (8, 13), (4, 4))
    mailbox.put(packet(1))
    assert next(packets).events["t"].tolist() == [10, 12]


def test_a_still_scene_has_a_window_and_an_absent_sensor_none():
    mailbox = Mailbox(Stats())
    packets, windows = iter(mailbox), []
    for index in range(3):
        if index != 1:
            mailbox.put_events(events_at([]), (0, 10 * index + 10), (4, 4))
        mailbox.put(packet(index))
        taken = next(packets)
        windows.append((taken.events_start_us, taken.t_us))
    assert windows == [(0, 10), (20, 20), (20, 30)]


def test_waiting_events_are_bounded_and_the_loss_is_counted(monkeypatch):
    monkeypatch.setattr(module, "MAX_WAITING_EVENTS", 25)
    stats = Stats()
    mailbox = Mailbox(stats)
    for index in range(10):
        mailbox.put(packet(index, events=events_at(range(10 * index, 10 * index + 10))))
    assert next(iter(mailbox)).events["t"].tolist() == list(range(80, 100))
    assert stats.snapshot().drops == {"events": 80}


def test_the_waiting_notice_of_a_stuck_camera_thread_lapses(monkeypatch):
    stats = Stats()
    mailbox = Mailbox(stats)
    mailbox.report_waiting("picamera")
    assert stats.waiting_for == "picamera"
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 1e12))
    with repeating(lambda: stats.waiting_for or mailbox.close()):
        assert list(mailbox) == []
