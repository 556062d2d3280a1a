import dataclasses
import subprocess
import sys
import threading

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.parts import Output
from kinesight.pose import Poses
from kinesight.settings import SettingsError
from kinesight_drivers.frames.video import VideoFile
from tests.media import (
    Collected,
    Counting,
    number_of,
    numbered,
    person,
    read_jsonl,
    wait_until,
    write_video,
)


class Reader:
    """In place of the network: sees one person, whose x is the number that the frame shows."""

    driver = "reader"
    concurrency = 2

    def __init__(self):
        self.free = threading.Event()
        self.free.set()
        self.radii = []

    def warm_up(self):
        pass

    def detect(self, frame, settings):
        self.free.wait()
        self.radii.append(settings.nms_radius)
        keypoints = person(x=number_of(frame.rgb)).keypoints[None]
        return Poses(keypoints[..., :2].copy(), keypoints[..., 2].copy(), np.float32([0.9]))


class Failing(Output):
    name = "failing"

    def write(self, packet):
        raise OSError("no room")


def test_each_frame_of_a_file_gets_its_own_detection_in_order():
    packets = list(Pipeline(Counting(40), detector=Reader(), track=False, gate=False))
    assert [packet.index for packet in packets] == list(range(40))
    assert [packet.people[0].keypoints[0, 0] for packet in packets] == list(range(40))
    assert [packet.first for packet in packets] == [True] + [False] * 39


def test_own_stages_and_outputs_take_part(tmp_path):
    def brightness(packet):
        packet.extras["corner"] = packet.frame.rgb[0, ::48, 0]

    output = Collected()
    out = tmp_path / "a.jsonl"
    Pipeline(Counting(3), stages=[brightness], outputs=[output], poses=False, out=out).run()
    assert [line["corner"] for line in read_jsonl(out)] == [[0, 0], [255, 0], [0, 0]]
    assert output.closed
    assert len(output.packets) == 3


def test_start_and_end_keep_the_numbers_and_times_of_the_whole(tmp_path):
    path = write_video(tmp_path / "a.mp4", [numbered(number) for number in range(30)])
    packets = Pipeline(path, poses=False, start=0.4, end=0.52)
    assert [(each.index, each.t_us) for each in packets] == [(n, 40_000 * n) for n in (10, 11, 12)]
    with pytest.raises(ValueError, match="nothing in the time asked for"):
        Pipeline(path, poses=False, start=9).run()


def test_flip_mirrors_the_picture():
    packet = list(Pipeline(Counting(2), poses=False, flip=True))[1]
    assert np.array_equal(packet.frame.rgb, numbered(1)[:, ::-1])


def test_reading_runs_only_a_little_ahead():
    source = Counting(10_000)
    with Pipeline(source, poses=False) as pipeline:
        packets = iter(pipeline)
        next(packets)
        wait_until(lambda: source.produced > 2)
    assert source.produced < 10
    assert not source.open


def test_leaving_the_loop_finishes_files_and_threads(tmp_path):
    threads = set(threading.enumerate())
    for packet in Pipeline(Counting(500), detector=Reader(), track=False, out=tmp_path / "a.mp4"):
        if packet.index == 4:
            break
    assert VideoFile(tmp_path / "a.mp4").count == 5
    assert set(threading.enumerate()) <= threads


def test_exiting_with_a_run_unfinished_leaves_valid_files(tmp_path):
    write_video(tmp_path / "in.mp4", [numbered(number) for number in range(30)])
    script = "import kinesight as k; r = iter(k.Pipeline('in.mp4', poses=0, out='a.mp4')); next(r)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert VideoFile(tmp_path / "a.mp4").count == 1


def test_on_a_file_a_failing_stage_or_output_ends_the_run():
    def stage(packet):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        Pipeline(Counting(5), stages=[stage], poses=False).run()
    for count in (1, 500):
        with pytest.raises(OSError, match="no room"):
            Pipeline(Counting(count), outputs=[Failing()], poses=False).run()


def test_live_a_failing_stage_or_output_is_counted_and_the_run_goes_on():
    def stage(packet):
        raise KeyError("mine")

    pipeline = Pipeline(Counting(5, 0), stages=[stage], outputs=[Failing()], poses=False)
    assert len(list(pipeline)) == 5
    assert pipeline.stats.snapshot().errors == {"stage": 5, "failing": 5}


