"""What the inference drivers share: their results, and the calls to an interpreter."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tensor(NamedTuple):
    """An output as the network left it. It stands for `(values - zero_point) * scale`."""

    values: NDArray[Any]
    scale: float = 1.0
    zero_point: float = 0.0


class Session:
    """An allocated interpreter, of LiteRT or tflite-runtime, whose input is one picture."""

    def __init__(self, interpreter: Any) -> None:
        self._interpreter = interpreter
        details = interpreter.get_input_details()[0]
        self.shape = tuple(int(side) for side in details["shape"][1:])
        self._input = interpreter.tensor(details["index"])
        # Flipping the top bit turns uint8 into int8, far faster than the runtime's own operator.
        self._flip = np.uint8(128 if details["dtype"] == np.int8 else 0)
        self._outputs = [
            (output["index"], output["quantization"][0] or 1.0, float(output["quantization"][1]))
            for output in interpreter.get_output_details()
        ]

    def run(self, pixels: NDArray[np.uint8]) -> list[Tensor]:
        """The outputs, without their batch axis, for uint8 `[h, w, 3]` pixels."""
        np.bitwise_xor(pixels, self._flip, out=self._input()[0].view(np.uint8))
        self._interpreter.invoke()
        return [
            Tensor(self._interpreter.get_tensor(index)[0], scale, zero_point)
            for index, scale, zero_point in self._outputs
        ]
