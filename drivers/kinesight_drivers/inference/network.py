"""A network that a runtime has loaded: what goes in, and what comes out."""

from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Picture: TypeAlias = NDArray[Any]
"""A network's input without the batch axis, in its own layout: `[h, w, 3]` or `[3, h, w]`.

A quantised network takes uint8, even if it is int8 inside. A float network takes floats.
"""


class Tensor(NamedTuple):
    """An output as the network left it. It stands for `(values - zero_point) * scale`."""

    values: NDArray[Any]
    scale: float = 1.0
    zero_point: float = 0.0

    def dequantised(self) -> NDArray[np.float32]:
        values = self.values.astype(np.float32)
        return (values - np.float32(self.zero_point)) * np.float32(self.scale)


class Network(Protocol):
    def run(self, picture: Picture, /) -> list[Tensor]:
        """The outputs in the file's order, without their batch axis. The caller keeps them."""


class LiteRtNetwork:
    """An allocated interpreter, of LiteRT or tflite-runtime, for one thread at a time."""

    def __init__(self, interpreter: Any) -> None:
        self.interpreter = interpreter
        details = interpreter.get_input_details()[0]
        self.shape = tuple(int(side) for side in details["shape"][1:])
        self._signed = details["dtype"] == np.int8
        self.dtype = np.dtype(np.uint8 if self._signed else details["dtype"])
        self._input = interpreter.tensor(details["index"])
        self._outputs = [
            (output["index"], output["quantization"][0] or 1.0, float(output["quantization"][1]))
            for output in interpreter.get_output_details()
        ]

    def run(self, picture: Picture) -> list[Tensor]:
        check_input(picture, self.shape, self.dtype)
        if self._signed:
            # Flipping the top bit turns uint8 into int8, far faster than LiteRT's own operator.
            np.bitwise_xor(picture, np.uint8(128), out=self._input()[0].view(np.uint8))
        else:
            self._input()[0] = picture
        self.interpreter.invoke()
        return [
            Tensor(self.interpreter.get_tensor(index)[0], scale, zero_point)
            for index, scale, zero_point in self._outputs
        ]


def check_input(picture: Picture, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """NumPy would cast or broadcast a wrong input, and the network would return nonsense."""
    if picture.shape != shape or picture.dtype.kind != dtype.kind:
        raise ValueError(
            f"the network takes {dtype} {list(shape)}, not {picture.dtype} {list(picture.shape)}"
        )
