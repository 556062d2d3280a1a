import os

import cv2
import numpy as np
import onnx
import pytest

from kinesight import Pipeline
from kinesight.pose import PoseDetector
from kinesight.pose.model_files import recognise
from kinesight.pose.models.yolo import Yolo
from kinesight.pose.yolo.candidates import Candidates
from kinesight.pose.yolo.voting import vote
from kinesight.settings import PoseSettings
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_drivers.inference.onnx_network import OnnxNetwork
from kinesight_tools import resize, strip
from tests.pose.reference import FIGURE
from tests.pose.tiny_yolo import tiny_yolo
from tests.tools.tiny import noise

pytestmark = pytest.mark.kernels


@pytest.fixture(scope="module")
def int8(data):
    return data / "yolo/yolo11n-pose_int8.tflite"


@pytest.fixture(scope="module")
def couple(mirror):
    return read_image(mirror / "test_couple.jpg")


def planes(picture):
    return picture.transpose(2, 0, 1).astype(np.float32) / 255


def one_look(path, frame, size=None, **options):
    """The model alone, without the detector's second looks."""
    kind, file = recognise(path)
    model = kind(file)
    network = OnnxNetwork(file.content) if file.format == "onnx" else CpuNetwork(model.file.rewrite)
    fitted = model.prepare(frame, size and size[0] * size[1])
    return model.decode(network.run(fitted.picture), fitted, PoseSettings.of(**options))


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def decode_slowly(raw, width, height, bins, classes, person, is_26):
    """Every cell's score, box and keypoints, from the head's `[channels, cells]`."""
    x, y, stride = np.array(
        [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)]
    ).T
    sides = raw[: 4 * bins].reshape(4, bins, -1)
    if bins > 1:
        chances = np.exp(sides) / np.exp(sides).sum(axis=1, keepdims=True)
        sides = (chances * np.arange(bins)[:, None]).sum(axis=1, keepdims=True)
    left, top, right, bottom = np.maximum(sides[:, 0], 0)
    boxes = (np.array([x - left, y - top, x + right, y + bottom]) + 0.5) * stride
    points = raw[4 * bins + classes :].reshape(17, 3, -1)
    places = points[:, :2] + [x + 0.5, y + 0.5] if is_26 else 2 * points[:, :2] + [x, y]
    poses = np.concatenate([places * stride, sigmoid(points[:, 2:])], axis=1)
    return sigmoid(raw[4 * bins + person]), boxes.T, poses.transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("form", "person", "is_26"),
    [
        ({}, 0, False),
        ({"bins": 1}, 0, True),
        ({"bins": 1, "head": "Pose"}, 0, False),
        ({"classes": 3, "names": {0: "cat", 1: "dog", 2: "person"}}, 2, False),
        ({"batch": 2}, 0, False),
        ({"silu": False}, 0, False),
    ],
    ids=["v8", "26", "plain distances", "classes", "batch", "unusual branches"],
)
def test_each_head_at_another_size_equals_an_export_of_that_size(form, person, is_26):
    model, picture = Yolo(Yolo.cut(tiny_yolo(**form))), noise(160, 96)
    assert (model.file.resizable, model.file.stride) == (True, 32)
    assert bool(model.file.arrays) == form.get("silu", True)
    found, _ = model.candidates(OnnxNetwork(model.file.content).run(picture), 160)

    (raw,) = OnnxNetwork(tiny_yolo((160, 96), **form | {"batch": 1})).run(planes(picture))
    layout = form.get("bins", 16), form.get("classes", 1), person, is_26
    expected = decode_slowly(raw.values, 160, 96, *layout)
    assert len(found.scores) > 200
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs[expected[0] > 0.01], atol=0.02)


def test_without_voting_the_keypoints_are_those_of_the_exports_own_decoder(data, couple):
    path, picture = data / "yolo/yolo11n-pose.onnx", cv2.resize(couple.rgb, (640, 640))
    ours = one_look(path, ArrayFrame(picture), refine_steps=0).best(9, 0.25)
    cells = OnnxNetwork(path.read_bytes()).run(planes(picture))[0].values.T
    assert len(ours) == 2
    for index, score in enumerate(ours.scores):
        cell = cells[np.argmin(abs(cells[:, 4] - score))]
        points, box = cell[5:].reshape(17, 3), ours.boxes[index]
        np.testing.assert_allclose(ours.keypoints[index], points[:, :2], atol=0.01)
        np.testing.assert_allclose(ours.keypoint_scores[index], points[:, 2], atol=1e-4)
        np.testing.assert_allclose([*(box[:2] + box[2:] / 2), *box[2:]], cell[:4], atol=0.01)


@pytest.mark.parametrize("size", [(320, 224), (256, 256), (416, 288)])
def test_int8_finds_the_people_that_float_does_at_any_size(data, int8, couple, size):
    found = [
        one_look(path, couple, size).best(9, 0.5)
        for path in (int8, data / "yolo/yolo11n-pose.onnx")
    ]
    assert list(map(len, found)) == [2, 2]
    quantised, exact = (each.keypoints[np.argsort(each.boxes[:, 0])] for each in found)
    assert np.median(np.linalg.norm(quantised - exact, axis=2)) < 0.006 * couple.width
    assert found[0].scores.min() > 0.8


def test_a_stripped_and_resized_file_gives_the_same_poses(int8, couple, tmp_path):
    (tmp_path / "small").write_bytes(resize(strip(int8.read_bytes()), 256, 256))
    small, whole = one_look(tmp_path / "small", couple), one_look(int8, couple, (256, 171))
    np.testing.assert_array_equal(small.keypoints, whole.keypoints)


