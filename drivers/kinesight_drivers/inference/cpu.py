"""Networks on the CPU, through LiteRT and XNNPACK."""

import os
import queue
from typing import Any

from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from kinesight_drivers.inference.network import Tensor


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class CpuNetwork:
    """A model that runs up to `copies` pictures at once, each on `threads` cores.

    A fully convolutional model takes pictures of any size. A copy is made when it is first needed
    and holds one size at a time, so memory does not grow with the number of sizes.
    """

    def __init__(self, model: bytes, *, threads: int = 1, copies: int = 1) -> None:
        self._model = model
        self._threads = threads
        self._idle: queue.LifoQueue[_Session | None] = queue.LifoQueue()
        for _ in range(copies):
            self._idle.put(None)

    def run(self, pixels: NDArray[Any]) -> list[Tensor]:
        session = self._idle.get()
        try:
            if session is None or session.shape != pixels.shape:
                session = None  # Free the old arena before the new one is made.
                session = _Session(self._model, pixels.shape, self._threads)
            return session.run(pixels)
        finally:
            self._idle.put(session)


class _Session:
    def __init__(self, model: bytes, shape: tuple[int, ...], threads: int) -> None:
        self.shape = shape
        self._interpreter = interpreter = Interpreter(model_content=model, num_threads=threads)
        self._input = interpreter.get_input_details()[0]["index"]
        interpreter.resize_tensor_input(self._input, [1, *shape])
        interpreter.allocate_tensors()
        self._outputs = [
            (output["index"], output["quantization"][0] or 1.0, float(output["quantization"][1]))
            for output in interpreter.get_output_details()
        ]

    def run(self, pixels: NDArray[Any]) -> list[Tensor]:
        interpreter = self._interpreter
        interpreter.set_tensor(self._input, pixels[None])
        interpreter.invoke()
        return [
            Tensor(interpreter.get_tensor(index)[0], scale, zero_point)
            for index, scale, zero_point in self._outputs
        ]
