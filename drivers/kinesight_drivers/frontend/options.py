"""Each node's options and ports, under the names that `pyneat` gives them."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

DISPARITY_SCALE = 32
MAX_BATCH = 64
MAX_FEATURES = 1_000_000
MAX_POINTS = 4096 * 4096
_INT32_MAX = 2**31 - 1


class ContractError(ValueError):
    """An option or an input that the contract forbids."""


class Port(NamedTuple):
    name: str
    dtype: type[np.generic]
    shape: tuple[int, ...]


class _Unset(int):
    """A size that has no default. It reads as 0 until it is set."""


_UNSET: int = _Unset()


def _within(low: float, high: float = _INT32_MAX, **default: Any) -> Any:
    return field(metadata={"range": (low, high)}, **default)


@dataclass(kw_only=True, unsafe_hash=True)
class Options:
    """The options that all nodes share. Give them as keywords, or assign them one by one.

    Each value is checked as it is set. How they go together is checked once all sizes are known.
    """

    node: ClassVar[str]
    """The name of the node's factory in `pyneat.nodes`."""
    sides_px: ClassVar[tuple[tuple[int, int], tuple[int, int]]]
    """The least and greatest width, and height."""

    width: int = _UNSET
    height: int = _UNSET
    debug: int = _within(0, 2, default=0)
    num_buffers: int = _within(0, default=0)
    element_name: str = ""

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        self._check_together()
        return self._inputs()

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        self._check_together()
        return self._outputs()

    def _inputs(self) -> tuple[Port, ...]:
        raise NotImplementedError

    def _outputs(self) -> tuple[Port, ...]:
        raise NotImplementedError

    @classmethod
    def fits(cls, width: int, height: int) -> bool:
        (least_width, most_width), (least_height, most_height) = cls.sides_px
        return least_width <= width <= most_width and least_height <= height <= most_height

    def refuse(self, problem: str) -> ContractError:
        return ContractError(f"{self.node}: {problem}")

    def __post_init__(self) -> None:
        if not self._unset():
            self._check_together()

    def __setattr__(self, name: str, value: Any) -> None:
        known = self.__dataclass_fields__
        if name not in known or name in ("node", "sides_px"):
            names = ", ".join(each.name for each in fields(self))
            raise self.refuse(f"unknown option {name!r}: use one of {names}")
        if not isinstance(value, _Unset):
            value = self._plain(name, known[name].type, value)
            sides = dict(zip(("width", "height"), self.sides_px, strict=True))
            low, high = limits = sides.get(name) or known[name].metadata.get("range", (None, None))
            if None not in limits and not low <= value <= high:
                raise self.refuse(f"{name} must be from {low} to {high}, not {value}")
        for ports in ("inputs", "outputs"):
            vars(self).pop(ports, None)
        vars(self)[name] = value

    def _unset(self) -> list[str]:
        return [each.name for each in fields(self) if isinstance(getattr(self, each.name), _Unset)]

    def _check_together(self) -> None:
        if unset := self._unset():
            raise self.refuse(f"set {' and '.join(unset)} first")
        names = []
        for each in fields(self):
            if each.type is str and each.name != "element_name":
                if not (value := getattr(self, each.name)) or value in names:
                    raise self.refuse(f"{each.name} must be nonempty and unique, not {value!r}")
                names.append(value)

    def _plain(self, name: str, kind: Any, value: Any) -> Any:
        """Check a value's type, and turn a NumPy scalar into the Python value that it equals."""
        if isinstance(value, bool | np.bool_):
            fits = kind is bool or name == "detect_new_features"
        else:
            fits = isinstance(value, {int: Integral, float: Real}.get(kind, kind))
        if not fits:
            raise self.refuse(f"{name} must be of type {kind.__name__}, not {value!r}")
        return kind(value)


@dataclass(kw_only=True, unsafe_hash=True)
class BatchOptions(Options):
    batch_size: int = _within(1, MAX_BATCH, default=1)

    def _image(self, name: str) -> Port:
        return Port(name, np.uint8, (self.batch_size, self.height, self.width))


@dataclass(kw_only=True, unsafe_hash=True)
class GridOptions(BatchOptions):
    max_features: int = _within(1, MAX_FEATURES, default=500)
    grid_x: int = _within(1, default=8)
    grid_y: int = _within(1, default=6)
    min_px_dist: int = _within(0, default=10)

    def _check_together(self) -> None:
        super()._check_together()
        if self.batch_size * self.max_features > 4 * MAX_FEATURES:
            raise self.refuse(f"batch_size times max_features must be at most {4 * MAX_FEATURES}")

    def _features(self, name: str) -> Port:
        return Port(name, np.int32, (self.batch_size, 1 + 3 * self.max_features))


