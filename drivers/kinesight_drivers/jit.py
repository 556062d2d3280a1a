"""The decorator that compiles and caches every kernel."""

import functools
import logging
import re
import sys
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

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
            compiled._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
        except RuntimeError:
            _warn_uncached()
        _kernels.append(compiled)
    return compiled


class _QuickCache(FunctionCache):
    """Loads a kernel without first importing the whole compiler.

    Compiled code needs only numba's runtime. The compiler sets itself up when it has work to do.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        _put_off_blas()
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


@functools.cache
def _put_off_blas() -> None:
    """Where SciPy is installed, numba's array functions import its BLAS only to see if they can.

    That is a tenth of a start, and the functions that do use BLAS import it for themselves.
    """
    if sys.modules.get("scipy"):
        linalg: Any = import_module("numba.np.linalg")
        ensure_blas, linalg.ensure_blas = linalg.ensure_blas, lambda: None
        try:
            import_module("numba.np.arraymath")
        finally:
            linalg.ensure_blas = ensure_blas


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