@pytest.mark.parametrize(
    ("frame", "budget_px", "rows", "columns"),
    [
        ((1920, 1080), None, 384, 640),
        ((480, 640), None, 640, 480),
        ((1280, 720), 416 * 234, 256, 416),
        ((5000, 3), None, 32, 640),
        ((1, 1), 1, 32, 32),
    ],
)
def test_the_input_takes_the_frames_shape(int8, frame, budget_px, rows, columns):
    model = Yolo(recognise(int8)[1])
    fitted = model.prepare(ArrayFrame(np.zeros(frame[::-1], np.uint8)), budget_px)
    assert fitted.picture.shape == (rows, columns, 3)
    corners = fitted.to_frame(fitted.corner + np.float32([[0, 0], [fitted.width, fitted.height]]))
    np.testing.assert_allclose(corners, [(0, 0), frame], atol=0.01)


def test_a_still_of_large_people_takes_one_run(int8, couple, monkeypatch):
    shapes, run = [], CpuNetwork.run
    monkeypatch.setattr(CpuNetwork, "run", lambda self, x: shapes.append(x.shape) or run(self, x))
    detector = PoseDetector(model=int8, verify=False)
    shapes.clear()
    assert len(detector(couple.rgb[:, couple.width // 4 : -couple.width // 4])) == 2
    assert len(shapes) == 1


def test_the_heatmap_is_hot_at_people(int8, couple):
    poses = one_look(int8, couple, (320, 224)).best(2)
    heatmap = cv2.resize(poses.heatmap(), (couple.width, couple.height))
    for x, y, width, height in poses.boxes.astype(int):
        assert heatmap[y + height // 2, x + width // 2] > 100
    assert heatmap[:, : couple.width // 10].max() < 10


def votes(*people):
    """Twelve noisy candidates for each (x, noise in pixels)."""
    random = np.random.default_rng(0)
    points = np.concatenate(
        [random.normal(np.add(FIGURE, (x, 0)), s, (12, 17, 2)) for x, s in people]
    )
    boxes = np.hstack([points.min(axis=1), points.max(axis=1)])
    poses = np.dstack([points, np.full(points.shape[:2], 0.9)])
    scores = np.tile(np.linspace(0.8, 0.7, 12), len(people))
    return Candidates(*(each.astype(np.float32) for each in (scores, boxes, poses)))


def test_voting_places_keypoints_better_and_keeps_neighbours_apart():
    candidates, truth = votes((0, 2), (35, 2)), np.array([FIGURE, np.add(FIGURE, (35, 0))])
    errors = [abs(vote(candidates, rounds, 10).poses[..., :2] - truth).mean() for rounds in (0, 2)]
    assert errors[1] < 0.5 * errors[0]


def test_cells_that_disagree_lower_the_score():
    sure, unsure = (vote(votes((0, noise_px)), 2, 10).scores[0] for noise_px in (0.5, 4))
    assert 0.8 < sure < 0.85
    assert unsure < sure - 0.1


def test_a_weak_score_is_believed_only_of_somebody_small_and_visible():
    def score(zoom, keypoint_score):
        scores, boxes, poses = votes((0, 0.5))
        poses = poses * np.float32([zoom, zoom, keypoint_score])
        return vote(Candidates(scores / 10, boxes * zoom, poses), 2, 10).scores[0]

    assert score(0.3, 1) > 0.4
    assert max(score(1, 1), score(0.3, 0.3)) < 0.2


def test_the_radius_joins_poses_that_are_that_close():
    counts = [len(vote(votes((0, 1), (35, 1)), 2, radius_px).scores) for radius_px in (10, 45)]
    assert counts == [2, 1]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: tiny_yolo(keypoints=0, classes=80), "has no pose head"),
        (lambda: tiny_yolo(keypoints=0, task="segment", stride=32), "a YOLO segment model"),
        (lambda: tiny_yolo(keypoints=21, kpt_shape=[21, 3]), "has 21 keypoints; "),
        (lambda: tiny_yolo(keypoints=12), "has 36 values for its keypoints"),
        (lambda: tiny_yolo()[:5000], "damaged or cut short"),
        (lambda: b"PK\x03\x04 best/data.pkl", "must be exported first"),
    ],
)
def test_another_kind_of_model_is_refused_by_name(tmp_path, content, words):
    (path := tmp_path / "best.onnx").write_bytes(content())
    with pytest.raises(ValueError, match=f"best.onnx: [^;]*{words}"):
        PoseDetector(model=path)


def test_nodes_may_come_in_any_order_as_in_half_precision_exports():
    model = onnx.load_model_from_string(tiny_yolo())
    model.graph.node.reverse()
    assert Yolo.cut(model.SerializeToString()).resizable


def test_onnx_runtime_is_told_to_send_no_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    OnnxNetwork(tiny_yolo())
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_without_the_extra_an_onnx_file_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr("kinesight_drivers.inference.runtimes.onnx.find_spec", lambda name: None)
    (path := tmp_path / "new.onnx").write_bytes(tiny_yolo(note="never cached"))
    with pytest.raises(ValueError, match=r"pip install '\.\[onnx\]'"):
        PoseDetector(model=path)


@pytest.mark.parametrize(("name", "runtime"), [("_int8.tflite", "cpu"), (".onnx", "onnx")])
def test_people_are_tracked_and_refined(data, mirror, name, runtime):
    options = {"model": data / f"yolo/yolo11n-pose{name}", "size": "320x240"}
    with PoseDetector(**options) as detector:
        assert detector.driver == runtime
    video = data / "mot/TUD-Campus/video.mp4"
    packets = list(Pipeline(video, end=0.2, refine=runtime == "cpu", **options))
    first, last = ({person.id for person in packets[n].people} for n in (0, -1))
    assert len(first & last) >= 3
