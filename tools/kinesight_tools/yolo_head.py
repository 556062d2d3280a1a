"""Finding the head of a YOLO model by its structure.

At each stride, the head has a branch for boxes, one for the classes' scores and, in a pose model,
one for keypoints. Each ends in a convolution, and all that follows those is the decoder.
"""

from collections import Counter
from typing import Any, NamedTuple

from kinesight_tools.layers import Convolution, Layer, Layers

_BOX_CHANNELS = (64, 4)  # Four sides, in 16 bins each or, in YOLO26, as plain distances.
_KEYPOINT_CHANNELS = 17 * 3
_LAYOUT = ("TRANSPOSE", "RESHAPE", "QUANTIZE", "DEQUANTIZE")


class UnsuitableHeadError(ValueError):
    """The file is a YOLO model, but not one for people's poses."""


class PoseHead(NamedTuple):
    """The last convolution of each branch, at every stride."""

    boxes: list[Layer]
    scores: list[Layer]
    keypoints: list[Layer]


class Branches(NamedTuple):
    """The convolutions that turn one stride's features into boxes and keypoints."""

    features: Any
    boxes: list[Convolution]
    keypoints: list[Convolution]


def head_convolutions(layers: Layers) -> list[Layer]:
    """The last convolutions of a YOLO head, or none if the model has no such head."""
    needed = set(layers.outputs)
    last: list[Layer] = []
    for layer in reversed(layers.layers):
        if needed.isdisjoint(layer.outputs) or layer.kind == "SHAPE":
            continue
        if layer.kind == "CONV_2D" and not _averages_bins(layers, layer):
            last.insert(0, layer)
        else:
            needed.update(layer.inputs)
    counts = Counter(map(layers.channels, last))
    strides = min(counts.values(), default=0)
    has_boxes = any(channels in counts for channels in _BOX_CHANNELS)
    is_head = has_boxes and strides > 1 and len(last) in (2 * strides, 3 * strides)
    return last if is_head else []


def pose_head(layers: Layers) -> PoseHead:
    """Raises a ValueError that says what the model is, if it is not one for COCO's keypoints."""
    last = head_convolutions(layers)
    task = layers.metadata.get("task", "pose")
    if task != "pose" and "stride" in layers.metadata:
        raise UnsuitableHeadError(f"a YOLO {task} model has no pose head: export a -pose model")
    if not last:
        raise ValueError("not a YOLO pose model: it has no head of boxes, scores and keypoints")
    groups: dict[int, list[Layer]] = {}
    for layer in last:
        groups.setdefault(layers.channels(layer), []).append(layer)
    if len(last) == 2 * min(map(len, groups.values())):
        raise UnsuitableHeadError("this YOLO model has no pose head: export a -pose model")
    boxes = groups.pop(next(channels for channels in _BOX_CHANNELS if channels in groups))
    match layers.metadata.get("kpt_shape"):
        case [count, values] if [count, values] != [17, 3]:
            kind = f"{count} keypoints" + (" without scores" if values == 2 else "")
        case _ if _KEYPOINT_CHANNELS not in groups:
            kind = f"{max(groups)} values for its keypoints"
        case _ if len(groups) < 2:
            raise UnsuitableHeadError("this YOLO model's classes cannot be told from its boxes")
        case _:
            keypoints = groups.pop(_KEYPOINT_CHANNELS)
            return PoseHead(boxes, groups.popitem()[1], keypoints)
    raise UnsuitableHeadError(
        f"this YOLO pose model has {kind}; Kinesight needs COCO's 17, each with x, y and a score"
    )


def plain_branches(layers: Layers, head: PoseHead) -> list[Branches]:
    """Every stride's box and keypoint branches, or none unless all are of the usual form."""
    boxes, keypoints = (
        dict(filter(None, (_branch(layers, last) for last in group)))
        for group in (head.boxes, head.keypoints)
    )
    if boxes.keys() != keypoints.keys() or len(boxes) != len(head.boxes):
        return []
    return [Branches(features, boxes[features], keypoints[features]) for features in boxes]


def _branch(layers: Layers, last: Layer) -> tuple[Any, list[Convolution]] | None:
    """The usual form is two 3x3 convolutions, each with a SiLU, and then a 1x1."""
    middle = _before_silu(layers, last.inputs[0])
    first = middle and _before_silu(layers, middle.inputs[0])
    if not (first and middle):
        return None
    found = [each for layer in (first, middle, last) if (each := layers.plain_convolution(layer))]
    if [each.weights.shape[1:3] for each in found] != [(3, 3), (3, 3), (1, 1)]:
        return None
    return first.inputs[0], found


def _before_silu(layers: Layers, name: Any) -> Layer | None:
    """The layer whose output x became this tensor, as `x * sigmoid(x)`."""
    product = layers.makers.get(name)
    if product and product.kind == "MUL":
        for x, gate in (product.inputs, product.inputs[::-1]):
            sigmoid = layers.makers.get(gate)
            if sigmoid and sigmoid.kind == "LOGISTIC" and sigmoid.inputs[0] == x:
                return layers.makers.get(x)
    return None


def _averages_bins(layers: Layers, convolution: Layer) -> bool:
    """The decoder has a convolution too, which takes the mean of a softmax."""
    maker = layers.makers.get(convolution.inputs[0])
    while maker and maker.kind in _LAYOUT:
        maker = layers.makers.get(maker.inputs[0])
    return bool(maker and maker.kind == "SOFTMAX")