def test_live_a_blocked_output_loses_counted_packets_and_holds_up_nothing():
    unblock = threading.Event()

    class Blocked(Collected):
        def write(self, packet):
            super().write(packet)
            unblock.wait()

    output = Blocked()
    pipeline = Pipeline(Counting(100, 0.001), outputs=[output], poses=False)
    assert len(list(pipeline)) == 100
    assert pipeline.stats.snapshot().drops == {"collected": 100 - len(output.packets)}
    unblock.set()


def test_live_frames_never_wait_for_a_slow_network():
    reader = Reader()
    pipeline = Pipeline(Counting(5000, 0.005), detector=reader, track=False, gate=False)
    pipeline.warm_up()
    reader.free.clear()
    for packet in pipeline:
        if packet.index == 20:
            reader.free.set()
        elif packet.detection:
            assert packet.index > 20
            assert packet.detection.poses.keypoints[0, 0, 0] == packet.detection.index
            break
    else:
        pytest.fail("no detection came")


def test_live_each_still_gets_its_own_detection():
    class Stills(Counting):
        def packets(self, start_us=0):
            return (dataclasses.replace(each, still=True) for each in super().packets())

    packets = Pipeline(Stills(4, 0), detector=Reader())
    assert [packet.people[0].keypoints[0, 0] for packet in packets] == [0, 1, 2, 3]


def test_only_live_settings_change_during_a_run():
    reader = Reader()
    pipeline = Pipeline(Counting(40), detector=reader, track=False, gate=False, nms_radius=3)
    for _ in pipeline:
        pipeline.update(nms_radius=7)
    assert (reader.radii[0], reader.radii[-1]) == (3, 7)
    with pytest.raises(SettingsError, match="flip cannot change"):
        pipeline.update(flip=True)
    with pytest.raises(SettingsError, match="nms_radius = -1"):
        pipeline.update(nms_radius=-1)


def test_pause_step_and_seek_write_no_frame_twice():
    output, monitor = Collected(), Collected()
    monitor.is_monitor, shown = True, monitor.packets
    pipeline = Pipeline(Counting(12), outputs=[output, monitor], poses=False)
    playback = pipeline.playback
    playback.pause()
    runner = threading.Thread(target=pipeline.run)
    runner.start()
    actions = [
        playback.step,
        playback.step,
        lambda: playback.seek(320_000),
        lambda: pipeline.update(nms_radius=5),
        lambda: playback.seek(280_000),
    ]
    for count, action in enumerate(actions, 1):
        action()
        wait_until(lambda count=count: len(shown) == count)
    playback.resume()
    runner.join()
    assert [packet.index for packet in shown] == [0, 1, 8, 8, 7, 8, 9, 10, 11]
    assert [packet.index for packet in output.packets] == [0, 1, 8, 9, 10, 11]


def test_stop_ends_a_paused_run():
    pipeline = Pipeline(Counting(12), poses=False)
    pipeline.playback.pause()
    threading.Timer(0.05, pipeline.stop).start()
    assert list(pipeline) == []


def test_under_privacy_outputs_get_skeletons_only():
    output = Collected()
    Pipeline(Counting(2), detector=Reader(), outputs=[output], track=False, privacy=True).run()
    first = output.packets[0]
    assert (first.frame, first.detection, len(first.people)) == (None, None, 1)


def test_a_seek_stays_after_the_start():
    pipeline = Pipeline(Counting(12), poses=False, start=0.4)
    indices = []
    for packet in pipeline:
        if not indices:
            pipeline.playback.seek(0)
        indices.append(packet.index)
    assert indices == [10, 10, 11]


def test_a_source_that_numbers_nothing_loses_nothing():
    class Unnumbered(Counting):
        def packets(self, start_us=0):
            return (dataclasses.replace(each, index=0) for each in super().packets())

    output = Collected()
    Pipeline(Unnumbered(3), outputs=[output], poses=False).run()
    assert len(output.packets) == 3


def test_the_first_zone_can_come_during_a_run():
    pipeline = Pipeline(Counting(20), poses=False)
    for _packet in pipeline:
        pipeline.update(zones="door=0,0 1,0 1,1")
    assert list(_packet.extras["zones"]) == ["door"]


def test_flip_mirrors_people_who_come_with_the_packet():
    class Skeletons(Counting):
        def packets(self, start_us=0):
            yield dataclasses.replace(next(super().packets()), frame=None, people=[person()])

    ((found,),) = (packet.people for packet in Pipeline(Skeletons(1), flip=True))
    assert found.box.tolist() == [59, 10, 16, 32]
    assert found.keypoints[:3, :2].tolist() == [[75, 10], [73, 14], [74, 12]]
