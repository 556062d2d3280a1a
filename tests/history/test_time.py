"""`time` and `run` in results, and events that outlast a full queue."""

import csv
import threading
import time
from datetime import datetime, timedelta

import numpy as np
import pytest

from kinesight import Pipeline, Stream, to_record
from kinesight.settings import SettingsError
from tests.history.happenings import SQUARE, Scripted, knock, smoke
from tests.media import Collected, Counting, read_jsonl


def live(frames=3, **options):
    return Pipeline(Counting(frames, 0.002), poses=False, **{"stages": [Scripted()], **options})


def test_live_results_are_dated_and_appended_files_tell_runs_apart(tmp_path):
    lines, table = tmp_path / "a.jsonl", tmp_path / "a.csv"
    began = datetime.now().astimezone() - timedelta(milliseconds=1)
    for privacy in (False, True):
        live(out=[lines, table], append=True, privacy=privacy).run()
    stamps = [(result["time"], result["run"]) for result in read_jsonl(lines)]
    with table.open() as file:
        assert [(row["time"], row["run"]) for row in csv.DictReader(file)] == stamps
    times = [datetime.fromisoformat(text) for text, _ in stamps]
    assert began <= times[0] and times == sorted(times) and times[-1] <= datetime.now().astimezone()
    assert times[0].utcoffset() == began.utcoffset()
    runs = [run for _, run in stamps]
    assert runs == 3 * runs[:1] + 3 * runs[-1:] and runs[0] != runs[-1]


def test_zones_add_no_rows_to_a_table(tmp_path):
    Pipeline(Counting(3), poses=False, zones={"door": SQUARE}, out=tmp_path / "a.csv").run()
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1


def test_a_file_has_no_time_until_it_is_given_one():
    assert not {"time", "run"} & to_record(next(iter(Pipeline(Counting(1), poses=False)))).keys()
    filmed = Pipeline(Counting(3), poses=False, filmed_at="2027-03-28 01:59:59.95", start=0.04)
    assert [to_record(result)["time"] for result in filmed] == [
        "2027-03-28T01:59:59.990+01:00",
        "2027-03-28T03:00:00.030+02:00",
    ]
    with pytest.raises(SettingsError, match="one at a time"):
        Pipeline(Counting(1), Counting(1), filmed_at="2027-01-02")
    with pytest.raises(SettingsError, match="is for files"):
        live(filmed_at="2027-01-02")


def test_dates_follow_the_clock_and_replays_keep_them(tmp_path, monkeypatch, time_zone):
    real_ns, step_ns = time.time_ns, []
    monkeypatch.setattr(time, "time_ns", lambda: real_ns() + sum(step_ns))

    class Booting(Counting):
        def packets(self, start_us=0):
            for packet in super().packets():
                step_ns.append(86_400 * 10**9 * (packet.index == 2))
                yield packet

    recording = tmp_path / "a.mcap"
    results = list(map(to_record, Pipeline(Booting(4, 0.002), poses=False, out=recording)))
    first, *_, last = (datetime.fromisoformat(result["time"]) for result in results)
    assert timedelta(1) < last - first < timedelta(1, 60)
    assert [result["t_us"] for result in results] == [0, 40_000, 80_000, 120_000]
    time_zone("NPT-5:45")
    assert list(map(to_record, Pipeline(recording, poses=False))) == results


def test_a_camera_s_recording_from_before_there_were_times_is_dated_by_its_clock(
    tmp_path, monkeypatch
):
    class Camera(Counting):
        def packets(self, start_us=0):
            for packet in super().packets():
                packet.captured_ns = time.monotonic_ns()
                yield packet

    recording = tmp_path / "a.mcap"
    with monkeypatch.context() as patch:
        patch.setattr("kinesight.runtime.dating.Dating.__call__", lambda *_: None)
        began = datetime.now().astimezone()
        Pipeline(Camera(2, 0), poses=False, out=recording).run()
    first, second = (result.time for result in Pipeline(recording, poses=False))
    assert began - timedelta(milliseconds=5) <= first <= datetime.now().astimezone()
    assert second - first == timedelta(milliseconds=40)


@pytest.mark.parametrize("frames", ["jpeg", "none"])
def test_a_stage_s_own_time_stays_its_own(tmp_path, frames):
    def stopwatch(packet):
        packet.extras["time"] = 1.5

    recording = tmp_path / "a.mcap"
    results = list(live(stages=[stopwatch], out=recording, record_frames=frames))
    assert [to_record(result)["time"] for result in results] == [1.5] * 3
    replayed = next(iter(Pipeline(recording, poses=False)))
    assert abs(replayed.time - results[0].time) < timedelta(milliseconds=1)
    assert replayed.extras.get("time") == (1.5 if frames == "none" else None)


def test_a_stream_is_dated_when_it_reads_the_clock():
    picture = np.zeros((40, 40, 3), np.uint8)
    with Stream(poses=False) as timed, Stream(poses=False) as untimed:
        assert timed.process(picture, t_us=0).time is None
        assert abs(untimed.process(picture).time.timestamp() - time.time()) < 60


def test_a_slow_output_still_gets_an_alarm_from_the_end_of_a_run(monkeypatch):
    monkeypatch.setattr("kinesight.runtime.delivery._PATIENCE_S", 0.3)

    class Slow(Collected):
        def write(self, packet):
            time.sleep(0.05)
            super().write(packet)

    output = Slow()
    Pipeline(
        Counting(30, 0), poses=False, stages=[Scripted({29: [smoke()]})], outputs=[output]
    ).run()
    assert output.packets[-1].extras["alarms"] == [smoke()]


@pytest.mark.parametrize("keeps_events", [False, True])
def test_a_stalled_output_loses_frames_but_not_the_events_that_it_needs(keeps_events):
    resume = threading.Event()

    class Stalled(Collected):
        def write(self, packet):
            resume.wait()
            super().write(packet)

    script = {n: [smoke(n) if n % 4 else knock(id=n)] for n in range(100, 300, 2)}
    output = Stalled()
    output.keeps_events = keeps_events
    pipeline = Pipeline(Counting(300, 0), poses=False, stages=[Scripted(script)], outputs=[output])
    for result in pipeline:
        if result.index == 299:
            resume.set()
    heard = [event["id"] for each in output.packets for _, event in each.published_events()]
    assert heard == [n for n in script if keeps_events or n % 4]
    assert pipeline.stats.snapshot().drops["collected"] == 300 - len(output.packets) > 100
    assert sum(each.frame is not None for each in output.packets) <= 61
