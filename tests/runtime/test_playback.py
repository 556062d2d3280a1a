"""Pausing, stepping and seeking files, as the page does."""

import threading
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.playback import Playback
from kinesight.core.poses import Poses
from tests.media import Collected, Counting, numbered, person, wait_until

ROOM = {"room": "0,0 1,0 1,1 0,1"}


def two_people(_):
    """A clear one and a faint one, who stand still."""
    points = np.stack([person(x=10).keypoints, person(x=60).keypoints])
    return Poses(points[..., :2], points[..., 2], np.array([0.9, 0.2], np.float32))


class Monitor(Collected):
    is_monitor = True


class Player:
    """A run that starts paused and waits at its end. Each move returns the packet on show."""

    def __init__(self, *sources, **options):
        self.monitor, self.output = Monitor(), Collected()
        outputs = [self.monitor, self.output]
        self.pipeline = Pipeline(*sources, outputs=outputs, **{"poses": False, **options})
        self.playback = self.pipeline.playback = Playback(self.pipeline.stats, holds=True)
        self.playback.pause()
        self.error = None
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        try:
            self.pipeline.run()
        except ValueError as error:
            self.error = error

    def after(self, move, *arguments, **options):
        shown = len(self.monitor.packets)
        move(*arguments, **options)
        wait_until(lambda: len(self.monitor.packets) > shown, 100)
        return self.monitor.packets[-1]

    def step(self, count=1):
        return [self.after(self.playback.step) for _ in range(count)][-1]

    def update(self, **changes):
        return self.after(self.pipeline.update, **changes)

    def stop(self):
        self.pipeline.stop()
        self._thread.join()


@pytest.fixture
def play():
    players = []
    yield lambda *sources, **options: players.append(Player(*sources, **options)) or players[-1]
    for player in players:
        player.stop()


def ids(packet):
    return [each.id for each in packet.people]


def test_a_redone_frame_keeps_its_counts_ids_and_events(play):
    options = {"poses": True, "detector": two_people, "zones": ROOM, "simulate_events": True}
    player = play(Counting(100), **options)
    shown = player.step(20)
    room = shown.extras["zones"]["room"]
    assert (ids(shown), room["count"], room["entries"]) == ([1], 1, 1)

    redone = player.update(zones={**ROOM, "corner": "0,0 0.1,0 0,0.1"})
    assert redone.extras["zones"]["corner"]["count"] == 0
    assert ids(player.update(score_threshold=1)) == []
    assert ids(player.update(score_threshold=0.1)) == [1, None]
    for each in (redone, player.update(score_threshold=0.3)):
        assert (each.index, ids(each), each.extras["zones"]["room"]) == (19, [1], room)
        assert np.array_equal(each.event_picture(), shown.event_picture())

    following = player.step()
    assert (following.index, following.reset, ids(following)) == (20, None, [1])
    assert following.extras["zones"]["room"]["entries"] == 1
    player.stop()
    assert [each.index for each in player.output.packets] == list(range(21))


def test_a_redone_frame_keeps_a_tracked_person_whom_its_one_look_misses(play):
    def detector(rgb):
        return two_people(rgb).best(0 if is_missed else 2)

    is_missed = False
    player = play(Counting(20), poses=True, detector=detector)
    assert ids(player.step(20)) == [1]
    is_missed = True
    assert ids(player.update(score_threshold=0.31)) == [1]
    assert ids(player.update(score_threshold=1)) == []


def test_a_redone_frame_shows_a_new_number_of_corners(play):
    player = play(Counting(10), features=True, feature_spacing_px=2)
    assert len(player.step(2).features.ids) > 3
    assert len(player.update(max_features=3).features.ids) == 3


def test_frames_that_were_read_ahead_take_the_new_settings():
    pipeline = Pipeline(Counting(8), detector=two_people, track=False)
    counts = []
    for packet in pipeline:
        counts.append(len(packet.people))
        if packet.index == 2:
            pipeline.update(score_threshold=0.1)
    assert counts == [1] * 3 + [2] * 5


@pytest.mark.parametrize(("options", "last"), [({}, 49), ({"end": 1}, 24)])
def test_a_seek_past_the_last_frame_shows_it(play, options, last):
    source = Counting(50)
    source.duration_us *= 3  # as when the sound goes on
    player = play(source, **options)
    player.step()
    assert player.after(player.playback.seek, source.duration_us).index == last
    assert player.after(player.playback.step_back).index == last - 1
    assert player.step().index == last


def test_a_step_back_has_its_people_and_stops_at_the_start(play):
    player = play(Counting(100), poses=True, detector=two_people, zones=ROOM, start=0.4)
    assert player.step().index == player.after(player.playback.step_back).index == 10
    player.after(player.playback.seek, 2_000_000)
    for index in (49, 48):
        shown = player.after(player.playback.step_back)
        assert (shown.index, ids(shown), shown.extras["zones"]["room"]["count"]) == (index, [1], 1)


def test_an_earlier_source_opens_again_and_outputs_get_nothing_twice(play):
    player = play(Counting(2), Counting(3))
    player.step(2)
    wait_until(lambda: player.pipeline.source is player.pipeline.sources[1])
    assert player.after(player.playback.step_back).index == player.playback.source_number == 0
    assert player.step(3).index == player.playback.source_number == 1
    assert player.after(player.playback.open, 0).index == player.playback.source_number == 0
    player.playback.resume()
    wait_until(lambda: player.playback.paused)
    player.stop()
    assert [each.index for each in player.output.packets] == [0, 1, 0, 1, 2]


def test_an_unreadable_file_is_noted_at_once_and_the_run_waits_at_its_end(play, tmp_path):
    for name in "acde":
        cv2.imwrite(str(tmp_path / f"{name}.png"), numbered(1))
    for name in ("b.png", "z.mp4"):
        (tmp_path / name).write_text("not a picture")
    player = play(tmp_path, tmp_path / "z.mp4")
    assert player.step(2).index == 2
    assert "b.png" in player.pipeline.stats.bad_files[0]
    assert player.after(player.playback.step_back).index == 0
    player.playback.resume()
    wait_until(lambda: player.playback.paused)
    assert len(player.pipeline.stats.bad_files) == 2
    assert player.after(player.playback.step_back).index == 3
    player.stop()
    assert "z.mp4" in str(player.error)


def test_a_pause_does_not_count_towards_the_rate(play, monkeypatch):
    clock = Mock(**{"monotonic.return_value": 0})
    monkeypatch.setattr("kinesight.core.stats.time", clock)
    player = play(Counting(50))
    stats = player.pipeline.stats
    wait_until(lambda: stats.waiting_for)
    clock.monotonic.return_value = 100
    player.playback.resume()
    wait_until(lambda: player.playback.paused)
    clock.monotonic.return_value = 102
    assert stats.snapshot().rate_hz == 25
