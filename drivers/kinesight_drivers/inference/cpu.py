"""Networks on the CPU, through LiteRT and XNNPACK."""

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ai_edge_litert.interpreter import Interpreter

from kinesight_drivers.inference.network import LiteRtNetwork, Picture, Tensor
from kinesight_drivers.inference.turns import Turns

_IDLE_KEPT = 16
_IDLE_VALUES = 3 * 2_000_000
"""Of the inputs of the idle interpreters, all together. An arena grows with its input."""
_IDLE_VALUES_OF_ONE_COPY = 3 * 1_200_000
"""One copy serves cameras, which run for months: enough for three shapes at the usual size."""


class CpuNetwork:
    """A network that runs up to `copies` pictures at once, each on `threads` cores.

    A fully convolutional model takes pictures of any size. An interpreter is made when it is first
    needed, and holds one size. Only the most recently used are kept, so memory does not grow with
    the number of sizes. A model that must be rewritten for each size is given as a function from
    the input's shape to its bytes. Callers that must wait are served in turn.
    """

    def __init__(
        self,
        model: bytes | Callable[[tuple[int, ...]], bytes],
        *,
        threads: int = 1,
        copies: int = 1,
    ) -> None:
        self._model = model
        self._threads = threads
        self._idle_values = _IDLE_VALUES if copies > 1 else _IDLE_VALUES_OF_ONE_COPY
        self._turns = Turns(copies)
        self._lock = threading.Lock()
        self._idle: list[LiteRtNetwork] = []

    def run(self, picture: Picture) -> list[Tensor]:
        """The outputs for one picture, uint8 or float as the model takes it. Thread-safe."""
        with self._turns:
            network = self._take(picture.shape)
            try:
                network = network or self._open(picture.shape)
                return network.run(picture)
            finally:
                with self._lock:
                    self._idle += [network] if network else []

    def _take(self, shape: tuple[int, ...]) -> LiteRtNetwork | None:
        """An idle interpreter of this shape. Spare ones are freed before a new one is made."""
        with self._lock:
            if found := next((each for each in reversed(self._idle) if each.shape == shape), None):
                self._idle.remove(found)
                return found
            while len(self._idle) >= _IDLE_KEPT or (
                sum(math.prod(each.shape) for each in self._idle) > self._idle_values
            ):
                del self._idle[0]
            return None

    def _open(self, shape: tuple[int, ...]) -> LiteRtNetwork:
        content = self._model(shape) if callable(self._model) else self._model
        interpreter = Interpreter(model_content=content, num_threads=self._threads)
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [1, *shape])
        with _c_stderr_muted():
            interpreter.allocate_tensors()
        return LiteRtNetwork(interpreter)


_MUTING = threading.Lock()


@contextmanager
def _c_stderr_muted() -> Iterator[None]:
    """LiteRT announces XNNPACK on stderr, and has no setting against it. Errors are still raised.

    Swapping C's stream, rather than the descriptor, loses nothing that Python's threads write.
    """
    if sys.platform != "linux":
        yield
        return
    stream = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "stderr")
    with _MUTING:
        usual = stream.value
        stream.value = _c_null_stream() or usual
        try:
            yield
        finally:
            stream.value = usual


@functools.cache
def _c_null_stream() -> int | None:
    fopen = ctypes.CDLL(None).fopen
    fopen.restype = ctypes.c_void_p
    stream: int | None = fopen(os.fsencode(os.devnull), b"we")
    return stream
