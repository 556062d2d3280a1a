"""The few operations in which NumPy and torch differ. Everything above them is written once."""

from functools import cache
from importlib import import_module
from typing import Any, Literal, Protocol, TypeAlias, cast, get_args

import numpy as np

from kinesight.sparse.keys import Rows
from kinesight.sparse.maps import KernelMap

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""
Reduction: TypeAlias = Literal["sum", "mean", "max"]


class Backend(Protocol):
    def convolve(
        self,
        features: Array,
        weight: Array,
        pairs: KernelMap,
        scale: Array | None = None,
        shift: Array | None = None,
        residual: Array | None = None,
        relu: bool = False,
    ) -> Array:
        """`relu(convolution * scale + shift + residual)`, each part optional."""

    def reduce(
        self, features: Array, sources: Rows | None, targets: Rows, count: int, how: Reduction
    ) -> Array:
        """Combine `features[sources]` (None: all) into `count` rows. Rows given nothing are 0."""

    def normalise(
        self,
        features: Array,
        scale: Array,
        shift: Array,
        mean: Array,
        variance: Array,
        momentum: float,
        epsilon: float,
    ) -> Array:
        """Batch norm by the batch's own statistics, which move `mean` and `variance` in place."""

    def take(self, features: Array, rows: Rows) -> Array: ...
    def zeros(self, shape: tuple[int, ...], like: Array) -> Array: ...
    def relu(self, features: Array) -> Array: ...
    def softmax(self, features: Array) -> Array: ...
    def concatenate(self, features: list[Array], axis: int) -> Array: ...
    def to_numpy(self, features: Array) -> Any: ...


def check_reduction(how: str) -> None:
    if how not in get_args(Reduction):
        raise ValueError(f"features are combined by 'sum', 'mean' or 'max', not {how!r}")


def is_torch(array: object) -> bool:
    return hasattr(array, "requires_grad")


def backend_of(features: Array, *others: Array | None) -> Backend:
    """The backend for these arrays, which must all be of one kind."""
    torch = is_torch(features)
    if any(each is not None and is_torch(each) != torch for each in others):
        raise ValueError("features and weights must be all NumPy arrays or all torch tensors")
    return _backend("torch" if torch else "numpy")


@cache
def _backend(name: str) -> Backend:
    return cast(Backend, import_module(f"kinesight.sparse.{name}_backend"))


def as_array(values: Array) -> Array:
    """Return torch tensors unchanged, and anything else as a float32 NumPy array."""
    if is_torch(values):
        return values
    if np.iscomplexobj(values):
        raise ValueError("features and weights must be real numbers")
    return np.asarray(values, np.float32)


def as_features(values: Array, count: int) -> Array:
    """Check `[count, channels]` numbers."""
    features = as_array(values)
    if features.ndim != 2 or len(features) != count or not features.shape[1]:
        raise ValueError(
            f"features must be [{count}, channels], a row for each coordinate, "
            f"not {list(features.shape)}"
        )
    return features
