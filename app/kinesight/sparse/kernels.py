"""The shapes of convolution and pooling kernels."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kinesight.sparse.keys import MAX_DIMENSIONS, Integers

PerAxis: TypeAlias = int | Sequence[int]

MAX_OFFSETS = 100_000
MAX_STEP = 2**20


def per_axis(value: PerAxis, dimensions: int, name: str) -> tuple[int, ...]:
    """One positive whole number for each axis."""
    if type(value) is int and 1 <= value <= MAX_STEP:  # The usual case, on every layer's call.
        return (value,) * dimensions
    values = tuple(value) if isinstance(value, Iterable) else (value,) * dimensions
    if len(values) != dimensions or not all(
        isinstance(each, int | np.integer) and 1 <= each <= MAX_STEP for each in values
    ):
        raise ValueError(
            f"{name} must be a whole number from 1 to {MAX_STEP:,}, or {dimensions} of them, "
            f"not {value!r}"
        )
    return tuple(map(int, values))


class Kernel:
    """A set of offsets, `[K, D]`. Row k goes with `weight[k]`.

    Along an axis, an odd size is centred and an even size starts at 0, as in MinkowskiEngine.
    The named shapes list their offsets in C order, which is that of a dense torch kernel.
    """

    def __init__(self, offsets: ArrayLike) -> None:
        array = np.asarray(offsets)
        if array.ndim != 2 or not array.size or array.dtype.kind not in "iu":
            raise ValueError("a kernel's offsets must be [K, D] integers")
        _check_size(*array.shape)
        if max(int(array.max()), -int(array.min())) > MAX_STEP:
            raise ValueError(f"a kernel reaches at most {MAX_STEP:,} cells")
        self.offsets: Integers = np.array(array, np.int64, order="C")
        self.offsets.flags.writeable = False
        places = {tuple(offset): k for k, offset in enumerate(self.offsets.tolist())}
        if len(places) != len(array):
            raise ValueError("a kernel's offsets must differ from each other")
        self.opposites = [places.get(tuple(offset)) for offset in (-self.offsets).tolist()]
        """For each offset, the row of its negative, if the kernel has it."""

    @classmethod
    def cube(cls, size: PerAxis, dimensions: int) -> "Kernel":
        """A hypercube: in 4D, the tesseract."""
        return cls.hybrid(size, dimensions, cross_axes=())

    @classmethod
    def cross(cls, size: PerAxis, dimensions: int) -> "Kernel":
        """The centre, and a line along each axis."""
        return cls.hybrid(size, dimensions, cross_axes=range(dimensions))

    @classmethod
    def hybrid(cls, size: PerAxis, dimensions: int, cross_axes: Iterable[int] = (-1,)) -> "Kernel":
        """A cube in space, and a line through its centre along `cross_axes`: by default, time."""
        _check_size(1, dimensions)
        cross_axes = list(cross_axes)
        if not all(-dimensions <= axis < dimensions for axis in cross_axes):
            raise ValueError(f"cross_axes {cross_axes} are not all among {dimensions} axes")
        crossed = {axis % dimensions for axis in cross_axes}
        lines = [
            range(-(n // 2), n // 2 + 1) if n % 2 else range(n)
            for n in per_axis(size, dimensions, "a kernel's size")
        ]
        cube = [range(1) if axis in crossed else line for axis, line in enumerate(lines)]
        _check_size(math.prod(map(len, cube)), dimensions)
        offsets = set(itertools.product(*cube))
        for axis in crossed:
            offsets |= {tuple(n * (i == axis) for i in range(dimensions)) for n in lines[axis]}
        return cls(sorted(offsets))

    @property
    def dimensions(self) -> int:
        return int(self.offsets.shape[1])

    def __len__(self) -> int:
        return len(self.offsets)

    def __repr__(self) -> str:
        return f"Kernel({len(self)} offsets in {self.dimensions}D)"


def _check_size(offsets: int, dimensions: int) -> None:
    if not 1 <= dimensions <= MAX_DIMENSIONS:
        raise ValueError(f"a kernel has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}")
    if offsets > MAX_OFFSETS:
        raise ValueError(f"a kernel has at most {MAX_OFFSETS:,} offsets, not {offsets:,}")
