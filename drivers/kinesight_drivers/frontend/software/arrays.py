"""Converting a caller's array to the single layout that the kernels are compiled for."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Scalar = TypeVar("Scalar", bound=np.generic)


def dense(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """C-contiguous and read-only, so that a kernel is compiled once whatever view it is given."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
