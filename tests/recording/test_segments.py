import time

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.poses import Poses
from kinesight.core.reset import Reset
from kinesight.recording import SegmentOutput
from kinesight_drivers.recordings.runs import RESTARTS
from kinesight_drivers.recordings.series import RecordingSeries
from tests.media import Counting, packet, person

ROOM = {"room": "0,0 1,0 1,1 0,1"}


def standing(rgb):
    found = person().keypoints[None]
    return Poses(found[..., :2], found[..., 2], np.array([0.9], np.float32))


class Steady(Counting):
    """One picture throughout, since the tracker takes a change of the stripes for a cut."""

    def packets(self, start_us=0):
        for each in super().packets(start_us):
            each.frame = packet().frame
            yield each


def record(folder, source):
    Pipeline(source, poses=False, record_dir=folder, record_segment_s=1).run()
    return sorted(folder.glob("*.mcap"))


def visits(packets):
    return [(event["event"], event["id"]) for p in packets for event in p.extras["zone_events"]]


def test_one_runs_segments_are_one_source(tmp_path):
    assert len(record(tmp_path, Steady(90))) == 4
    pipeline = Pipeline(tmp_path, detector=standing, zones=ROOM, out=tmp_path / "a.mot")
    assert pipeline.count == 90
    packets = list(pipeline)
    assert [(p.index, p.t_us) for p in packets] == [(n, 40_000 * n) for n in range(90)]
    assert visits(packets) == [("enter", 1)]
    cut = Pipeline(tmp_path, poses=False, start=1.5, end=3.1)
    assert [p.index for p in cut] == list(range(38, 78))


def test_runs_stay_apart_and_a_missing_segment_is_a_gap(tmp_path):
    record(tmp_path, Counting(20))
    record(tmp_path, Counting(90))
    paths = record(tmp_path, Counting(60))
    for path in paths[2], paths[5]:
        path.unlink()
    packets = list(Pipeline(tmp_path, poses=False))
    assert [p.index for p in packets] == [*range(20), *range(25), *range(50, 90), *range(25, 60)]
    assert [place for place, p in enumerate(packets) if p.reset] == [0, 20, 85]


def test_the_format_knows_which_resets_begin_a_run():
    assert set(RESTARTS) == {reset for reset in Reset if reset.restarts}


def test_a_camera_whose_size_changes_with_a_segment_keeps_its_clock(tmp_path):
    output = SegmentOutput(record_dir=tmp_path, record_segment_s=1)
    for index in range(50):
        each = packet(index)
        each.captured_ns = time.monotonic_ns() + (index >= 25) * 3_000_000_000  # The date is set.
        each.reset = {0: Reset.NEW_SOURCE, 25: Reset.NEW_SIZE}.get(index)
        each.first = each.reset is not None
        output.write(each)
    output.close()
    replayed = [each.t_us for each in Pipeline(tmp_path, poses=False)]
    assert [each.t_us for each in RecordingSeries(tmp_path).packets()] == replayed
    assert replayed == list(range(0, 2_000_000, 40_000))


def test_released_segments_are_one_source(released):
    packets = list(Pipeline(released / "486a812/segments", poses=False))
    assert (len(packets), sum(p.first for p in packets)) == (35, 1)


class Resizing(Steady):
    """Grows at frame 25, which begins a segment."""

    def packets(self, start_us=0):
        for each in super().packets(start_us):
            if each.index >= 25:
                each.frame = type(each.frame)(np.tile(each.frame.rgb, (2, 1, 1)))
                each.height *= 2
            yield each


@pytest.mark.parametrize("way", ["segments", "file", "private", "live"])
def test_a_change_of_size_ends_visits_and_gives_no_id_twice(tmp_path, way):
    options = {"detector": standing, "zones": ROOM, "zone_enter_s": 0}
    source = Resizing(50)
    if way == "segments":
        record(source := tmp_path, Resizing(50))
    elif way != "live":
        source = tmp_path / "a.mcap"
        Pipeline(Resizing(50), out=source, privacy=way == "private", **options).run()
    packets = list(Pipeline(source, realtime=way == "live", out=tmp_path / "a.mp4", **options))
    assert visits(packets) == [("enter", 1), ("leave", 1), ("enter", 2)]
    assert [p.reset for p in packets if p.reset] == [Reset.NEW_SOURCE, Reset.NEW_SIZE]
    drawn = list(Pipeline(tmp_path / "a.mp4", poses=False))
    assert drawn[-1].t_us == pytest.approx(packets[-1].t_us - packets[0].t_us, abs=20)