@dataclass(kw_only=True, unsafe_hash=True)
class FeatureHistogramOptions(BatchOptions):
    node = "feature_histogram"
    sides_px = (1, 4096), (1, 4096)

    input_name: str = "input_image"
    output_name: str = "output_hist"

    def _inputs(self) -> tuple[Port, ...]:
        return (self._image(self.input_name),)

    def _outputs(self) -> tuple[Port, ...]:
        return (Port(self.output_name, np.int32, (self.batch_size, 256)),)


@dataclass(kw_only=True, unsafe_hash=True)
class GriderFastOptions(GridOptions):
    node = "grider_fast"
    sides_px = (7, 4096), (7, 4096)

    threshold: int = _within(0, 255, default=30)
    input_name: str = "input_image"
    output_name: str = "output_features"

    def _inputs(self) -> tuple[Port, ...]:
        return (self._image(self.input_name),)

    def _outputs(self) -> tuple[Port, ...]:
        return (self._features(self.output_name),)


@dataclass(kw_only=True, unsafe_hash=True)
class TrackDescriptorOptions(GridOptions):
    node = "track_descriptor"
    sides_px = (31, 2048), (31, 2048)

    threshold: int = _within(0, 255, default=30)
    descriptor_words: int = _within(8, 8, default=8)
    input_name: str = "input_image"
    features_output_name: str = "output_features"
    descriptors_output_name: str = "output_descriptors"

    def _inputs(self) -> tuple[Port, ...]:
        return (self._image(self.input_name),)

    def _outputs(self) -> tuple[Port, ...]:
        shape = (self.batch_size, self.max_features, self.descriptor_words)
        descriptors = Port(self.descriptors_output_name, np.int32, shape)
        return self._features(self.features_output_name), descriptors


@dataclass(kw_only=True, unsafe_hash=True)
class TrackKLTOptions(GridOptions):
    node = "track_klt"
    sides_px = (7, 4096), (7, 4096)

    num_points: int = _within(1, MAX_POINTS, default=_UNSET)
    win_half: int = _within(1, 15, default=10)
    max_iters: int = _within(1, 10_000, default=30)
    max_level: int = _within(0, 4, default=3)
    detect_new_features: int = 0
    fast_threshold: int = _within(0, 255, default=30)
    publish_error: bool = False
    error_threshold: float = -1.0
    min_eig_threshold: float = 0.0
    require_convergence: bool = False
    prev_image_name: str = "prev_image"
    cur_image_name: str = "cur_image"
    input_points_name: str = "input_points"
    output_points_name: str = "output_points"
    output_status_name: str = "output_status"
    output_features_name: str = "output_features"
    output_error_name: str = "output_error"

    def _check_together(self) -> None:
        super()._check_together()
        if not (self.error_threshold == -1 or 0 <= self.error_threshold <= 255):
            raise self.refuse(
                f"error_threshold must be -1 (off) or from 0 to 255, not {self.error_threshold}"
            )
        if not 0 <= self.min_eig_threshold < math.inf:
            raise self.refuse(
                "min_eig_threshold must be 0 (off) or finite and positive, "
                f"not {self.min_eig_threshold}"
            )

    def _inputs(self) -> tuple[Port, ...]:
        seeds = Port(self.input_points_name, np.int32, (self.batch_size, self.num_points, 2))
        return self._image(self.prev_image_name), self._image(self.cur_image_name), seeds

    def _outputs(self) -> tuple[Port, ...]:
        each = (self.batch_size, self.num_points)
        ports = [
            Port(self.output_points_name, np.float32, (*each, 2)),
            Port(self.output_status_name, np.int32, (*each, 1)),
        ]
        if self.detect_new_features:
            ports.append(self._features(self.output_features_name))
        if self.publish_error:
            ports.append(Port(self.output_error_name, np.float32, (*each, 1)))
        return tuple(ports)


@dataclass(kw_only=True, unsafe_hash=True)
class MetoakDepthOptions(Options):
    node = "metoak_depth"
    sides_px = (8, 2048), (8, 1536)

    def _check_together(self) -> None:
        super()._check_together()
        if self.width % 2 or self.height % 2:
            raise self.refuse(f"width and height must be even, not {self.width}x{self.height}")

    def _inputs(self) -> tuple[Port, ...]:
        full, half = (self.height, self.width), (self.height // 2, self.width // 2)
        return (
            Port("y_src", np.uint8, full),
            Port("u_src", np.uint8, half),
            Port("v_src", np.uint8, half),
            Port("disp_src", np.uint16, full),
            Port("bf_mm_src", np.float32, (1,)),
            Port("proj_src", np.float32, (3,)),
        )

    def _outputs(self) -> tuple[Port, ...]:
        full = (self.height, self.width)
        return (
            Port("rgb_dst", np.uint8, (*full, 3)),
            Port("depth_dst", np.uint16, full),
            Port("points_dst", np.float32, (*full, 3)),
        )
