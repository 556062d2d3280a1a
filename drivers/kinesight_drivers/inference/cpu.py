"""Networks on the CPU, through LiteRT and XNNPACK."""

import ctypes
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ai_edge_litert.interpreter import Interpreter

from kinesight_drivers.inference.network import LiteRtNetwork, Picture, Tensor
from kinesight_drivers.inference.turns import Turns

_REMEMBERED_S = 10.0
"""A thread that has been away for this long no longer has its size of picture kept ready."""


class CpuNetwork:
    """A network that runs up to `copies` pictures at once, each on `threads` cores.

    A fully convolutional model takes pictures of any size. An interpreter is made when it is first
    needed, and holds one size. There are as many as `copies`, or as the calling threads have
    sizes if that is more, so cameras of different shapes do not evict each other's, and memory does
    not grow with the number of sizes. A model that must be rewritten for each size is given as a
    function from the input's shape to its bytes. Callers that must wait are served in turn.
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
        self._copies = copies
        self._turns = Turns(copies)
        self._lock = threading.Lock()
        self._idle: list[LiteRtNetwork] = []
        self._running = 0
        self._callers: dict[int, tuple[tuple[int, ...], float]] = {}
        """The shape that each thread last brought, and when."""

    def run(self, picture: Picture) -> list[Tensor]:
        """The outputs for one picture, uint8 or float as the model takes it. Thread-safe."""
        with self._turns:
            network = self._take(picture.shape)
            try:
                network = network or self._open(picture.shape)
                return network.run(picture)
            finally:
                with self._lock:
                    self._running -= 1
                    self._idle += [network] if network else []

    def _take(self, shape: tuple[int, ...]) -> LiteRtNetwork | None:
        """An idle interpreter of this shape. Spare ones are freed before a new one is made."""
        now_s = time.monotonic()
        with self._lock:
            self._callers[threading.get_ident()] = shape, now_s
            self._callers = {k: v for k, v in self._callers.items() if now_s - v[1] < _REMEMBERED_S}
            wanted = {each for each, _ in self._callers.values()}
            found = next((each for each in reversed(self._idle) if each.shape == shape), None)
            others = (each for each in self._idle if each is not found)
            self._idle = sorted(others, key=lambda each: each.shape in wanted)
            self._running += 1
            spare = len(self._idle) + self._running - max(self._copies, len(wanted))
            del self._idle[: max(spare, 0)]
            return found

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
