"""The surgery that a model undergoes when it is first loaded."""

from contextlib import suppress

import numpy as np

from kinesight.pose.models import Model
from kinesight.pose.skeleton import OUTPUT_CHANNELS
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_tools import cut, resize, strip, to_int8
from kinesight_tools.graph import EDGETPU, TYPE_NAMES, Graph

# In the two pinned files: the int8 picture; then centres, heatmaps, offsets and regressed poses.
_MOVENET_CPU_TENSORS = (175, 262, 277, 282, 285)
_MOVENET_EDGETPU_TENSORS = (19, 20, 32, 35, 36)


def posenet(content: bytes) -> Model:
    """Keep the three outputs that poses need, as int8 layers where that is possible."""
    content = strip(content)
    content = cut(content, _pose_outputs(Graph(content)))
    graph = Graph(content)
    _, height, width, _ = map(int, graph.tensors[graph.main.inputs[0]].shape)
    stride, _ = graph.grid()
    if graph.find(EDGETPU):
        return Model(content, width, height, stride, edgetpu=True, resizable=False)

    with suppress(ValueError):  # With other kinds of layer it still runs, as uint8.
        content = to_int8(content, signed_input=True)
    try:
        CpuNetwork(content).run(np.zeros((height, width, 3), np.uint8))
    except RuntimeError as error:
        raise ValueError(f"the model does not run: {error}") from None
    resizable = False
    with suppress(ValueError):
        resize(content, width + stride, height + stride)
        resizable = True
    return Model(content, width, height, stride, edgetpu=False, resizable=resizable)


def _pose_outputs(graph: Graph) -> list[int]:
    """The first output of each width: BodyPix's long offsets, as wide as the short, come later."""
    grids = {
        int(graph.tensors[index].shape[3]): int(index)
        for index in graph.main.outputs[::-1]
        if np.size(graph.tensors[index].shape) == 4
    }
    if not grids.keys() >= set(OUTPUT_CHANNELS.values()):
        raise ValueError("not a PoseNet model: it has no outputs of 17, 34 and 64 channels")
    picture = graph.tensors[graph.main.inputs[0]]
    if len(graph.main.inputs) > 1 or TYPE_NAMES[picture.type] not in ("UINT8", "INT8"):
        raise ValueError("not a quantised PoseNet model: its input must be one 8-bit RGB picture")
    return [grids[channels] for channels in OUTPUT_CHANNELS.values()]


def movenet(content: bytes) -> Model:
    """Keep the four heads. The file's own decoding is coarse, and takes whoever is most central."""
    graph = Graph(content)
    edgetpu = bool(graph.find(EDGETPU))
    picture, *heads = _MOVENET_EDGETPU_TENSORS if edgetpu else _MOVENET_CPU_TENSORS
    _, height, width, _ = map(int, graph.tensors[picture].shape)
    stride = width // int(graph.tensors[heads[1]].shape[2])
    return Model(cut(content, heads, [picture]), width, height, stride, edgetpu, resizable=False)
