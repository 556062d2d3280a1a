"""Networks on the CPU, through LiteRT and XNNPACK."""

import ctypes
import functools
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from kinesight_drivers.inference.network import Session, Tensor


class CpuNetwork:
    """A model that runs up to `copies` pictures at once, each on `threads` cores.

    A fully convolutional model takes pictures of any size. A copy is made when it is first needed
    and holds one size at a time, so memory does not grow with the number of sizes.
    """

    def __init__(self, model: bytes, *, threads: int = 1, copies: int = 1) -> None:
        self._model = model
        self._threads = threads
        self._idle: queue.LifoQueue[Session | None] = queue.LifoQueue()
        for _ in range(copies):
            self._idle.put(None)

    def run(self, pixels: NDArray[np.uint8]) -> list[Tensor]:
        """The outputs for one uint8 `[h, w, 3]` picture. Any thread may call this."""
        session = self._idle.get()
        try:
            if session is None or session.shape != pixels.shape:
                session = None  # Free the old arena before the new one is made.
                session = self._open(pixels.shape)
            return session.run(pixels)
        finally:
            self._idle.put(session)

    def _open(self, shape: tuple[int, ...]) -> Session:
        interpreter = Interpreter(model_content=self._model, num_threads=self._threads)
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [1, *shape])
        with _c_stderr_muted():
            interpreter.allocate_tensors()
        return Session(interpreter)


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
