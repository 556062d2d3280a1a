"""What a driver is, and the checks that every call passes before it reaches one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.options import (
    ContractError,
    MetoakDepthOptions,
    Options,
    TrackKLTOptions,
)
from kinesight_drivers.frontend.software.pyramid import Pyramid

Array: TypeAlias = NDArray[Any]
NodeOptions = TypeVar("NodeOptions", bound=Options)


class Named(NamedTuple):
    """An input with a route name. The name must match its position; inputs are never reordered."""

    name: str
    array: Array


Input: TypeAlias = Array | Named


class Driver(ABC):
    """Runs the five nodes. It is a context manager, and safe to share between threads."""

    name: str

    def run(self, options: Options, inputs: Sequence[Input]) -> tuple[Array, ...]:
        """Check the ordered `inputs`, and return one array for each of `options.outputs`."""
        return self.execute(options, check_inputs(options, inputs))

    @abstractmethod
    def execute(self, options: Options, arrays: Sequence[Array]) -> tuple[Array, ...]:
        """`run`, for arrays that are already checked."""

    @abstractmethod
    def follow(
        self,
        previous: Pyramid,
        current: Pyramid,
        seeds: NDArray[np.float32],
        options: TrackKLTOptions,
        guess_px: NDArray[np.float32] | None = None,
        refine: bool = False,
    ) -> tuple[Array, Array]:
        """TrackKLT between prepared frames for any number of sub-pixel `seeds [n, 2]`.

        Returns points `[n, 2]` and status `[n, 1]`. `guess_px [n, 2]` holds finite displacements
        to start from. `refine` asks software for its last, finer step. Sizes come from the
        arguments, not from `options`.
        """

    def close(self) -> None:  # noqa: B027 - software holds nothing
        """Release the device. A later call takes it again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_inputs(options: Options, inputs: Sequence[Input]) -> list[Array]:
    """The arrays of `inputs`, if each has its slot's name (or none), dtype and shape."""
    ports = options.inputs
    if not isinstance(inputs, list | tuple) or len(inputs) != len(ports):
        given = len(inputs) if isinstance(inputs, list | tuple) else type(inputs).__name__
        names = ", ".join(port.name for port in ports)
        raise options.refuse(f"takes {len(ports)} ordered inputs ({names}), not {given}")
    arrays: list[Array] = []
    for port, array in zip(ports, inputs, strict=True):
        if isinstance(array, Named):
            if array.name not in ("", port.name):
                raise options.refuse(
                    f"input {len(arrays)} is {port.name!r}, not {array.name!r}: "
                    "names do not reorder inputs"
                )
            array = array.array
        if not (
            isinstance(array, np.ndarray)
            and array.dtype == port.dtype
            and array.shape == port.shape
        ):
            raise options.refuse(
                f"{port.name} must be {np.dtype(port.dtype)} {list(port.shape)}, "
                f"not {describe(array)}"
            )
        if not _in_storage(array):
            raise options.refuse(f"{port.name} is a view that reaches outside its storage")
        arrays.append(array)
    if isinstance(options, MetoakDepthOptions):
        _check_calibration(options, arrays[4].tolist(), arrays[5].tolist())
    return arrays


def describe(value: object) -> str:
    """What a refused input was, for an error message."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {list(value.shape)}"
    return f"a {type(value).__name__}"


def _in_storage(view: Array) -> bool:
    """Whether an array lies within its base's memory. A view from `as_strided` may not."""
    owner, is_strided = view, False
    while (base := getattr(owner, "base", None)) is not None:
        owner, is_strided = base, is_strided or not isinstance(base, np.ndarray)
    if not (is_strided and isinstance(owner, np.ndarray)):
        return True
    (first, last), (low, high) = _span(view), _span(owner)
    return low <= first and last <= high


def _span(array: Array) -> tuple[int, int]:
    reach = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    start = array.__array_interface__["data"][0]
    backwards = sum(each for each in reach if each < 0)
    return start + backwards, start + sum(reach) - backwards + array.itemsize


def _check_calibration(options: Options, bf_mm: list[float], projection: list[float]) -> None:
    if not 0 < bf_mm[0] < np.inf:
        raise options.refuse(f"bf_mm_src must be positive and finite, not {bf_mm[0]}")
    if not (projection[0] > 0 and np.isfinite(projection).all()):
        raise options.refuse(
            f"proj_src must be a positive focal length, cx and cy, all finite, not {projection}"
        )


def options_for(
    kind: type[NodeOptions], inputs: Sequence[Input], given: Mapping[str, Any]
) -> NodeOptions:
    """Options with sizes read from the inputs. Sizes in `given` are kept, and checked later."""
    axes = ["height", "width"] if kind is MetoakDepthOptions else ["batch_size", "height", "width"]
    sizes = dict(zip(axes, _shape(kind, inputs, 0, axes), strict=True))
    if kind is TrackKLTOptions:
        axes = ["batch_size", "num_points", "2"]
        sizes["num_points"] = _shape(kind, inputs, 2, axes)[1]
    sizes.update(given)
    return make_options(kind, **sizes)


def make_options(kind: type[NodeOptions], /, **values: Any) -> NodeOptions:
    """`kind(**values)`, cached because a stream asks for the same options on every frame."""
    try:
        options: NodeOptions = _remembered(cast(Hashable, kind), **values)
    except TypeError:
        known = [each.name for each in fields(kind)]
        if unknown := values.keys() - known:
            raise ContractError(
                f"{kind.node}: unknown option {min(unknown)!r}: use one of {', '.join(known)}"
            ) from None
        options = kind(**values)  # A value is unhashable. The constructor's error names it.
    return options


@lru_cache(maxsize=128, typed=True)
def _remembered(kind: Any, /, **values: Any) -> Any:
    return kind(**values)


def _shape(
    kind: type[Options], inputs: Sequence[Input], slot: int, axes: list[str]
) -> tuple[int, ...]:
    given = inputs[slot] if slot < len(inputs) else None
    array = given.array if isinstance(given, Named) else given
    if not isinstance(array, np.ndarray) or array.ndim != len(axes):
        found = "and is missing" if array is None else f"not {describe(array)}"
        raise ContractError(
            f"{kind.node}: input {slot} must be an array [{', '.join(axes)}], {found}"
        )
    return array.shape
