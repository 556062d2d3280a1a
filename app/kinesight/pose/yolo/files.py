"""Recognising a YOLO pose file, and cutting it. A warm start does not import this."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from kinesight.pose.model import UnusableModelError
from kinesight_drivers.inference.lengths import resized_content
from kinesight_drivers.inference.network import Network
from kinesight_drivers.inference.runtime import ModelFile
from kinesight_drivers.inference.runtimes.onnx import missing_extra
from kinesight_tools.yolo import YoloCut
from kinesight_tools.yolo_head import UnsuitableHeadError

_HEF_SIDE_PX = 640  # The usual size. The device tells the true one when it loads the file.


def cut_yolo(content: bytes) -> ModelFile:
    try:
        if content[4:8] == b"TFL3":
            return _cut_lite(content)
        if content.startswith(b"\x08"):  # ONNX has no signature, but begins with its version.
            return _cut_onnx(content)
    except UnsuitableHeadError as error:
        raise UnusableModelError(str(error)) from None
    if content.startswith(b"\x01HEF"):
        return ModelFile(content, "hef", _HEF_SIDE_PX, _HEF_SIDE_PX, details={"sigmoid": True})
    if content.startswith(b"PK") and b"data.pkl" in content[:512]:
        raise UnusableModelError(
            "a PyTorch checkpoint must be exported first: yolo export model=FILE format=onnx"
        )
    raise ValueError("not a YOLO export in LiteRT's, ONNX's or Hailo's format")


def _cut_lite(content: bytes) -> ModelFile:
    from kinesight_drivers.inference.cpu import CpuNetwork
    from kinesight_tools.yolo_lite import cut_lite

    cut = cut_lite(content)

    def at_size(shape: tuple[int, ...]) -> bytes:
        return resized_content(cut.content, cut.lengths, (cut.height, cut.width), shape[:2])

    return _tried(cut, "tflite", lambda: CpuNetwork(at_size))


def _cut_onnx(content: bytes) -> ModelFile:
    if problem := missing_extra():
        raise UnusableModelError(problem)
    from kinesight_drivers.inference.onnx_network import OnnxNetwork
    from kinesight_tools.yolo_onnx import cut_onnx

    try:
        cut = cut_onnx(content)
    except ValueError as error:
        raise UnusableModelError(str(error)) from None
    return _tried(cut, "onnx", lambda: OnnxNetwork(cut.content))


def _tried(cut: YoloCut, file_format: str, load: Callable[[], Network]) -> ModelFile:
    """Run the model, to learn its stride and whether it takes other sizes."""

    def strides(rows: int, columns: int) -> list[tuple[float, float]]:
        outputs = network.run(np.zeros((rows, columns, 3), np.uint8))
        return [(rows / len(each.values), columns / each.values.shape[1]) for each in outputs]

    try:
        network = load()
        own = strides(cut.height, cut.width)
    except RuntimeError as error:
        raise UnusableModelError(f"the model does not run: {error}") from None
    stride, resizable = math.ceil(max(own)[0]), False
    with suppress(RuntimeError):
        resizable = all(strides(a * stride, b * stride) == own for a, b in ((3, 5), (7, 2)))
    arrays = {
        f"{level}/{branch}/{depth}/{part}": values
        for level, branches in enumerate(cut.branches)
        for branch in ("boxes", "keypoints")
        for depth, convolution in enumerate(getattr(branches, branch))
        for part, values in convolution._asdict().items()
    }
    details = {
        "branched_levels": len(cut.branches),
        "lengths": cut.lengths,
        "person": _person_class(cut.metadata),
        "head": cut.metadata.get("head"),
    }
    return ModelFile(
        cut.content, file_format, cut.width, cut.height, stride, resizable, details, arrays=arrays
    )


def _person_class(metadata: dict[str, Any]) -> int:
    """The class that is called `person`, or else the first."""
    names = metadata.get("names")
    labels = list(names.values()) if isinstance(names, dict) else []
    return labels.index("person") if "person" in labels else 0
