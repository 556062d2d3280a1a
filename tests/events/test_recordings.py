"""Kinesight's own recordings as event files, and a run's events as an output."""

import json

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from kinesight import Pipeline
from kinesight.cli.main import main
from kinesight.clips import read_clip
from kinesight.events import EventReader, read_events
from kinesight.settings import SettingsError
from tests.events.made import random_events, same, write_raw

START_US = 7_000_000
EVENTS = random_events(4000, span_us=2_500_000, start_us=START_US)


@pytest.fixture(autouse=True)
def raw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_raw(tmp_path / "in.raw", EVENTS)


def kinesight(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def record(source="in.raw", **options):
    Pipeline(source, poses=False, window_ms=50, **options).run()


def pictures(count=30):
    return [np.full((48, 64, 3), 8 * index, np.uint8) for index in range(count)]


@pytest.mark.parametrize("name", ["a.mcap", "segments"])
def test_a_recording_reads_as_its_source(name):
    record(out=["a.mcap"], record_dir="segments", record_segment_s=1)
    assert same(read_events(name), EVENTS)
    with EventReader(name) as reader:
        assert (reader.get_size(), reader.start_us) == ((48, 64), EVENTS["t"][0])
        assert reader.last_us == EVENTS["t"][-1]
        for t_us in (9_000_001, 7_100_000, 8_040_000):
            reader.seek_time(t_us)
            assert same(reader.load_n_events(9999), EVENTS[EVENTS["t"] >= t_us])
    assert json.loads(kinesight(f"events info {name} --json").stdout)["events"] == len(EVENTS)
    for source, out in ((name, "a"), ("in.raw", "b")):
        kinesight(f"events tensors {source} {out}.h5 --window-ms 500")
        kinesight(f"clips {source} -o {out}.npz")
    with h5py.File("a.h5") as ours, h5py.File("b.h5") as expected:
        assert np.array_equal(ours["data"], expected["data"])
    assert same(read_clip("a.npz").events, read_clip("b.npz").events)


def test_the_runs_in_a_folder_follow_each_other(tmp_path, caplog):
    for _ in range(2):
        record(record_dir="segments", record_segment_s=1)
    (tmp_path / "segments" / "kinesight-000099-20270101T000000Z.mcap").touch()
    first, second = np.split(read_events("segments"), 2)
    assert same(first, EVENTS)
    assert second["t"][0] > first["t"][-1]
    second["t"] -= second["t"][0] - first["t"][0]
    assert same(second, EVENTS)
    assert "kinesight-000099" in caplog.text


def test_a_recording_that_was_not_closed_gives_its_whole_packets(tmp_path, caplog):
    record(out=["a.mcap"])
    content = (tmp_path / "a.mcap").read_bytes()
    (tmp_path / "a.mcap").write_bytes(content[: len(content) // 2])
    events = read_events("a.mcap")
    assert 0 < len(events) < len(EVENTS)
    assert same(events, EVENTS[: len(events)])
    assert "cut short" in caplog.text


def test_the_released_recording_holds_the_released_events(released):
    for folder in released.iterdir():
        assert same(read_events(folder / "events.mcap"), read_events(folder / "events.h5"))


@pytest.mark.parametrize("name", ["a.mcap", "segments"])
def test_clips_of_recorded_frames(name):
    options = {"record_dir": "segments", "record_segment_s": 1, "record_frames": "png"}
    record(pictures(), fps=10, out=["a.mcap"], simulate_events=True, **options)
    kinesight(f"clips {name} -o a.npz --sampler full --step 9")
    clip = read_clip("a.npz")
    assert clip.t_us.tolist() == [0, 900_000, 1_800_000, 2_700_000]
    assert np.array_equal(clip.frames, pictures()[::9])
    kinesight(f"clips {name} -o a.npz --kind events --sampler full")
    assert len(read_clip("a.npz").events) == len(read_events(name)) > 0
    assert json.loads(kinesight(f"events info {name} --json").stdout)["frames"] == 30


def test_a_batch_takes_the_recordings_that_hold_what_it_needs(tmp_path):
    record(out=["tree/events.mcap"])
    record(pictures(), fps=10, out=["tree/frames.mcap"])
    record(pictures(), fps=10, out=["tree/private.mcap"], privacy=True)
    kinesight("batch tensors tree -o tensors --workers 1 --window-ms 500")
    kinesight("batch clips tree -o clips --workers 1")
    made = sorted(path.name for path in tmp_path.glob("[tc][el]*/[!.]*"))
    assert made == ["events.mcap.events-0.npz", "events.mcap.h5", "frames.mcap.frames-0.npz"]
    assert "recording of frames, and holds no events" in (
        kinesight("events info tree/frames.mcap", 1).stderr
    )
    assert "no frames" in kinesight("clips tree/events.mcap -o a.npz --kind video", 1).stderr


@pytest.mark.parametrize("name", ["a.dat", "a.npy", "a.h5", "a.events.csv"])
def test_a_run_writes_its_events_unless_privacy_forbids(tmp_path, name):
    with pytest.raises(SettingsError, match="privacy"):
        record(out=[name], privacy=True)
    with pytest.raises(ValueError, match="source has no events"):
        record(pictures(3), fps=10, out=[name])
    assert not (tmp_path / name).exists()
    record(out=[name])
    assert same(read_events(name), EVENTS)
    assert EventReader(name).get_size() == (48, 64)
