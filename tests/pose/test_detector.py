import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from kinesight.pose import PoseDetector, diagnose_runtime, required_files
from kinesight.settings import PoseSettings
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.frames.video import VideoFile
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_tools import inspect, resize, strip
from tests.media import wait_until
from tests.pose.reference import STOCK, Coco, keypoints_near_corals_reference, stock_file
from tests.tools.tiny import noise, tiny_posenet


@pytest.fixture(scope="module")
def couple(mirror):
    return read_image(mirror / "test_couple.jpg").resized(960, 639)


@pytest.fixture(scope="module")
def detector(mirror):
    return PoseDetector(throughput=True)


def apart_px(poses, others):
    """The median distance between the clear keypoints of the same people, left to right."""
    assert len(poses) == len(others)
    ours, theirs = (np.argsort(each.keypoints[:, :, 0].mean(axis=1)) for each in (poses, others))
    distances = np.linalg.norm(poses.keypoints[ours] - others.keypoints[theirs], axis=2)
    return np.median(distances[poses.keypoint_scores[ours] > 0.5])


@pytest.mark.parametrize(("height", "width"), [(353, 481), (481, 641), (721, 1281)])
def test_the_stripped_networks_give_corals_reference(data, mirror, height, width):
    assert keypoints_near_corals_reference(data, mirror, height, width) >= 32


def test_the_couple_and_where_they_are_hot(detector, couple):
    poses = detector(couple)
    assert len(poses) == 2
    assert poses.keypoints[0, 0] == pytest.approx((407, 177), abs=5)
    heat = cv2.resize(poses.heatmap(), couple.shape[1::-1])
    assert heat[177, 407] > 200 > 30 > heat[50, 50]


def test_the_threshold_and_the_cap_only_filter(detector, couple):
    frame = ArrayFrame(couple)
    every = detector.detect(frame, PoseSettings(score_threshold=0))
    assert len(every) > 1
    assert (np.diff(every.scores) <= 0).all()
    for options in ({"max_poses": 1}, {"score_threshold": float(every.scores[0])}):
        best = detector.detect(frame, PoseSettings(**options))
        assert np.array_equal(best.keypoints, every.keypoints[:1])


def test_wide_pixels_are_seen_in_their_true_shape(detector, couple):
    squeezed = ArrayFrame(couple[:, ::3])
    squeezed.pixel_aspect = 3.0
    found, expected = detector.detect(squeezed), detector(couple)
    assert sorted(3 * found.keypoints[:, 0, 0]) == pytest.approx(
        sorted(expected.keypoints[:, 0, 0]), abs=10
    )
    assert sorted(found.scores) == pytest.approx(sorted(expected.scores), abs=0.1)


def test_pixel_centres_map_back_exactly(detector, couple):
    small = cv2.resize(couple, (641, 481), interpolation=cv2.INTER_AREA)
    doubled = detector(small.repeat(2, axis=0).repeat(2, axis=1))
    assert doubled.keypoints == pytest.approx(2 * detector(small).keypoints + 0.5, abs=1e-3)


@pytest.mark.parametrize("refine", [False, True])
def test_everyone_in_a_crowd(data, mirror, refine):
    (photo,) = data.glob("crowd/*.jpg")
    poses = PoseDetector(size="1281x721", max_poses=40, refine=refine).detect(read_image(photo))
    noses = poses.keypoints[:, 0]
    gaps_px = np.linalg.norm(noses - noses[:, None], axis=2) + 999 * np.eye(len(noses))
    assert len(poses) == 29
    assert gaps_px.min() > 0.02 * np.ptp(noses[:, 0])


def test_no_ghosts_in_an_empty_room(detector, data):
    _, _, frame = next(VideoFile(data / "clips/one_person_enter_leave.mp4").frames())
    assert len(detector.detect(frame)) == 0


@pytest.mark.parametrize(("refine", "least"), [(False, 0.30), (True, 0.42)])
def test_accuracy_on_a_fifth_of_the_labelled_photos(data, mirror, refine, least):
    coco = Coco(data)
    found = PoseDetector(max_poses=20, score_threshold=0.05, refine=refine, threads=1)
    assert coco.average_precision({i: found.detect(coco.frame(i)) for i in coco.ids[::5]}) >= least


def test_threads_get_the_same_answers(detector, couple):
    pictures = [couple[:, : 600 + 90 * (index % 4)] for index in range(8)]
    with ThreadPoolExecutor(3) as pool:
        answers = [poses.keypoints for poses in pool.map(detector, pictures)]
    alone = PoseDetector()
    for picture, keypoints in zip(pictures[:4] * 2, answers, strict=True):
        assert np.array_equal(alone(picture).keypoints, keypoints)


