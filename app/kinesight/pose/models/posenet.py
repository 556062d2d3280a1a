"""PoseNet and BodyPix, as Coral ships them. `voting.py` has the decoder's kernels."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.model import Fitted, PoseModel
from kinesight.pose.models import register_model
from kinesight.pose.skeleton import OUTPUT_CHANNELS
from kinesight.pose.voting import vote_poses
from kinesight.settings.pose import PoseSettings, parse_size
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.inference.runtime import ModelFile

if TYPE_CHECKING:
    from kinesight_tools.graph import Graph

_STOCK_SIZES = ((481, 353), (641, 481), (1281, 721))
_USUAL_SIZE = (641, 481)


@register_model
class PoseNet(PoseModel):
    name = "posenet"

    @classmethod
    def stock_file(cls, file_format: str, settings: PoseSettings) -> str | None:
        """The CPU files differ in their input's size alone, so one of them serves every budget."""
        suffix = {"tflite": "", "edgetpu": "_edgetpu"}.get(file_format)
        if suffix is None:
            return None
        width, height = _USUAL_SIZE
        if file_format == "edgetpu" and settings.size:
            budget_px = math.prod(parse_size(settings.size))
            width, height = min(
                _STOCK_SIZES, key=lambda size: abs(math.log(math.prod(size) / budget_px))
            )
        return f"posenet_mobilenet_v1_075_{height}_{width}_quant_decoder{suffix}.tflite"

    @classmethod
    def cut(cls, content: bytes) -> ModelFile:
        """Keep the three outputs that poses need, as int8 layers where that is possible."""
        # These are slow to import, and a warm start does not need them.
        from kinesight_drivers.inference.cpu import CpuNetwork
        from kinesight_tools import cut, resize, strip, to_int8
        from kinesight_tools.graph import EDGETPU, Graph

        content = strip(content)
        content = cut(content, _pose_outputs(Graph(content)))
        graph = Graph(content)
        _, height, width, _ = map(int, graph.tensors[graph.main.inputs[0]].shape)
        stride, _ = graph.grid()
        if graph.find(EDGETPU):
            return ModelFile(content, "edgetpu", width, height, stride)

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
        return ModelFile(content, "tflite", width, height, stride, resizable)

    def decode(self, outputs: Sequence[Tensor], fitted: Fitted, settings: PoseSettings) -> Poses:
        stride, heatmaps = self.file.stride, outputs[0]
        poses = vote_poses(outputs, stride, settings)
        poses.keypoints = fitted.to_frame(poses.keypoints)
        rows, columns = fitted.height // stride + 1, fitted.width // stride + 1
        poses.logits = heatmaps._replace(values=heatmaps.values[:rows, :columns])
        return poses


def _pose_outputs(graph: "Graph") -> list[int]:
    """The heatmaps, short offsets and mid offsets, told apart by their number of channels."""
    from kinesight_tools.graph import TYPE_NAMES

    # Of two with as many, the first wins: BodyPix's long offsets follow its short ones.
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
