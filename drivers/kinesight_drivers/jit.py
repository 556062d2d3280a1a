"""The decorator that compiles and caches every kernel."""

import functools
import logging
import re
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (kinesight\w*)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_kernels: list[Any] = []


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk, free of the GIL, and keeping the function's type.

    The NumPy error model drops the zero check from each division, which blocks vectorising.
    """
    if function is None:
        return functools.partial(kernel, **options)
    # numba invalidates its cache only when a kernel's own file changes. The name is part of the
    # cache key, so adding a checksum of the imported files also invalidates it when a called kernel
    # changes.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename)):08x}"
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if compiled is not function:  # With NUMBA_DISABLE_JIT, njit returns the function.
        try:
            compiled.enable_caching()
        except RuntimeError:
            _warn_uncached()
        _kernels.append(compiled)
    return compiled


def has_compiled() -> bool:
    """Whether this process had to compile a kernel, which takes far longer than loading one."""
    return any(each.stats.cache_misses for each in _kernels)


@functools.cache
def _fingerprint(file: Path) -> int:
    """A checksum of a source file, and of each of ours that it imports, directly or not."""
    checksums, waiting = {}, [file]
    while waiting:
        if (each := waiting.pop()) not in checksums:
            checksums[each], imported = _read(each)
            waiting += imported
    return zlib.crc32(repr(sorted(checksums.values())).encode())


@functools.cache
def _read(file: Path) -> tuple[int, list[Path]]:
    source = file.read_text(encoding="utf-8")
    imported: list[Path] = []
    for top, path, members in _IMPORT.findall(source):
        home = Path(import_module(top).__path__[0], *path.split("."))
        modules = [home, *(home / member for member in re.findall(r"\w+", members))]
        imported += filter(Path.exists, (module.with_suffix(".py") for module in modules))
    return zlib.crc32(source.encode()), imported


@functools.cache
def _warn_uncached() -> None:
    logging.getLogger(__name__).warning(
        "no folder can be written, so kernels compile at every start: set NUMBA_CACHE_DIR"
    )
