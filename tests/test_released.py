"""Every file that an earlier release wrote still opens, whole, through the public interfaces."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.clips import read_clip
from kinesight.events import EventReader, read_events
from kinesight.settings.load import load_settings
from kinesight.sparse import Recording, load_model

SEGMENT = "486a812/segments/kinesight-{:06}-20270102T125435Z.mcap"
EVENTS = 4407


def frames(count, first=0):
    def check(path):
        packets = list(Pipeline(path, poses=False))
        numbers = range(first, first + count)
        assert [packet.index for packet in packets] == list(numbers)
        assert [packet.t_us for packet in packets] == [round(n * 1e6 / 12) for n in numbers]
        for packet in packets:
            assert packet.frame.rgb.shape == (270, 480, 3)
            assert packet.frame.rgb.std() > 10

    return check


def skeletons(path):
    packets = list(Pipeline(path))
    assert all(packet.frame is None for packet in packets)
    assert [sorted(person.id for person in packet.people) for packet in packets] == [[1, 2]] * 35
    keypoints = np.array([person.keypoints for packet in packets for person in packet.people])
    assert keypoints.shape == (70, 17, 3)
    assert (keypoints[..., 2].max(axis=1) > 0.3).all()


def event_file(path):
    assert len(read_events(path)) == EVENTS
    assert EventReader(path).get_size() == (61, 54)


def event_recording(path):
    events = np.concatenate([packet.events for packet in Pipeline(path, poses=False)])
    assert len(events) == EVENTS
    assert np.array_equal(events, read_events(path.with_suffix(".h5")))


def tensors(path):
    with h5py.File(path) as file:
        histograms, notes = file["data"][:], dict(file["data"].attrs)
    assert (notes["tensor"], notes["start_us"], notes["delta_t"]) == ("histo", 0, 10_000)
    events = read_events(path.with_name("events.h5"))
    expected = np.zeros((10, 2, 61, 54))
    np.add.at(expected, (events["t"] // 10_000, events["p"], events["y"], events["x"]), 1)
    assert histograms.sum() == EVENTS
    assert np.array_equal(histograms, expected)


def frames_clip(path):
    clip = read_clip(path)
    assert (clip.source, clip.indices.tolist()) == ("walk.mp4", [15, 16, 17, 18])
    assert clip.frames.shape == (4, 64, 114, 3)


def events_clip(path):
    clip = read_clip(path)
    assert (clip.indices.tolist(), clip.window_us) == ([3, 4, 5, 6], 10_000)
    events = read_events(path.with_name("events.h5"))
    events = events[(events["t"] >= 30_000) & (events["t"] < 70_000)]
    events["t"] -= 30_000
    assert np.array_equal(clip.events, events)


def pose_clip(path):
    clip = read_clip(path)
    assert (clip.person_id, clip.indices.tolist()) == (1, list(range(13, 21)))
    assert clip.keypoints.shape == (8, 17, 3)


def digit(path):
    assert len(read_events(path)) == 1665


def classifier(path):
    events = read_events(path.with_name("digit_1.bin"))
    prediction = load_model(path).classify(Recording(events, (34, 34)))
    assert (prediction.label, prediction.score) == ("1", pytest.approx(0.9985, abs=1e-3))


def service_settings(path):
    settings = load_settings(path)
    assert (settings.sources, settings.loop, settings.mqtt_name) == (("door.mp4",), True, "hall")
    assert (settings.score_threshold, settings.record_max_gb) == (0.35, 8)
    assert settings.zones == {
        "door": ((0, 0.4), (0.3, 0.4), (0.3, 1), (0, 1)),
        "desk": ((400, 200), (640, 200), (640, 480), (400, 480)),
    }


CHECKS = {
    "486a812/frames.mcap": frames(12),
    "486a812/segments": frames(35),
    SEGMENT.format(1): frames(12),
    SEGMENT.format(2): frames(12, first=12),
    SEGMENT.format(3): frames(11, first=24),
    "486a812/skeletons.mcap": skeletons,
    "486a812/events.mcap": event_recording,
    "486a812/events.h5": event_file,
    "486a812/tensors.h5": tensors,
    "486a812/frames_clip.npz": frames_clip,
    "486a812/events_clip.npz": events_clip,
    "486a812/pose_clip.npz": pose_clip,
    "486a812/digit_1.bin": digit,
    "486a812/digits.safetensors": classifier,
    "486a812/settings.toml": service_settings,
}


def test_every_file_has_a_check(released):
    found = {path.relative_to(released).as_posix() for path in released.glob("*/**/*")}
    assert found == set(CHECKS)


@pytest.mark.parametrize("name", CHECKS)
def test_a_file_opens_whole(released, mirror, name):
    CHECKS[name](released / name)


# This needs a process of its own: once hdf5plugin is imported, its codecs stay registered.
WITHOUT_HDF5_EXTRA = """
import sys
from pathlib import Path

sys.modules["hdf5plugin"] = None
from kinesight.cli.main import main
from tests.test_released import event_file, tensors

old, new = map(Path, sys.argv[1:])
for command, name in (("convert", "events.h5"), ("tensors", "tensors.h5")):
    main(["events", command, str(old / "events.h5"), str(new / name)], standalone_mode=False)
for folder in (old, new):
    event_file(folder / "events.h5")
    tensors(folder / "tensors.h5")
"""


def test_our_hdf5_files_old_and_new_need_no_extra(released, tmp_path):
    command = [sys.executable, "-c", WITHOUT_HDF5_EXTRA, released / "486a812", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
