import json

import pytest
from click.testing import CliRunner

from kinesight.cli.main import main
from tests.tools.tiny import tiny_posenet


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kinesight.core.logs.log_to_stderr", lambda *_, **__: None)
    (tmp_path / "net.tflite").write_bytes(tiny_posenet())
    return lambda line: CliRunner().invoke(main, ["model", *line.split()])


def test_a_chain_of_rewrites(model):
    assert "max_detections 10" in model("inspect net.tflite").stdout
    for line in ("strip net.tflite -o a", "int8 a -o b", "resize b --size 129X97 -o new/c"):
        assert model(line).exit_code == 0
    facts = json.loads(model("inspect --json new/c").stdout)
    assert facts["tensors"][facts["outputs"][0]]["shape"] == [1, 7, 9, 17]
    assert "17 scales" in model("inspect new/c").stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("strip net.tflite -o ./net.tflite", "is also an input"),
        ("strip notes.txt -o kept", "notes.txt: not a TensorFlow Lite model"),
        ("int8 absent.tflite -o kept", "absent.tflite: No such file"),
        ("resize net.tflite --size big -o kept", "WIDTHxHEIGHT"),
        ("inspect .", "directory"),
        ("fetch nothing", "no file is called 'nothing'"),
    ],
)
def test_a_mistake_is_one_line_and_harms_no_file(model, tmp_path, line, words):
    for name in ("notes.txt", "kept"):
        (tmp_path / name).write_text("some words")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = model(line)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert words in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_stock_files_go_by_name(model, mirror):
    name = "movenet_single_pose_lightning_ptq_edgetpu.tflite"
    assert f"{name}\tApache-2.0" in model("fetch --list").stdout
    assert len(model("fetch").stdout.splitlines()) == 9
    assert "runs on    edgetpu" in model(f"inspect {name}").stdout
