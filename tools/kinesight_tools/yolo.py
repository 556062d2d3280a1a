"""A YOLO pose export, cut down to what a runtime should run."""

from typing import Any, NamedTuple

from kinesight_tools.layers import Layers
from kinesight_tools.yolo_head import Branches, PoseHead, plain_branches


class YoloCut(NamedTuple):
    """It takes one picture of uint8 RGB `[h, w, 3]`, and its outputs are `[h, w, channels]`."""

    content: bytes
    width: int
    height: int
    branches: list[Branches]
    """The branches that were cut off too. The first outputs are their features, in this order."""
    metadata: dict[str, Any]
    lengths: tuple[tuple[int, int, int], ...] = ()
    """Each int32 in `content` that follows the input: its offset, and its powers of rows and
    columns."""


def choose_outputs(layers: Layers, head: PoseHead) -> tuple[list[Any], list[Branches]]:
    """The tensors to cut at: the features and the scores, or else all of the head's outputs."""
    branches = plain_branches(layers, head)
    last = head.scores if branches else [*head.boxes, *head.scores, *head.keypoints]
    return [each.features for each in branches] + [layer.outputs[0] for layer in last], branches