@pytest.mark.parametrize("shape", [(1, 1), (1, 16384), (3000, 2, 3), (40, 30, 3)])
def test_odd_pictures(mirror, shape):
    odd = PoseDetector(size="161x161", score_threshold=0, refine=True)
    poses = odd(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert ((poses.keypoints >= 0) & (poses.keypoints <= np.array(shape[1::-1]) - 1)).all()


def test_other_models_as_they_come_and_after_surgery(detector, couple, data, mirror, tmp_path):
    small = mirror / f"{STOCK.format('353_481', '')}.tflite"
    (tmp_path / "cut.tflite").write_bytes(resize(strip(small.read_bytes()), 801, 449))
    for path in (small, tmp_path / "cut.tflite", *data.glob("other_models/bodypix*")):
        assert apart_px(detector(couple), PoseDetector(model=path)(couple)) < 8, path.name


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"", {}, "net.tflite: the file is empty"),
        (tiny_posenet()[:900], {}, "net.tflite: the model is damaged or cut short"),
        (tiny_posenet(channels=(17, 34, 32)), {}, "net.tflite: not a PoseNet model"),
        (tiny_posenet(), {"inference": "edgetpu"}, "is a model for the CPU, so it cannot"),
        (tiny_posenet(edgetpu=True), {"inference": "cpu"}, "is a model for the Edge TPU"),
        (tiny_posenet(), {"size": "640"}, "WIDTHxHEIGHT"),
        (tiny_posenet(), {"size": "64000x48000"}, "33 to 4097"),
    ],
    ids=range(7),
)
def test_refusals(tmp_path, content, options, words):
    (tmp_path / "net.tflite").write_bytes(content)
    with pytest.raises(ValueError, match=words):
        PoseDetector(model=tmp_path / "net.tflite", **options)


def test_a_file_that_changes_is_prepared_again(tmp_path):
    for width in (65, 129):
        (tmp_path / "net.tflite").write_bytes(tiny_posenet(width=width))
        poses = PoseDetector(model=tmp_path / "net.tflite")(noise(width))
        assert poses.heatmap().shape == (4, width // 16 + 1)


def test_a_warm_start_imports_no_surgery(detector):
    script = (
        "import sys; from kinesight.pose import PoseDetector; PoseDetector()\n"
        "print({'kinesight_tools', 'flatbuffers', 'tqdm', 'filelock'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_after_warming_up_a_person_compiles_nothing(mirror):
    script = """
import sys, cv2, numba.core.dispatcher
from kinesight.pose import PoseDetector
detector = PoseDetector(refine=True, size="321x241")
detector.warm_up()
numba.core.dispatcher.Dispatcher.compile = None
assert len(detector(cv2.imread(sys.argv[1])[..., ::-1]))
"""
    subprocess.run([sys.executable, "-c", script, mirror / "test_couple.jpg"], check=True)


def test_required_files():
    def names(**options):
        return [name.removesuffix(".tflite") for name in required_files(PoseSettings(**options))]

    assert names(poses=False) == []
    assert names(size="1280x720") == [
        STOCK.format("481_641", ""),
        STOCK.format("721_1281", "_edgetpu"),
        "pose_landmark_lite",
    ]
    assert names(inference="cpu", refine=True)[1:2] == ["movenet_single_pose_lightning_ptq"]


def teach(stand_in, model, picture):
    """Make the stand-in answer as the CPU twin of a model does for this picture."""
    answers = CpuNetwork(stock_file(model, "tflite").content).run(picture)
    outputs = inspect(stock_file(model, "edgetpu").content)["outputs"]
    for index, answer in zip(outputs, answers, strict=True):
        (stand_in.folder / f"answer-{picture.size}-{index}").write_bytes(answer.values.tobytes())


def scan(detector, rgb):
    """One run, since the stand-in has one answer for each size of input."""
    return detector.scan(ArrayFrame(rgb), detector.settings)


def last_input(stand_in, height, width):
    content = (stand_in.folder / f"input-{height * width * 3}").read_bytes()
    return np.frombuffer(content, np.uint8).reshape(height, width, 3)


def test_on_an_edge_tpu_the_same_people_are_found(stand_in, couple):
    stand_in.plug("stick")
    assert [finding.verdict for finding in diagnose_runtime("edgetpu")] == ["ok"]
    options = {"refine": True, "max_poses": 1}
    with PoseDetector(inference="edgetpu", **options) as detector:
        scan(detector, couple)
        teach(stand_in, "posenet", last_input(stand_in, 481, 641))
        scan(detector, couple)
        teach(stand_in, "movenet", last_input(stand_in, 192, 192) ^ 128)
        poses = scan(detector, couple)
    assert poses.heatmap().shape == (27, 41)
    assert poses.scores[0] > 0.7
    assert apart_px(poses, scan(PoseDetector(inference="cpu", **options), couple)) < 4


def test_auto_goes_on_with_the_cpu_and_returns(stand_in, couple):
    stand_in.plug("stick")
    with PoseDetector() as detector:
        assert detector.driver == "edgetpu"
        stand_in.spoil("stick", "refuse")
        os.kill(stand_in.runs()[0][1], signal.SIGKILL)
        assert len(detector(couple)) == 2
        assert detector.driver == "cpu"
        stand_in.mend("stick", "refuse")
        wait_until(lambda: detector.driver == "edgetpu")
        runs = len(stand_in.runs())
        scan(detector, couple)
        assert len(stand_in.runs()) == runs + 1


def test_a_driver_asked_for_by_name_fails_loudly(stand_in, couple, caplog):
    with pytest.raises(RuntimeError, match="no Edge TPU is connected"):
        PoseDetector(inference="edgetpu")
    stand_in.plug("stick")
    stand_in.spoil("stick", "segfault")
    with pytest.raises(RuntimeError, match="another version of the runtime"):
        PoseDetector(inference="edgetpu")
    with PoseDetector() as detector:
        assert (len(detector(couple)), detector.driver) == (2, "cpu")
    assert "using the CPU" in caplog.text
