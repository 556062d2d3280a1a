"""Models and runtimes that users add, and how the detector chooses among them."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from kinesight.pose import (
    DeviceError,
    ModelFile,
    PoseDetector,
    PoseModel,
    Poses,
    Runtime,
    Tensor,
    diagnose_runtime,
    register_model,
    register_runtime,
)
from kinesight.pose.models import MODELS
from kinesight.settings import Settings, SettingsError
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_drivers.inference.runtimes import RUNTIMES
from tests.test_docs import BLOCK, ROOT
from tests.tools.tiny import noise


@pytest.fixture(autouse=True)
def registries(monkeypatch):
    for registry in (MODELS, RUNTIMES):
        monkeypatch.setattr(registry, "_members", {n: registry[n] for n in registry.built_in})


@pytest.fixture(scope="module")
def couple(mirror):
    return read_image(mirror / "test_couple.jpg").resized(960, 639)


@pytest.fixture
def hat(tmp_path):
    """An accelerator with a format, a model file and a model family of its own."""
    (tmp_path / "own.hat").write_bytes(b"HAT")

    @register_model
    class Dot(PoseModel):
        name = "dot"

        @classmethod
        def cut(cls, content):
            if content != b"HAT":
                raise ValueError("not a Dot model")
            return ModelFile(content, "hat", 96, 96)

        def decode(self, outputs, fitted, _settings):
            scores = np.ones((1, 17), np.float32)
            return Poses(fitted.to_frame(outputs[0].dequantised()), scores, scores[:, 0])

    @register_runtime
    class Hat(Runtime):
        name, formats, accelerator = "hat", ("hat",), True
        problem, fails, busy, closed = None, False, False, 0

        @classmethod
        def own_model(cls):
            return tmp_path / "own.hat"

        def probe(self):
            return self.problem

        def load(self, _file):
            return self

        def run(self, picture):
            if self.fails:
                raise DeviceError("the hat fell off")
            assert (picture.shape, self.busy) == ((96, 96, 3), False)
            self.busy = True
            time.sleep(0.002)
            self.busy = False
            return [Tensor(np.full((1, 17, 2), 30, np.uint8), 0.5, 10)]

        def close(self):
            Hat.closed += 1

    return Hat


def test_auto_takes_an_accelerators_own_model_and_the_cpu_stands_in(hat, couple, caplog):
    with PoseDetector() as detector:
        assert detector.driver == "hat"
        assert detector(couple).keypoints[0, 0] == pytest.approx((104.5, 104.5), abs=0.3)
        hat.fails = True
        assert [len(detector(couple)) for _ in range(2)] == [2, 2]
        assert caplog.messages == ["the hat fell off; using the CPU"]
        hat.problem, hat.fails = "no hat", False
        assert (len(detector(couple)), detector.driver) == (2, "cpu")
        hat.problem = None
        assert (len(detector(couple)), detector.driver) == (1, "hat")
    assert hat.closed == 1


def test_an_absent_accelerator_is_mentioned_only_to_those_who_asked(hat, couple, caplog):
    assert [each.verdict for each in diagnose_runtime("hat")] == ["ok"]
    hat.problem, hat.closed = "no hat", 0
    with pytest.raises(DeviceError, match="no hat"):
        PoseDetector(inference="HAT")
    assert hat.closed == 1
    assert list(diagnose_runtime("hat")) == [("none", "no hat", None)]
    assert (PoseDetector().driver, caplog.messages) == ("cpu", [])
    assert len(PoseDetector(model=hat.own_model())(couple)) == 2
    assert caplog.messages == ["no hat; the stock PoseNet runs on the CPU instead"]


def test_a_format_that_only_software_loads_has_no_stand_in(hat):
    hat.accelerator = False
    assert PoseDetector(model=hat.own_model()).driver == "hat"
    hat.problem = "its library is missing"
    assert PoseDetector().driver == "cpu"
    with pytest.raises(DeviceError, match="its library is missing"):
        PoseDetector(model=hat.own_model())


@pytest.mark.usefixtures("hat")
def test_threads_take_turns_and_the_refiner_runs_on_the_cpu(couple):
    detector = PoseDetector(inference="hat", refine=True, score_threshold=0, throughput=True)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(detector, [couple[:96, :96]] * 8))
    assert all(0 < poses.scores[0] < 1 for poses in found)


def test_each_model_says_why_it_refuses_a_file(hat):
    hat.own_model().write_bytes(b"")
    with pytest.raises(ValueError, match=r"own\.hat: not a Dot model; the file is empty"):
        PoseDetector(model=hat.own_model())


def test_unknown_and_unusable_names(hat, tmp_path):
    with pytest.raises(SettingsError, match="'gpu': use 'auto', 'hat', 'cpu', 'edgetpu'"):
        Settings.of(inference="gpu")
    (tmp_path / "empty.py").touch()
    unchecked = Settings.of(inference="gpu", plugins=tmp_path / "empty.py")
    with pytest.raises(SettingsError, match="'gpu': use 'auto'"):
        PoseDetector(unchecked)
    for name in ("cpu", "auto", "Two Words"):
        with pytest.raises(ValueError, match=name):
            register_runtime(type("Mine", (hat,), {"name": name}))
    with pytest.raises(TypeError, match="must define load"):
        register_runtime(type("Mine", (Runtime,), {"name": "mine"}))


def float_planes_network():
    """A graph that returns the absolute values of its float `[1, 3, h, w]` input."""
    tensors = [schema.TensorT(shape=[1, 3, 8, 8], name=name) for name in (b"in", b"out")]
    graph = schema.SubGraphT(tensors, [0], [1], [schema.OperatorT(0, [0], [1])])
    number = schema.BuiltinOperator.ABS
    code = schema.OperatorCodeT(deprecatedBuiltinCode=number, builtinCode=number)
    model = schema.ModelT(3, [code], [graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def test_a_model_of_float_planes_that_is_rewritten_for_each_size(tmp_path):
    shapes = []

    @register_model
    class Brightest(PoseModel):
        name = "brightest"

        def __init__(self, file):
            super().__init__(file._replace(rewrite=lambda s: shapes.append(s) or file.content))

        @classmethod
        def cut(cls, content):
            return ModelFile(content, "tflite", 8, 8, stride=8, resizable=True)

        def prepare(self, frame, budget_px):
            fitted = super().prepare(frame, budget_px)
            fitted.picture = fitted.picture.transpose(2, 0, 1) / np.float32(-255)
            return fitted

        def decode(self, outputs, fitted, _settings):
            red = outputs[0].values[0]
            y, x = np.unravel_index(red.argmax(), red.shape)
            points = fitted.to_frame(np.full((1, 17, 2), (x, y), np.float32))
            return Poses(points, points[..., 0] * 0, red.max(keepdims=True)[0])

    (tmp_path / "abs.tflite").write_bytes(float_planes_network())
    picture = np.full((40, 80, 3), (0, 200, 0), np.uint8)  # A dark one would be brightened.
    picture[7, 61, 0] = 204
    poses = PoseDetector(model=tmp_path / "abs.tflite", size="80x40")(picture)
    assert [*poses.keypoints[0, 0], poses.scores[0]] == pytest.approx([61, 7, 0.8])
    assert shapes == [(3, 40, 80)]
    with pytest.raises(ValueError, match=r"takes float32 \[3, 8, 8\], not uint8"):
        CpuNetwork(float_planes_network()).run(noise(8, 8).T)


def test_the_manuals_recipes_work_together_as_plugins(mirror, tmp_path):
    blocks = [code for _, code in BLOCK.findall((ROOT / "docs/extending.md").read_text())]
    plugins = []
    for index, code in enumerate(code for code in blocks if "@register_" in code):
        (tmp_path / f"{index}.py").write_text(code)
        plugins += ["--plugins", tmp_path / f"{index}.py"]
    kinesight = [sys.executable, "-m", "kinesight"]
    model = mirror / "movenet_single_pose_lightning_ptq.tflite"
    flags = ["--inference", "plain", "--model", model, "--out", tmp_path / "out.jsonl"]
    subprocess.run([*kinesight, "run", mirror / "test_couple.jpg", *plugins, *flags], check=True)
    assert len(json.loads((tmp_path / "out.jsonl").read_text())["people"]) == 1
    report = subprocess.run([*kinesight, "doctor", *plugins], capture_output=True, text=True)
    assert "ok plain ran the model" in " ".join(report.stdout.split())


def test_the_settings_list_the_runtimes_without_importing_them():
    script = (
        "import sys; from kinesight.settings import Settings; Settings.of(inference='edgetpu')\n"
        "print([name for name in sys.modules if name == 'numpy' or '.runtimes.' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
