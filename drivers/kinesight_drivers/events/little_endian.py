"""Little-endian numbers at any byte offset, for use inside kernels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel

Bytes: TypeAlias = NDArray[np.uint8]


@kernel(inline="always")
def u16(data: Bytes, at: Any) -> int:
    return int(np.int64(data[np.uint64(at)]) | np.int64(data[np.uint64(at + 1)]) << 8)


@kernel(inline="always")
def u32(data: Bytes, at: Any) -> int:
    return u16(data, at) | u16(data, at + 2) << 16
