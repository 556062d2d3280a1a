"""jAER's AEDAT 2.0 files: a big-endian 32-bit address and time for each event.

The address depends on the camera. Pixels are turned so that the picture is as jAER shows it, with
the origin at the top left.
"""

import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.aedat_header import camera_size, read_header
from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints, cut_inside_event
from kinesight_drivers.events.layout import NO_TRIGGERS, TRIGGER_DTYPE, Events, Words, from_words
from kinesight_drivers.events.sequential import SequentialFile
from kinesight_drivers.jit import kernel

_RECORD_BYTES = 8
_DAVIS_SIZES = ((240, 180), (346, 260), (640, 480))
_FALLING_EDGE = 2
_HALF_CLOCK_US = 1 << 31
_WRAP_MARGIN_US = 1 << 26


class _Address(NamedTuple):
    """Where the parts of an event lie in an address."""

    x_shift: int
    x_mask: int
    y_shift: int
    y_mask: int
    p_shift: int
    off_bit: int
    trigger: int
    other: int
    """Marks the samples of a frame or of the IMU."""


_DVS128 = _Address(1, 0x7F, 8, 0x7F, 0, off_bit=1, trigger=1 << 15, other=0)
_DAVIS = _Address(12, 0x3FF, 22, 0x1FF, 11, off_bit=0, trigger=1 << 10, other=1 << 31)


@kernel
def _decode(
    records: NDArray[np.uint32], layout: tuple[int, ...], right: int, bottom: int, out: Words
) -> tuple[int, int, int]:
    """Return the number of events, whether one is outside the sensor, and the longest step back.

    Pixels are unpacked first, in a loop that vectorises; other records are then taken out.
    """
    x_shift, x_mask, y_shift, y_mask, p_shift, off_bit, trigger, other = layout
    flat, count = out.reshape(-1), len(records) // 2
    others: Any = 0
    for i in range(count):
        address = np.int64(records[2 * i])
        x = right - (address >> (x_shift & 31) & x_mask)
        y = bottom - (address >> (y_shift & 31) & y_mask)
        p = (address >> (p_shift & 31) & 1) ^ off_bit
        is_other = np.int64(address & (trigger | other) != 0)
        flat[2 * i] = x & 0xFFFF | (y & 0xFFFF) << 16 | p << 32 | is_other << 48
        flat[2 * i + 1] = records[2 * i + 1]
        others += is_other
    if others:
        place = np.uint64(0)
        for i in range(count):
            word = flat[2 * i]
            flat[place], flat[place + np.uint64(1)] = word, flat[2 * i + 1]
            place += np.uint64(0 if word >> 48 else 2)
        count -= others
    outside = step_back = 0
    for i in range(count):
        outside |= flat[2 * i] & 0x80008000
    for i in range(count - 1):
        step_back = max(step_back, flat[2 * i + 1] - flat[2 * i + 3])
    return count, outside, step_back


