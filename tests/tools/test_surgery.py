import numpy as np
import pytest

from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_tools import cut, inspect, resize, strip, to_int8
from kinesight_tools.graph import EDGETPU, Graph
from tests.tools.tiny import BLOB, DECODER_OPTIONS, noise, tiny_posenet

STOCK = tiny_posenet()


def shapes(model, role="outputs"):
    facts = inspect(model)
    return [facts["tensors"][index]["shape"] for index in facts[role]]


def blobs(model):
    return [bytes(operator.customOptions) for operator in Graph(model).find(EDGETPU)]


def test_inspect_shows_the_hidden_options_and_the_quantisation():
    facts = inspect(STOCK)
    assert (facts["decoder"], facts["runs_on"]) == (DECODER_OPTIONS, "cpu")
    assert facts["operators"][-1]["kind"] == "PosenetDecoderOp"
    picture = facts["tensors"][facts["inputs"][0]]
    assert (picture["type"], picture["scales"], picture["zero_points"]) == ("uint8", [2**-7], [128])


@pytest.mark.parametrize("edgetpu", [False, True])
def test_strip_leaves_the_decoders_inputs_in_order_and_no_trace_of_it(edgetpu):
    stock = tiny_posenet(edgetpu)
    stripped = strip(stock)
    assert shapes(stripped) == [[1, 4, 5, 17], [1, 4, 5, 34], [1, 4, 5, 64]]
    assert len(inspect(stripped)["tensors"]) == len(inspect(stock)["tensors"]) - 1
    assert b"PosenetDecoderOp" not in stripped
    assert blobs(stripped) == [BLOB] * edgetpu
    assert strip(stripped) == stripped


def test_weights_stay_aligned():
    model = to_int8(strip(STOCK))
    for buffer in Graph(model).model.buffers[1:]:
        assert model.index(buffer.data.tobytes()) % 16 == 0


@pytest.mark.parametrize("signed_input", [False, True])
def test_int8_computes_the_same(signed_input):
    converted = to_int8(strip(STOCK), signed_input=signed_input)
    weights = [each for each in inspect(converted)["tensors"] if each["shape"] == [17, 1, 1, 8]]
    assert [(each["type"], each["zero_points"]) for each in weights] == [("int8", [0] * 17)]
    pairs = zip(*(CpuNetwork(m).run(noise()) for m in (strip(STOCK), converted)), strict=True)
    for old, new in pairs:
        assert (old[1:], old.values.dtype) == (new[1:], new.values.dtype)
        assert old.values.std() > 5
        assert np.abs(old.values.astype(int) - new.values).max() <= 2
    assert to_int8(converted) == converted


def test_the_steps_work_in_any_order_and_keep_a_decoder():
    late = resize(to_int8(STOCK), 97, 33)
    assert inspect(late)["decoder"] == DECODER_OPTIONS
    early = to_int8(resize(strip(STOCK), 97, 33))
    for model in (strip(late), early):
        assert (shapes(model, "inputs"), shapes(model)[0]) == ([[1, 33, 97, 3]], [1, 3, 7, 17])
    outputs = [CpuNetwork(model).run(noise(97, 33))[0].values for model in (strip(late), early)]
    assert np.array_equal(*outputs)


def test_cut_keeps_only_what_lies_between():
    _, second, head, *_ = inspect(STOCK)["operators"]
    part = inspect(cut(STOCK, head["outputs"], second["inputs"][:1]))
    assert [operator["kind"] for operator in part["operators"]] == ["DEPTHWISE_CONV_2D", "CONV_2D"]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: resize(STOCK, 640, 480), "as in 641x481"),
        (lambda: resize(tiny_posenet(edgetpu=True), 97, 97), "compiled for one size"),
        (lambda: to_int8(tiny_posenet(edgetpu=True)), "already compiled"),
        (lambda: cut(STOCK, [999]), "no tensor 999"),
        (lambda: strip(b""), "empty"),
        (lambda: strip(b"<!DOCTYPE html>"), "not a TensorFlow Lite model"),
    ],
)
def test_refusals(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


def test_a_model_cut_anywhere_is_refused():
    for length in range(8, len(STOCK) - 40, 97):
        with pytest.raises(ValueError, match="cut short"):
            inspect(STOCK[:length])


def test_real_edge_tpu_files_keep_their_compiled_bytes(mirror, data):
    paths = [*mirror.glob("posenet*edgetpu.tflite"), *data.glob("other_models/*edgetpu.tflite")]
    assert len(paths) == 4
    for path in paths:
        stock = path.read_bytes()
        assert [shape[3] for shape in shapes(strip(stock))] == [17, 34, 64]
        assert blobs(strip(stock)) == blobs(stock)
        assert len(blobs(stock)[0]) > 1e6


def test_bodypix_keeps_its_other_outputs_and_its_own_sizes(data):
    (path,) = data.glob("other_models/bodypix*")
    model = strip(resize(path.read_bytes(), 256, 128))
    assert shapes(model) == [[1, 9, 17, channels] for channels in (17, 34, 64, 34, 1, 24)]


def test_a_cut_that_leaves_an_output_unfed_is_refused(mirror):
    model = strip((mirror / "posenet_mobilenet_v1_075_353_481_quant_decoder.tflite").read_bytes())
    heatmaps, offsets, _ = inspect(model)["outputs"]
    with pytest.raises(ValueError, match="need more than those inputs"):
        cut(model, [heatmaps], [offsets])
