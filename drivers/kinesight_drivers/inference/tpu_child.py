"""The child process, the only one that touches libedgetpu.

A library that does not match the runtime segfaults, and a failed USB transfer aborts. The child
answers each `(method, arguments)` that it is sent with `(result, None)` or `(None, problem)`.
Listing devices needs the standard library alone, so that such a child starts quickly.
"""

import ctypes
import mmap
import os
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

LIBRARY = "libedgetpu.1.dylib" if sys.platform == "darwin" else "libedgetpu.so.1"

Slot: TypeAlias = tuple[tuple[int, ...], str, int]
"""The shape, dtype and offset of an array in shared memory: the arguments of `np.ndarray`."""
Layout: TypeAlias = dict[str, tuple[Slot, list[tuple[Slot, float, float]]]]
"""For each model, its input, and its outputs with their scales and zero points."""

_BUSES = ("pci", "usb")
_PR_SET_PDEATHSIG = 1


class _Listed(ctypes.Structure):
    _fields_ = (("bus", ctypes.c_int), ("path", ctypes.c_char_p))


def view(memory: mmap.mmap, slot: Slot) -> Any:
    import numpy as np

    shape, dtype, offset = slot
    return np.ndarray(shape, dtype, memory, offset)


class Worker:
    def __init__(self) -> None:
        self._library: ctypes.CDLL | None = None
        self._networks: dict[str, Any] = {}
        self._views: dict[str, tuple[Any, list[Any]]] = {}

    def _load(self) -> ctypes.CDLL:
        if self._library is None:
            self._library = ctypes.CDLL(LIBRARY)
            self._library.edgetpu_version.restype = ctypes.c_char_p
            self._library.edgetpu_list_devices.restype = ctypes.POINTER(_Listed)
        return self._library

    def version(self) -> str:
        return str(self._load().edgetpu_version().decode())

    def runtime(self) -> str:
        return _runtime()[0]

    def devices(self) -> dict[str, str]:
        """Each device's name (`usb:0`) by its path. Names change when devices are unplugged."""
        count = ctypes.c_size_t()
        listed = self._load().edgetpu_list_devices(ctypes.byref(count))
        buses = [_BUSES[each.bus] for each in listed[: count.value]]
        names = {
            os.fsdecode(listed[index].path): f"{bus}:{buses[:index].count(bus)}"
            for index, bus in enumerate(buses)
        }
        self._load().edgetpu_free_devices(listed)
        return names

    def open(self, path: str, models: Mapping[str, bytes]) -> None:
        """Load the models on one device."""
        from kinesight_drivers.inference.network import LiteRtNetwork

        _, load_delegate, interpreter_class = _runtime()
        try:
            delegate = load_delegate({"device": self.devices()[path]})
        except (KeyError, ValueError):
            raise OSError(
                "it cannot be opened: it is unplugged, another program has it, or this user is "
                "not in its group (plugdev for USB, apex for PCIe)"
            ) from None
        for name, model in models.items():
            interpreter = interpreter_class(model_content=model, experimental_delegates=[delegate])
            interpreter.allocate_tensors()
            self._networks[name] = LiteRtNetwork(interpreter)

    def share(self, memory_fd: int) -> Layout:
        """Try each model once, and give its input and outputs places in the shared memory."""
        import numpy as np

        size = 0

        def place(array: Any) -> Slot:
            nonlocal size
            offset, size = size, size + -(-array.nbytes // 64) * 64
            return array.shape, array.dtype.str, offset

        layout = {}
        for name, network in self._networks.items():
            blank = np.zeros(network.shape, network.dtype)
            outputs = [(place(values), scale, zero) for values, scale, zero in network.run(blank)]
            layout[name] = (place(blank), outputs)
        os.ftruncate(memory_fd, size)
        memory = mmap.mmap(memory_fd, size)
        for name, (picture, outputs) in layout.items():
            targets = [view(memory, slot) for slot, _, _ in outputs]
            self._views[name] = (view(memory, picture), targets)
        return layout

    def run(self, name: str) -> None:
        picture, targets = self._views[name]
        for target, output in zip(targets, self._networks[name].run(picture), strict=True):
            target[...] = output.values


def _runtime() -> tuple[str, Callable[[dict[str, str]], Any], Any]:
    """The name, delegate loader and interpreter class of the runtime likeliest to match."""
    with suppress(ImportError):  # PyPI's pycoral is another project, and has no such module.
        coral = import_module("pycoral.utils.edgetpu")
        lite = import_module("tflite_runtime.interpreter")
        return _described("pycoral"), coral.load_edgetpu_delegate, lite.Interpreter
    try:
        package = "tflite_runtime"
        lite = import_module(f"{package}.interpreter")
    except ImportError:
        package = "ai_edge_litert"
        lite = import_module(f"{package}.interpreter")
    return _described(package), lambda found: lite.load_delegate(LIBRARY, found), lite.Interpreter


def _described(package: str) -> str:
    return f"{package} {getattr(import_module(package), '__version__', '')}".strip()


def main(connection_fd: int) -> None:
    if sys.platform == "linux":
        # Even a child that hangs in the library then dies with its parent. A parent that died
        # before this line has closed the connection, so the first answer fails.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    connection, worker = Connection(connection_fd), Worker()
    with suppress(EOFError, ConnectionError):
        connection.send((None, None))
        while True:
            method, arguments = connection.recv()
            answer: tuple[object, str | None]
            try:
                answer = getattr(worker, method)(*arguments), None
            except Exception as error:
                answer = None, " ".join(str(error).split()) or type(error).__name__
            connection.send(answer)


if __name__ == "__main__":
    main(int(sys.argv[1]))