class Aedat2File(SequentialFile[tuple[int, int | None]]):
    """A place is an offset, and the time of the event before it."""

    format = "aedat2"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        header = read_header(path)
        if not header.text.startswith("#!AER-DAT2."):
            raise ValueError("has no header that names AEDAT 2.0, 3.1 or 4.0")
        self._start = header.length
        self._end = path.stat().st_size
        self.damage = cut_inside_event((self._end - self._start) % _RECORD_BYTES)
        named = re.search(r"AEChip:\s*(?:\S*\.)?(\w+)", header.text)
        self._address, self.size = self._named(named[1]) if named else self._unnamed()
        self._begin_at((self._start, None))

    def _named(self, camera: str) -> tuple[_Address, tuple[int, int]]:
        size = camera_size(camera)
        if size and re.fullmatch("(?i)dvs128|tmpdiff128", camera):
            return _DVS128, size
        if size and re.search("(?i)davis|sbret", camera) and "stereo" not in camera.lower():
            return _DAVIS, size
        raise ValueError(
            f"is an AEDAT 2.0 file from the camera {camera}; those of the DVS128 and the DAVIS "
            "cameras can be read"
        )

    def _unnamed(self) -> tuple[_Address, tuple[int, int]]:
        """Converters and simulators often name no camera, so go by the addresses."""
        opening = next(self._records(self._start), np.empty(0, np.uint32))
        if not (opening[::2] >> 16).any():
            self.assumed["camera"] = "DVS128"
            return _DVS128, (128, 128)
        self.assumed["camera"] = "DAVIS"
        if self.hints.size:
            return _DAVIS, self.hints.size
        width = height = 0
        for records in self._records(self._start):
            pixels = records[::2][records[::2] & (_DAVIS.trigger | _DAVIS.other) == 0]
            width = max(width, int((pixels >> _DAVIS.x_shift & _DAVIS.x_mask).max(initial=0)))
            height = max(height, int((pixels >> _DAVIS.y_shift).max(initial=0)))
        for size in _DAVIS_SIZES:
            if width < size[0] and height < size[1]:
                return _DAVIS, size
        raise ValueError(
            "is an AEDAT 2.0 file that names no camera, and fits no DAVIS: if it has their "
            "addresses, give its --sensor-size"
        )

    def _records(self, offset: int) -> Iterator[NDArray[np.uint32]]:
        """Addresses and times in turn. Each array is overwritten by the next."""
        stored, native = np.empty(2 * BLOCK_EVENTS, ">u4"), np.empty(2 * BLOCK_EVENTS, np.uint32)
        with self.path.open("rb") as file:
            file.seek(offset)
            while count := 2 * (file.readinto(stored.view(np.uint8).data) // _RECORD_BYTES):
                native[:count] = stored[:count]
                yield native[:count]

    def _decode(
        self, place: tuple[int, int | None]
    ) -> Generator[tuple[Block, tuple[int, int | None]], None, None]:
        assert self.size
        (offset, previous_us), (width, height) = place, self.size
        for records in self._records(offset):
            out = self.room(len(records) // 2)
            layout = tuple(self._address)
            count, outside, step_back = _decode(records, layout, width - 1, height - 1, out)
            if outside:
                raise ValueError(f"is damaged, or not from a {width}x{height} camera as it says")
            triggers = NO_TRIGGERS
            if count < len(out):
                triggers = self._triggers(records, previous_us)
            if count:
                _unwrap(out[:count, 1], previous_us, may_wrap=step_back > _WRAP_MARGIN_US)
                previous_us = int(out[count - 1, 1])
            offset += records.nbytes
            block = Block(from_words(out[:count]), offset / max(self._end, offset), triggers)
            yield block, (offset, previous_us)

    def _triggers(self, records: NDArray[np.uint32], previous_us: int | None) -> Events:
        address = self._address
        found = np.flatnonzero(records[::2] & (address.trigger | address.other) == address.trigger)
        if not len(found):
            return NO_TRIGGERS
        triggers = np.zeros(len(found), TRIGGER_DTYPE)
        triggers["t"] = records[2 * found + 1]
        triggers["p"] = address is _DVS128 or records[2 * found] & 7 != _FALLING_EDGE
        _unwrap(triggers["t"], previous_us, may_wrap=True)
        return triggers


def _unwrap(times: NDArray[Any], previous_us: int | None, *, may_wrap: bool) -> None:
    """Undo the clock's wraps in place. Some programs store 32 bits of it, and others 31.

    Any other step back, such as a reset of the clock, is left as it is.
    """
    if previous_us is not None and (laps := _laps(previous_us - int(times[0]))):
        times += laps * _HALF_CLOCK_US
    if may_wrap:
        times[1:] += np.cumsum(_laps(-np.diff(times))) * _HALF_CLOCK_US


def _laps(step_back_us: Any) -> Any:
    return (step_back_us > 0) * ((step_back_us + _WRAP_MARGIN_US) // _HALF_CLOCK_US)
