"""The sparse tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.sparse.backend import (
    Array,
    as_array,
    as_features,
    backend_of,
    is_torch,
)
from kinesight.sparse.kernels import PerAxis
from kinesight.sparse.keys import Integers, Rows
from kinesight.sparse.maps import CoordinateMap

MAX_DENSE_VALUES = 2**31


class SparseTensor:
    """A row of features for each of some distinct cells.

    `coordinates` are `[n, 1 + D]` integers, the batch index first, and keep their order.
    `features` are `[n, channels]`: a NumPy array, or a torch tensor to have gradients.
    """

    def __init__(
        self, features: Array, coordinates: ArrayLike | CoordinateMap, stride: PerAxis = 1
    ) -> None:
        if not isinstance(coordinates, CoordinateMap):
            coordinates = CoordinateMap(coordinates, stride)
        self.map = coordinates
        self.features = as_features(features, len(coordinates))
        self.finer: tuple[CoordinateMap, ...] = ()
        """The finer maps that this one was strided from, for transposed convolutions to restore."""

    @classmethod
    def batch(cls, tensors: Sequence[SparseTensor]) -> SparseTensor:
        """Join single samples, giving each its place in the list as batch index."""
        if len({(each.stride, each.channels) for each in tensors}) != 1:
            raise ValueError("a batch needs tensors with the same dimensions, stride and channels")
        coordinates = np.concatenate([each.coordinates for each in tensors])
        if coordinates[:, 0].any():
            raise ValueError("a tensor to be batched is already a batch")
        coordinates[:, 0] = np.repeat(np.arange(len(tensors)), [len(each) for each in tensors])
        features = [each.features for each in tensors]
        joined = backend_of(*features).concatenate(features, axis=0)
        return cls(joined, coordinates, tensors[0].stride)

    @classmethod
    def from_dense(cls, dense: Array) -> SparseTensor:
        """The cells of a `[batch, channels, ...]` array in which some channel is not 0."""
        dense = as_array(dense)
        cells = np.argwhere(backend_of(dense).to_numpy(dense).any(axis=1))
        return cls(dense[(cells[:, 0], slice(None), *cells.T[1:])], cells)

    def dense(self, shape: Sequence[int] | None = None, origin: ArrayLike = 0) -> Array:
        """A `[batch, channels, ...]` array with a cell for each stride, starting at `origin`.

        Torch features give a torch tensor, with their gradients.
        """
        if shape is not None and len(shape) != self.dimensions:
            raise ValueError(f"the shape must have {self.dimensions} sides, not {list(shape)}")
        cells = self.coordinates.copy()
        cells[:, 1:], between = np.divmod(cells[:, 1:] - np.asarray(origin), self.stride)
        if between.any():
            raise ValueError(
                f"some coordinates are not whole strides {self.stride} from the origin"
            )
        sizes = (cells.max(axis=0, initial=-1) + 1).tolist()
        sizes[1:] = sizes[1:] if shape is None else shape
        if cells.min(initial=0) < 0 or (cells >= sizes).any():
            raise ValueError("some coordinates lie outside the array: give its origin and shape")
        if math.prod(sizes) * self.channels > MAX_DENSE_VALUES:
            raise ValueError(f"a dense array of {sizes} cells would be too large")
        dense = backend_of(self.features).zeros(
            (sizes[0], self.channels, *sizes[1:]), self.features
        )
        dense[(cells[:, 0], slice(None), *cells.T[1:])] = self.features
        return dense

    def with_features(self, features: Array, cells: CoordinateMap | None = None) -> SparseTensor:
        """Other features, on these cells or on cells derived from them."""
        result = SparseTensor(features, self.map if cells is None else cells)
        result.finer = self.finer if result.stride == self.stride else (*self.finer, self.map)
        return result

    @property
    def coordinates(self) -> Integers:
        return self.map.coordinates

    @property
    def stride(self) -> tuple[int, ...]:
        return self.map.stride

    @property
    def dimensions(self) -> int:
        return self.map.dimensions

    @property
    def channels(self) -> int:
        return int(self.features.shape[1])

    def shares_cells(self, other: SparseTensor) -> bool:
        """Whether the rows of both are the same cells in the same order."""
        return self.map is other.map or np.array_equal(self.coordinates, other.coordinates)

    def __len__(self) -> int:
        return len(self.map)

    def __add__(self, other: SparseTensor | Array) -> SparseTensor:
        """The sum, on the union of the cells. Numbers are added to the cells that exist."""
        if not isinstance(other, SparseTensor):
            return self.with_features(self.features + self._numbers(other))
        if (self.stride, self.channels) != (other.stride, other.channels):
            raise ValueError(f"cannot add or subtract {self} and {other}")
        backend = backend_of(self.features, other.features)
        if self.shares_cells(other):
            return self.with_features(self.features + other.features)
        union, rows = self._union(other)
        features = backend.concatenate([self.features, other.features], axis=0)
        return self.with_features(backend.reduce(features, None, rows, len(union), "sum"), union)

    def __mul__(self, other: SparseTensor | Array) -> SparseTensor:
        """The product, on the cells that both have. A single channel multiplies all the other's."""
        if not isinstance(other, SparseTensor):
            return self.with_features(self.features * self._numbers(other))
        if self.stride != other.stride or len({self.channels, other.channels} - {1}) > 1:
            raise ValueError(f"cannot multiply {self} and {other}")
        backend = backend_of(self.features, other.features)
        if self.shares_cells(other):
            return self.with_features(self.features * other.features)
        union, rows = self._union(other)
        in_other = np.full(len(union), -1, np.int32)
        in_other[rows[len(self) :]] = np.arange(len(other))
        partners = in_other[rows[: len(self)]]
        mine = self.part(partners >= 0)
        theirs = backend.take(other.features, partners[partners >= 0])
        return mine.with_features(mine.features * theirs)

    def __neg__(self) -> SparseTensor:
        return self.with_features(-self.features)

    def __sub__(self, other: SparseTensor | Array) -> SparseTensor:
        return self.__add__(-(other if isinstance(other, SparseTensor) else self._numbers(other)))

    def __rsub__(self, other: Array) -> SparseTensor:
        return (-self).__add__(other)

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None  # so that `array * tensor` comes here too

    def _numbers(self, values: Array) -> Array:
        """A number, or an array that broadcasts against the features, of the features' kind."""
        values = as_array(values)
        if is_torch(self.features) and not is_torch(values):
            return self.features.new_tensor(values)
        backend_of(self.features, values)
        return values

    def _union(self, other: SparseTensor) -> tuple[CoordinateMap, Rows]:
        both = np.concatenate([self.coordinates, other.coordinates])
        return CoordinateMap.of_distinct(both, self.stride)

    def part(self, kept: NDArray[np.bool_]) -> SparseTensor:
        """The cells for which `kept` is true, in their order."""
        rows = np.flatnonzero(kept).astype(np.int32)
        cells = CoordinateMap(self.coordinates.take(rows, axis=0), self.stride)
        return self.with_features(backend_of(self.features).take(self.features, rows), cells)

    def __repr__(self) -> str:
        return f"SparseTensor({len(self)} cells, {self.channels} channels, stride {self.stride})"
