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

_SPARE_INTERPRETERS = 2
"""Kept besides one for each copy. Each takes 7 to 20 MB, and saves resizing, up to 0.3 runs."""
_SMALL_VALUES = 3 * 176 * 176


class CpuNetwork:
    """A network that runs up to `copies` pictures at once, each on `threads` cores.

    A fully convolutional model takes pictures of any size. An interpreter is made when it is first
    needed, and holds one size at a time. Only a few are kept, so memory does not grow with the
    number of sizes. A model that must be rewritten for each size is given as a function from the
    input's shape to its bytes. Callers that must wait are served in turn.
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
        self._unmade = copies + _SPARE_INTERPRETERS
        self._turns = Turns(copies)
        self._lock = threading.Lock()
        self._idle: list[LiteRtNetwork] = []

    def run(self, picture: Picture) -> list[Tensor]:
        """The outputs for one picture, uint8 or float as the model takes it. Thread-safe."""
        with self._turns:
            network = self._take(picture.shape)
            try:
                if network is None or network.shape != picture.shape:
                    # It is let go first, since it is of no use if resizing fails.
                    reusable, network = None if callable(self._model) else network, None
                    network = self._open(picture.shape, reusable)
                return network.run(picture)
            finally:
                with self._lock:
                    self._idle += [network] if network else []
                    self._unmade += network is None

    @property
    def is_busy(self) -> bool:
        """Whether another picture would have to wait."""
        return self._turns.are_taken

    def _take(self, shape: tuple[int, ...]) -> LiteRtNetwork | None:
        """An idle interpreter, of this shape if there is one. None if another may be made."""
        with self._lock:
            found = next((each for each in self._idle if each.shape == shape), None)
            if found is None and self._unmade:
                self._unmade -= 1
                return None
            # The nearest in size, since an interpreter keeps the memory of its largest input.
            size = math.prod(shape)
            found = found or min(self._idle, key=lambda each: abs(math.prod(each.shape) - size))
            self._idle.remove(found)
            return found

    def _open(self, shape: tuple[int, ...], reusable: LiteRtNetwork | None) -> LiteRtNetwork:
        if reusable:
            interpreter = reusable.interpreter
        else:
            content = self._model(shape) if callable(self._model) else self._model
            interpreter = Interpreter(model_content=content, num_threads=self._threads)
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [1, *shape])
        with _c_stderr_muted():
            interpreter.allocate_tensors()
        return LiteRtNetwork(interpreter)


class OvertakingNetwork:
    """While `usual` is busy, a small picture runs on `spare` instead of waiting.

    A camera's frame is held up by its second looks, which are small, and a whole scan is not.
    """

    def __init__(self, usual: CpuNetwork, spare: CpuNetwork) -> None:
        self._usual, self._spare = usual, spare

    def run(self, picture: Picture) -> list[Tensor]:
        overtakes = picture.size <= _SMALL_VALUES and self._usual.is_busy
        return (self._spare if overtakes else self._usual).run(picture)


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
