"""The one way in which kernels are compiled."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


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
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if not numba.config.DISABLE_JIT:
        try:
            compiled.enable_caching()
        except RuntimeError:
            _warn_uncached()
    return compiled


@functools.cache
def _warn_uncached() -> None:
    logging.getLogger(__name__).warning(
        "no folder can be written, so kernels compile at every start: set NUMBA_CACHE_DIR"
    )
