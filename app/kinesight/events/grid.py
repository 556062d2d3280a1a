"""The checks that all tensors share, and the mapping from events to a tensor's cells."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight.events import tensor_kernels
from kinesight.events.locating import TWO_WORDS
from kinesight_drivers.events.layout import EVENT_DTYPE, Events, as_events, check_fields

Tensor: TypeAlias = NDArray[Any]

MAX_WINDOW_US = 1 << 40
MAX_BINS = 1 << 22
MAX_DOWNSAMPLING = 15


class Grid(NamedTuple):
    """A tensor as the kernels see it. With two channels, the channel is the polarity."""

    bins: int
    channels: int
    height: int
    width: int
    total_us: int
    shift: int

    @classmethod
    def of(
        cls, name: str, out: Tensor, total_us: float, shift: int, channels: tuple[int, ...] = ()
    ) -> "Grid":
        if not isinstance(out, np.ndarray) or out.ndim != 4 or not out.size:
            found = list(out.shape) if isinstance(out, np.ndarray) else type(out).__name__
            raise ValueError(f"{name} fills a NumPy array of shape [n, c, h, w], not {found}")
        if channels and out.shape[1] not in channels:
            wanted = " or ".join(map(str, channels))
            raise ValueError(f"{name} fills {wanted} channel(s), but the array has {out.shape[1]}")
        if not out.flags.writeable:
            raise ValueError(f"{name} cannot fill a read-only array")
        if not (1 <= total_us <= MAX_WINDOW_US and total_us == int(total_us)):
            raise ValueError(
                f"the window must be a whole number of microseconds from 1 to 2**40, not {total_us}"
            )
        if not 0 <= operator.index(shift) <= MAX_DOWNSAMPLING:
            raise ValueError(f"downsampling_factor must be 0 to {MAX_DOWNSAMPLING}, not {shift}")
        bins, channel_count, height, width = out.shape
        if bins * channel_count > MAX_BINS:
            raise ValueError(f"a tensor has at most {MAX_BINS:,} bins and channels")
        return cls(bins, channel_count, height, width, int(total_us), int(shift))

    def attempt(self, loop: Callable[..., int], events: Events, *arguments: Any) -> int:
        """Run one of the kernels, and return how many events it has done."""
        words = events.view(TWO_WORDS) if events.dtype == EVENT_DTYPE else events
        return loop(words, tuple(self), *arguments)

    def apply(self, loop: Callable[..., int], events: Events, *arguments: Any) -> None:
        """Run one of the kernels over all of the events."""
        if (done := self.attempt(loop, events, *arguments)) < len(events):
            raise ValueError(f"an event {self._fault(events[done])}")

    def _fault(self, event: Any) -> str:
        x, y, p, t = (int(event[name]) for name in "xypt")
        if not 0 <= t < self.total_us:
            return (
                f"has t = {t}, outside the window [0, {self.total_us}): times must be relative, "
                "so subtract the window's start from absolute timestamps"
            )
        if not -1 <= p <= 1:
            return f"has polarity {p}, which is not 0, 1 or -1"
        shifted = f" after downsampling by {1 << self.shift}" if self.shift else ""
        return (
            f"at x = {x}, y = {y} is outside the array, of width {self.width} and height "
            f"{self.height}{shifted}"
        )


def require_dtype(name: str, out: Tensor, kinds: str, wanted: str) -> None:
    if out.dtype.kind not in kinds:
        raise ValueError(f"{name} needs {wanted} dtype, such as float32, not {out.dtype}")


def records(events: Events) -> Events:
    """The events as the kernels take them. Arrays of plain integers need no copy."""
    check_fields(events)
    return events if _is_plain(events.dtype) else as_events(events)


@lru_cache(maxsize=32)
def _is_plain(dtype: np.dtype[np.void]) -> bool:
    fields = (dtype.fields or {}).values()
    return dtype.isnative and all(len(field) == 2 and field[0].kind in "biu" for field in fields)


@contextmanager
def flattened(out: Tensor, *, clear: bool) -> Iterator[Tensor]:
    """`out` as a flat array of a type that the kernels take. A temporary copy is written back."""
    if out.dtype.kind not in "biuf":
        raise ValueError(f"a tensor holds integers or floats, not {out.dtype}")
    dtype = out.dtype.newbyteorder("=")
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        dtype = np.dtype(np.float32 if dtype.itemsize == 2 else np.float64)
    is_direct = dtype == out.dtype and out.flags.c_contiguous and out.flags.aligned
    if is_direct:
        flat = np.asarray(out).reshape(-1)
        if clear:
            flat.view(np.uint8).fill(0)  # as bytes, this is memset
    else:
        flat = np.zeros(out.size, dtype) if clear else out.astype(dtype, order="C").reshape(-1)
    yield flat
    if out.dtype == np.float16:
        halves = out if out.flags.c_contiguous else np.empty(out.shape, np.float16)
        tensor_kernels.to_half(flat, halves.reshape(-1).view(np.uint16))
        out[...] = halves
    elif not is_direct:
        out[...] = flat.reshape(out.shape)
