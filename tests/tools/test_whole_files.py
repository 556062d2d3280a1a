"""Surgery loses nothing of a file, and writes nothing that does not load."""

import io
import zipfile

import numpy as np
import pytest

from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_tools import cut, inspect, resize, strip, to_int8
from kinesight_tools.graph import EDGETPU, Graph
from tests.tools.tiny import BLOB, as_exported_today, noise, tiny_posenet

FILES = {"metadata.json": b'{"author": "somebody"}', "labels.txt": b"person"}
PLAIN = tiny_posenet()
APPENDED = as_exported_today(PLAIN, FILES)
SURGERIES = {
    "strip": strip,
    "int8": to_int8,
    "resize": lambda model: resize(model, 97, 33),
    "cut": lambda model: cut(model, [4, 3]),
}


def attached(model):
    with zipfile.ZipFile(io.BytesIO(model)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def results(model):
    facts = inspect(model)
    _, height, width, _ = facts["tensors"][facts["inputs"][0]]["shape"]
    return [each.values.tolist() for each in CpuNetwork(strip(model)).run(noise(width, height))]


@pytest.mark.parametrize("surgery", SURGERIES.values(), ids=SURGERIES)
def test_appended_weights_and_metadata_are_kept(surgery):
    changed = surgery(APPENDED)
    assert results(changed) == results(surgery(PLAIN))
    assert attached(changed) == FILES
    model = Graph(changed).model
    assert bytes(model.buffers[model.metadata[0].buffer].data) == b"kept"


def test_appended_compiled_bytes_are_kept():
    (operator,) = Graph(strip(as_exported_today(tiny_posenet(edgetpu=True), {}))).find(EDGETPU)
    assert bytes(operator.customOptions) == BLOB


def test_a_file_that_ends_within_its_weights_is_refused():
    with pytest.raises(ValueError, match="cut short"):
        strip(APPENDED[: (1 << 13) + 500])


@pytest.mark.parametrize("surgery", SURGERIES.values(), ids=SURGERIES)
def test_a_model_that_has_lost_its_weights_is_not_written(surgery):
    graph = Graph(PLAIN)
    for buffer in graph.model.buffers:
        buffer.data = None
    with pytest.raises(ValueError, match=r"damaged|weights are computed"):
        surgery(graph.to_bytes())


@pytest.mark.parametrize(("field", "value"), [("zeroPoint", 34165), ("scale", -1.0)])
def test_quantisation_that_would_crash_the_runtime_is_refused(field, value):
    graph = Graph(PLAIN)
    setattr(graph.tensors[3].quantization, field, [value])
    with pytest.raises(ValueError, match="out of range"):
        strip(graph.to_bytes())


def test_damage_anywhere_is_a_value_error_or_harmless():
    random, refused = np.random.default_rng(0), 0
    for _ in range(60):
        damaged = bytearray(PLAIN)
        for place in random.integers(8, len(damaged), 3):
            damaged[place] = random.integers(256)
        for surgery in (inspect, *SURGERIES.values()):
            try:
                surgery(bytes(damaged))
            except ValueError as error:
                assert "\n" not in str(error)
                refused += 1
    assert refused > 30


def test_a_yolo_export_is_cut_at_its_head_and_then_takes_any_size(data):
    export = (data / "yolo/yolo11n-pose_int8.tflite").read_bytes()
    with pytest.raises(ValueError, match="strip the model first"):
        resize(export, 160, 96)
    stripped = strip(export)
    assert len(stripped) > 0.95 * len(export)
    assert attached(stripped) == attached(export)
    assert strip(stripped) == stripped
    small = resize(stripped, 160, 96)
    assert inspect(small)["metadata"]["imgsz"] == [96, 160]
    outputs = CpuNetwork(small).run(np.zeros((3, 96, 160), np.float32))
    assert [each.values.shape for each in outputs] == [
        (96 // stride, 160 // stride, channels)
        for stride in (8, 16, 32)
        for channels in (64, 1, 51)
    ]
    with pytest.raises(ValueError, match=r"32k \+ 0 px, as in 160x96"):
        resize(stripped, 150, 100)
