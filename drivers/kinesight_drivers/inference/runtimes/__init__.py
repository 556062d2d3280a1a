"""The runtimes. A file added here is found by the settings, by `auto` and by `doctor`."""

from typing import TypeVar

from kinesight_drivers.inference.runtime import Runtime
from kinesight_drivers.registry import Registry

RUNTIMES: Registry[type[Runtime]] = Registry(__name__, reserved=("auto",))

_Class = TypeVar("_Class", bound=type[Runtime])


def register_runtime(runtime: _Class) -> _Class:
    """Make a subclass of `Runtime` a value of the `inference` setting. Use it as a decorator."""
    RUNTIMES.add(runtime, Runtime)
    return runtime
