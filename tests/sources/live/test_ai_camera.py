"""The AI Camera, over a stand-in that sends the real PoseNet's outputs in the sensor's layout."""

from contextlib import closing
from itertools import islice

import cv2
import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.pose import PoseDetector
from kinesight.service import doctor
from kinesight.settings import SettingsError
from kinesight_drivers.frames import imx500
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.cpu import CpuNetwork
from tests.fakes.pi_devices import AiCamera
from tests.pose.reference import FIGURE, draw_outputs, stock_file

pytest_plugins = ["tests.fakes.fixtures"]


@pytest.fixture(scope="module")
def sensor_view(mirror):
    """All that the sensor sees, at the size of its network's input."""
    return cv2.resize(
        read_image(mirror / "test_couple.jpg").rgb, (481, 353), interpolation=cv2.INTER_AREA
    )


@pytest.fixture
def camera(monkeypatch, board, tmp_path, sensor_view):
    outputs = CpuNetwork(stock_file("posenet", "tflite").content).run(sensor_view)
    board.scene = sensor_view
    outputs = [each.dequantised() for each in outputs]
    return AiCamera(monkeypatch, board, tmp_path / "posenet.rpk", outputs)


class Host:
    """Stands for the detector on the Pi."""

    keypoints = keypoint_scores = scores = ()

    def __init__(self):
        self.frames = 0

    def __call__(self, rgb):
        self.frames += rgb.shape != (480, 640, 3)  # That is the warm-up's size.
        return self


def opened(host=None, camera_size="960x540", **options):
    return Pipeline("imx500", detector=host or Host(), camera_size=camera_size, **options)


def first_packets(pipeline, count):
    with closing(pipeline):
        return list(islice(pipeline, count))


@pytest.mark.parametrize("flip", [False, True])
def test_poses_land_where_the_stream_shows_the_people(camera, board, sensor_view, flip, capsys):
    host = Host()
    pipeline = opened(host, flip=flip, track=False)
    (packet,) = first_packets(pipeline, 1)
    assert (host.frames, pipeline.stats.drivers["inference"]) == (0, "imx500")
    assert not capsys.readouterr().out

    direct = PoseDetector(size="481x353", inference="cpu")(sensor_view)
    shoulders = direct.keypoints[np.argsort(direct.keypoints[:, 0, 0]), 5]
    # A 16:9 stream leaves out an eighth of the sensor at the top, and another at the bottom.
    expected = ((shoulders + 0.5) / (481, 353) - (0, 0.125)) * (960, 720) - 0.5
    found = np.array(
        sorted(person.keypoints[6 if flip else 5, :2].tolist() for person in packet.people)
    )
    if flip:
        found = found[::-1] * (-1, 1) + (959, 0)
    np.testing.assert_allclose(found, expected, atol=3)
    assert packet.detection.poses.heatmap().shape == (17, 31)


def test_somebody_outside_the_stream_is_not_reported(camera):
    people = np.array([FIGURE + np.float32([100, 176]), FIGURE / 6 + np.float32([350, 20])])
    camera.sends = lambda index: draw_outputs(people, 23, 31)
    counts = [
        len(first_packets(opened(camera_size=size, track=False), 1)[0].people)
        for size in ("800x600", "960x540")
    ]
    assert counts == [2, 1]


def test_ids_last_over_frames_with_no_outputs_or_damaged_ones(camera):
    whole, host = camera.sends(0), Host()
    camera.sends = lambda index: [whole, None, whole[:2], [v * np.nan for v in whole]][index % 4]
    with closing(opened(host)) as pipeline:
        packets = iter(pipeline)
        next(packet for packet in packets if len(packet.people) == 2)
        later = list(islice(packets, 10))
    assert any(packet.detection is None for packet in later)
    assert [[person.id for person in packet.people] for packet in later] == [[1, 2]] * 10
    assert host.frames == 0


def test_the_pi_stands_in_while_the_network_is_silent(camera, monkeypatch, caplog):
    monkeypatch.setattr(imx500, "_SILENCE_NS", 50_000_000)
    whole, host = camera.sends(0), Host()
    camera.sends = lambda index: whole if host.frames else None
    with closing(opened(host)) as pipeline:
        next(packet for packet in pipeline if packet.people)
    assert host.frames
    assert "the AI Camera sends no poses" in caplog.text


def test_loading_the_network_is_waited_for_and_reported(camera, board, monkeypatch):
    monkeypatch.setattr("kinesight.sources.live.reopening._SLOW_START_S", 0.01)
    pipeline, reasons = opened(camera_timeout_s=0.2), []

    def load_slowly(wait_s):
        reasons.append(pipeline.stats.waiting_for)
        return len(reasons) > 1 or wait_s > 300

    monkeypatch.setattr(board.cable_in, "wait", load_slowly)
    assert first_packets(pipeline, 1)[0].people
    assert reasons[0] == "imx500 to load its network"


def test_mistakes_say_what_to_do(camera, caplog):
    def verdicts():
        return [finding.verdict for finding in doctor._ai_cameras()]

    with pytest.raises(SettingsError, match="open it as picamera"):
        opened(camera_rotation=180)
    opened(refine=True).close()
    assert "open it as picamera to use refine" in caplog.text
    with pytest.raises(OSError, match="imx500:1 not found among 1 AI Cameras"):
        first_packets(Pipeline("imx500:1", poses=False), 1)
    assert verdicts() == ["ok"]
    imx500.NETWORK.unlink()
    with pytest.raises(OSError, match="apt install imx500-all"):
        first_packets(opened(), 1)
    assert verdicts() == ["FAIL"]
