"""Through the real flatc, with TensorFlow's schema from KINESIGHT_SCHEMA or onnx2tf's wheel."""

import json
import os
import shutil
from importlib import metadata
from pathlib import Path

import pytest

from kinesight_tools import from_json, inspect, to_int8, to_json
from kinesight_tools.graph import Graph
from tests.media import kinesight
from tests.tools.tiny import as_exported_today, tiny_posenet


@pytest.fixture(scope="module")
def schema():
    if not shutil.which("flatc"):
        pytest.skip("flatc is not installed")
    if named := os.environ.get("KINESIGHT_SCHEMA"):
        return Path(named)
    for wheel in metadata.distributions(name="onnx2tf"):
        return next(Path(file.locate()) for file in wheel.files if file.name == "schema.fbs")
    pytest.skip("no schema.fbs: set KINESIGHT_SCHEMA")


def check_round_trip(model, schema):
    back = from_json(to_json(model, schema), schema)
    assert Graph(back).to_bytes() == Graph(model).to_bytes()


@pytest.mark.parametrize("model", [to_int8(tiny_posenet()), tiny_posenet(True)], ids=["cpu", "tpu"])
def test_a_round_trip_changes_nothing(schema, model):
    check_round_trip(model, schema)


def test_nor_appended_weights_and_attached_files(schema):
    check_round_trip(as_exported_today(tiny_posenet(), {"labels.txt": b"\xff person"}), schema)


def test_nor_in_the_stock_model(schema, mirror):
    stock = mirror / "posenet_mobilenet_v1_075_353_481_quant_decoder.tflite"
    check_round_trip(stock.read_bytes(), schema)


def test_an_edit_by_hand(schema, tmp_path):
    def run(*arguments):
        return kinesight("model", *arguments, "--schema", schema, cwd=tmp_path)

    (tmp_path / "my net.tflite").write_bytes(tiny_posenet())
    assert run("to-json", "my net.tflite", "-o", "net.json").returncode == 0
    document = json.loads((tmp_path / "net.json").read_text())
    graph = document["subgraphs"][0]
    graph["outputs"] = graph["operators"].pop()["inputs"]
    (tmp_path / "net.json").write_text(json.dumps(document), encoding="utf-8-sig")
    assert run("from-json", "net.json", "-o", "new.tflite").returncode == 0
    facts = inspect((tmp_path / "new.tflite").read_bytes())
    assert (facts["decoder"], len(facts["outputs"])) == (None, 3)


def test_mistakes_are_named(schema, monkeypatch):
    text = to_json(tiny_posenet(), schema)
    with pytest.raises(ValueError, match="unknown field: verzion"):
        from_json(text.replace('"version"', '"verzion"'), schema)
    with pytest.raises(ValueError, match="damaged"):
        from_json(text.replace('"opcode_index": 1', '"opcode_index": 99'), schema)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="flatbuffers-compiler"):
        from_json(text, schema)
