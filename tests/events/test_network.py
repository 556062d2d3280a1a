"""Your own network on the event tensor."""

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper

from kinesight import Pipeline, Stream
from kinesight.core.packet import Packet
from kinesight.core.stats import Stats
from kinesight.events import EventNetwork, histo, voxel_grid
from kinesight.settings import Settings, SettingsError
from kinesight.stages.event_network import EventNetworkStage
from tests.events.made import random_events, write_raw
from tests.media import read_jsonl

EVENTS = random_events(4000, span_us=30_000)
WINDOW = EVENTS[EVENTS["t"] < 10_000]
SIZE = 64, 48


@pytest.fixture(autouse=True)
def raw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_raw(tmp_path / "in.raw", EVENTS)


def onnx_file(shape, *, sums=None, inputs=("events",), name="net.onnx"):
    """It gives its input back, or the sums over some axes."""
    result = shape if sums is None else [side for i, side in enumerate(shape) if i not in sums]
    node = helper.make_node("Identity", ["events"], ["out"])
    if sums is not None:
        node = helper.make_node("ReduceSum", ["events"], ["out"], axes=sums, keepdims=0)
    graph = helper.make_graph(
        [node],
        "net",
        [helper.make_tensor_value_info(each, TensorProto.FLOAT, shape) for each in inputs],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, result)],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=8), name
    )
    return name


def tflite_file(path, shape, kind, scale=None, zero=0):
    """It gives its input back."""
    tensors = [
        schema.TensorT(shape=shape, type=getattr(schema.TensorType, kind), name=name)
        for name in (b"events", b"out")
    ]
    for tensor in tensors if scale else ():
        tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
    options = schema.ReshapeOptionsT(newShape=shape)
    operator = schema.OperatorT(0, [0], [1], schema.BuiltinOptions.ReshapeOptions, options)
    reshape = schema.BuiltinOperator.RESHAPE
    model = schema.ModelT(
        version=3,
        subgraphs=[schema.SubGraphT(tensors, [0], [1], [operator])],
        buffers=[schema.BufferT()],
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=reshape, builtinCode=reshape)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def built(builder, bins, channels, shift=0):
    tensor = np.empty((bins, channels, 48 >> shift, 64 >> shift), np.float32)
    builder(WINDOW, tensor, 10_000, shift)
    return tensor


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ([1, 2, 48, 64], {}, lambda: built(histo, 1, 2)[0]),
        (["n", 2, "h", "w"], {"downsampling": 1}, lambda: built(histo, 1, 2, 1)[0]),
        ([1, 12, 16, 2], {}, lambda: built(histo, 1, 2, 2)[0].transpose(1, 2, 0)),
        ([1, 6, 48, 64], {"tensor": "histo"}, lambda: np.concatenate(built(histo, 3, 2))),
        ([1, 5, 24, 32], {"tensor": "voxel_grid"}, lambda: built(voxel_grid, 5, 1, 1)[:, 0]),
        ([1, 4, 2, 48, 64], {}, lambda: built(histo, 4, 2)),
        ([1, 4, 48, 64, 2], {}, lambda: built(histo, 4, 2).transpose(0, 2, 3, 1)),
        ([1, 2, 4, 48, 64], {}, lambda: built(histo, 4, 2).transpose(1, 0, 2, 3)),
    ],
)
def test_the_tensor_follows_the_networks_input(shape, options, expected):
    outputs = EventNetwork(onnx_file(shape), **options)(WINDOW, 10_000, SIZE)
    assert np.array_equal(outputs["out"], expected())


@pytest.mark.parametrize(
    "kind", [("FLOAT32",), ("INT8", 0.25, -100), ("UINT8", 0.5, 3), ("UINT8",), ("INT16", 0.125)]
)
def test_tflite_files_of_each_type_get_the_true_values(tmp_path, kind):
    path = tflite_file(tmp_path / "net.tflite", [1, 24, 32, 2], *kind)
    first = next(iter(Pipeline("in.raw", event_model=path)))
    assert np.array_equal(
        first.extras["network"]["out"], built(histo, 1, 2, 1)[0].transpose(1, 2, 0)
    )


@pytest.mark.parametrize("live", [False, True])
def test_a_classifiers_result_is_written_unless_privacy_is_on(tmp_path, live):
    options = {"event_model": onnx_file([1, 2, 48, 64], sums=[2, 3]), "realtime": live}
    Pipeline("in.raw", out=["a.jsonl", "a.csv"], **options).run()
    line = read_jsonl(tmp_path / "a.jsonl")[0]
    window = EVENTS[(EVENTS["t"] >= line["t_us"] - 10_000) & (EVENTS["t"] < line["t_us"])]
    counts = np.bincount(window["p"])
    assert line["network"] == {"out": counts.tolist()}
    assert (line["network_class"], line["network_score"]) == (counts.argmax(), counts.max())
    assert "network_class" in (tmp_path / "a.csv").read_text()
    Pipeline("in.raw", out=["b.jsonl"], privacy=True, **options).run()
    assert "network" not in (tmp_path / "b.jsonl").read_text()


def test_a_live_run_that_fell_behind_gives_the_network_one_window():
    stage = EventNetworkStage(Settings.of(event_model=onnx_file([1, 2, 48, 64])), Stats())
    stage(packet := Packet("live", 0, 30_000, *SIZE, events=EVENTS, captured_ns=1))
    assert packet.extras["network"]["out"].sum() == np.count_nonzero(EVENTS["t"] >= 20_000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "missing.onnx", "missing.onnx"),
        (lambda: "in.raw", "in.raw: not a TensorFlow Lite or ONNX file"),
        (lambda: onnx_file([1, 10, 48, 64]), "1 bin.s. of 2 channel.*--tensor"),
        (lambda: onnx_file([1, 2, 50, 50]), "64x48 sensor.*--downsampling"),
        (lambda: onnx_file([1, 100]), r"takes float32 \[1, 100\]"),
        (lambda: onnx_file([1, 2, 48, 64], inputs=["events", "state"]), "events, state"),
        (lambda: onnx_file([1, 2, 48, 64], sums=[0]), "batch axis"),
    ],
)
def test_a_network_that_cannot_run_says_why(make, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        Pipeline("in.raw", event_model=make()).run()


def test_neither_model_flag_is_ignored():
    Pipeline("in.raw", out=["a.mcap"]).run()
    for source in ("in.raw", "a.mcap", "genx320"):
        with pytest.raises(SettingsError, match=r"only events.*--event-model"):
            Pipeline(source, model="missing.tflite")
    stream = Stream(event_model=onnx_file([1, 2, 48, 64]), poses=False)
    with stream, pytest.raises(ValueError, match="needs events"):
        stream.process(np.zeros((48, 64, 3), np.uint8), t_us=0)
