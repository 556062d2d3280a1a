import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinesight import Pipeline
from kinesight.assembly.warming import warm_up
from kinesight.core.packet import Packet
from kinesight.core.reset import Reset
from kinesight.core.results import Person
from kinesight.settings import Settings
from kinesight.sparse import Cloud, Recording, load_model
from kinesight.stages.classifiers import make_classifiers, warm_up_classifiers
from kinesight_drivers.frames.frame import ArrayFrame
from tests.sparse import scenes


def stage_for(**options):
    (stage,) = make_classifiers(Settings.of(**options))
    return stage


def test_run_without_torch_ends_on_the_answer_of_evaluation(trained_events, sweeps, tmp_path):
    _, path = trained_events
    files = [sweeps / "left/0.npy", sweeps / "right/1.npy", tmp_path / "late.npy"]
    np.save(files[2], scenes.sweep("left", np.random.default_rng(5), start_us=7_000_123))
    (tmp_path / "torch.py").write_text("raise ImportError('torch is not installed')")
    unsteadied = ["--label-steady-ms", "0", "--out", "-"]
    lines = subprocess.check_output(
        [sys.executable, "-m", "kinesight", "run", *files, "--classify", path, *unsteadied],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
    )
    last = {record["source"]: record for record in map(json.loads, lines.splitlines())}
    assert [record["label"] for record in last.values()] == ["left", "right", "left"]
    for file, record in zip(files, last.values(), strict=True):
        expected = load_model(path).classify(Recording(np.load(file), (16, 16)))
        assert record["label_score"] == round(expected.score, 4)


def test_a_stream_is_labelled_as_it_changes_and_not_in_silence(trained_events, tmp_path):
    rng = np.random.default_rng(1)
    starts = {0: "left", 100_000: "right", 600_000: "left"}
    np.save(
        tmp_path / "stream.npy",
        np.concatenate([scenes.sweep(way, rng, start_us=t) for t, way in starts.items()]),
    )
    packets = Pipeline(tmp_path / "stream.npy", classify=trained_events[1], window_ms=20)
    labels = {packet.t_us // 1000: packet.extras["label"] for packet in packets}
    assert [labels[t] for t in (100, 200, 260, 400, 700)] == [
        "left",
        "right",
        "right",
        None,
        "left",
    ]


def test_a_recording_that_states_no_sensor_takes_the_models_and_its_label_reaches_csv(
    trained_events, sweeps, tmp_path
):
    events = np.load(sweeps / "right/0.npy")
    np.save(tmp_path / "top.npy", events := events[events["y"] < 8])
    options = {"classify": trained_events[1], "label_steady_ms": 0}
    Pipeline(tmp_path / "top.npy", out=tmp_path / "a.csv", **options).run()
    *_, last = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    expected = load_model(trained_events[1]).classify(Recording(events, (16, 16)))
    assert (last["id"], last["label"]) == ("", expected.label)
    assert float(last["label_score"]) == round(expected.score, 4)


def test_warming_up_needs_no_depth_or_events_of_its_own(
    trained_events, trained_poses, trained_clouds
):
    warm_up(Settings.of(poses=False, classify=trained_events[1], segment=trained_clouds[1]), None)
    warm_up_classifiers(Settings.of(classify=trained_poses[1]))
    with pytest.raises(ValueError, match="give it to --segment"):
        warm_up(Settings.of(poses=False, classify=trained_clouds[1]), None)


def test_extrinsics_are_never_overwritten_or_taken_transposed(trained_clouds, sweeps, tmp_path):
    np.savetxt(path := tmp_path / "poses.csv", np.eye(4) + np.eye(4, k=-3), delimiter=",")
    options = {"segment": trained_clouds[1], "extrinsics": path}
    with pytest.raises(ValueError, match="also an input"):
        Pipeline(sweeps / "left/0.npy", out=path, **options).run()
    with pytest.raises(ValueError, match=r"poses\.csv must end in the row"):
        stage_for(**options)


def test_each_person_is_labelled_once_seen_for_long_enough(trained_poses):
    stage, rng = stage_for(classify=trained_poses[1]), np.random.default_rng(1)
    t_us = np.arange(30) * 33_333  # the clips were at 20 Hz
    tracks = {7: scenes.act("wave", t_us, rng), 9: scenes.act("stand", t_us, rng)}
    labels = []
    for index, t in enumerate(t_us.tolist()):
        packet = Packet("camera", index, t, 640, 480, first=not index)
        packet.people = [Person(id, 1, np.zeros(4), track[index]) for id, track in tracks.items()]
        stage(packet)
        labels.append([person.extras["label"] for person in packet.people])
    assert labels == [[None, None]] * 10 + [["wave", "stand"]] * 20


def depth_packet(index, arrays):
    points = arrays["points"].reshape(40, 52, 3).copy()
    points[0, :5] = np.nan
    frame = ArrayFrame(arrays["colours"].reshape(40, 52, 3))
    return Packet("stereo", index, index, 52, 40, frame, first=not index, points_m=points)


def test_depth_points_are_labelled_over_a_sliding_window_in_one_world(trained_clouds, tmp_path):
    model = load_model(trained_clouds[1])
    frames = list(scenes.room_sequence(np.random.default_rng(9), 3))
    np.savetxt(tmp_path / "poses.txt", [frame["extrinsics"].ravel() for frame in frames])
    stage = stage_for(segment=trained_clouds[1], extrinsics=tmp_path / "poses.txt")
    for index, frame in enumerate(frames):
        stage(packet := depth_packet(index, frame))

    clouds = [Cloud(f["points"][5:], f["colours"][5:]).moved(f["extrinsics"]) for f in frames]
    labels = packet.point_labels.ravel()
    assert_array_equal(labels, [*[-1] * 5, *model.segment(*clouds)])
    assert np.mean(labels == frames[-1]["labels"]) > 0.6
    assert packet.extras["segments"] == {
        name: np.sum(labels == i) for i, name in enumerate(scenes.SHAPES)
    }
    with pytest.raises(ValueError, match="none for frame 3"):
        stage(depth_packet(3, frames[0]))


def test_a_frame_with_no_depth_has_no_labels(trained_clouds):
    packet = depth_packet(0, next(scenes.room_sequence(np.random.default_rng(0), 1)))
    packet.points_m[:] = np.nan
    stage_for(segment=trained_clouds[1])(packet)
    assert (packet.point_labels == -1).all()


def test_a_model_in_the_wrong_place_is_refused(trained_events, trained_poses, trained_clouds):
    events, poses, clouds = (each[1] for each in (trained_events, trained_poses, trained_clouds))
    for options, cause in [
        ({"classify": clouds}, "give it to --segment"),
        ({"segment": events}, "give it to --classify"),
        ({"classify": poses, "track": False}, "tracking on"),
        ({"classify": poses}, "is a still"),
        ({"classify": events}, "has none"),
        ({"segment": clouds}, "has no depth"),
    ]:
        with pytest.raises(ValueError, match=cause):
            stage_for(**options)(Packet("a.jpg", 0, 0, 8, 8, reset=Reset.NEW_SOURCE, still=True))
