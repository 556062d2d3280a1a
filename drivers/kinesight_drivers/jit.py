"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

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
    compile_ = numba.njit(**{"cache": True, "nogil": True, "error_model": "numpy", **options})
    return compile_ if function is None else cast(Any, compile_(function))
