"""The Hailo runtime, over a stand-in that runs YOLO11n's real head on the CPU."""

import functools

import numpy as np
import pytest

from kinesight.pose import DeviceError, PoseDetector, diagnose_runtime
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_drivers.inference.runtimes import hailo
from kinesight_tools import resize, strip
from tests.fakes.pi_devices import HEF, Hat

SIZE = (320, 256)


@pytest.fixture(scope="module")
def head(data):
    return resize(strip((data / "yolo/yolo11n-pose_int8.tflite").read_bytes()), *SIZE)


@pytest.fixture
def hat(monkeypatch, tmp_path, head, mirror):
    network = CpuNetwork(head)

    def outputs(picture):
        return [each.dequantised() for each in network.run(picture.transpose(2, 0, 1) / 255)]

    return Hat(monkeypatch, tmp_path, outputs, SIZE)


@pytest.fixture(scope="module")
def couple(mirror):
    return read_image(mirror / "test_couple.jpg")


detector_of = functools.partial(PoseDetector, size="321x241", threads=1)


@pytest.mark.parametrize("inference", ["auto", "hailo"])
def test_it_finds_the_people_that_the_cpu_does(hat, head, couple, tmp_path, inference, capsys):
    with detector_of(inference=inference) as detector:
        found = detector.detect(couple)
        assert (detector.driver, hat.loaded) == ("hailo", ["h8l_pi"])
    assert hat.open_count == 0
    assert not capsys.readouterr().out
    (tmp_path / "head.tflite").write_bytes(head)
    expected = PoseDetector(model=tmp_path / "head.tflite").detect(couple)
    assert len(found) == len(expected) == 2
    ours, theirs = (
        each.keypoints[np.argsort(each.keypoints[:, 0, 0])] for each in (found, expected)
    )
    assert np.median(np.linalg.norm(ours - theirs, axis=2)) < 0.01 * couple.width


def test_each_chip_gets_its_own_model_unless_one_is_named(hat, tmp_path):
    hat.chip = "HAILO10H"
    (tmp_path / "mine.hef").write_bytes(HEF + b"mine")
    for model in (None, tmp_path / "mine.hef"):
        detector_of(model=model).close()
    assert hat.loaded == ["h10", "mine"]


@pytest.mark.parametrize("fault", ["error", "hang"])
def test_the_cpu_stands_in_until_it_works_again(hat, couple, fault, monkeypatch, caplog):
    monkeypatch.setattr(hailo, "_ANSWER_S", 0.01)
    monkeypatch.setattr(hailo, "_FIRST_PAUSE_S", 600)
    detector = detector_of()
    hat.fault = fault
    assert (len(detector.detect(couple)), detector.driver, hat.open_count) == (2, "cpu", 0)
    assert "the Hailo stopped working" in caplog.text
    hat.fault, later_s = None, hailo.time.monotonic() + 601
    monkeypatch.setattr(hailo, "time", type("Clock", (), {"monotonic": lambda: later_s}))
    assert (len(detector.detect(couple)), detector.driver, hat.open_count) == (2, "hailo", 1)


@pytest.mark.parametrize(
    ("break_it", "words", "verdict"),
    [
        (lambda hat: setattr(hat, "fault", "busy"), "OUT_OF_PHYSICAL_DEVICES", "FAIL"),
        (lambda hat: (hat.models / "yolov8s_pose_h8l_pi.hef").unlink(), "apt install", "FAIL"),
        (lambda hat: hat.node.unlink(), "no Hailo device", "none"),
    ],
    ids=["busy", "no model", "no device"],
)
def test_by_name_a_problem_is_an_error_and_in_auto_it_is_not(hat, break_it, words, verdict, caplog):
    assert [finding.verdict for finding in diagnose_runtime("hailo")] == ["ok"]
    break_it(hat)
    with pytest.raises(DeviceError, match=words):
        detector_of(inference="hailo")
    assert detector_of().driver == "cpu"
    assert (words in caplog.text) == (verdict == "FAIL")
    assert [finding.verdict for finding in diagnose_runtime("hailo")] == [verdict]


def test_doctor_notices_a_hat_without_its_driver(hat, tmp_path):
    hat.node.unlink()
    (slot := tmp_path / "sys/bus/pci/devices/0001:01:00.0").mkdir(parents=True)
    (slot / "vendor").write_text("0x1e60\n")
    (finding,) = diagnose_runtime("hailo")
    assert (finding.verdict, "hailo-all" in finding.fix) == ("FAIL", True)


def test_a_model_without_keypoints_is_refused(hat, couple):
    hat.network = lambda picture: [np.zeros((8, 10, n), np.float32) for n in (64, 80)]
    with pytest.raises(ValueError, match=r"not a YOLO pose model.*8x10x80"):
        detector_of().detect(couple)
