"""Prophesee DAT files: a 32-bit time, then polarity 4, y 14 and x 14 bits, for each event."""

import bisect
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints, IndexedFile, cut_inside_event
from kinesight_drivers.events.layout import Events, Words, from_words
from kinesight_drivers.events.prophesee_header import read_header
from kinesight_drivers.jit import kernel

CLOCK_PERIOD_US = 1 << 32
MAX_STEP_BACK_US = 1 << 26
"""A step back of more than this (67 s) is taken as the 32-bit clock wrapping.

That still detects a wrap across a gap of 70 minutes.
"""
CD_TYPE = 12
EVENT_BYTES = 8

_FIRST_PROBES = 64
_MAX_PROBES = 1 << 15


@kernel
def _decode(records: NDArray[np.int64], base_us: int, out: Words) -> int:
    """Decode as if the clock did not wrap, and return its longest step back."""
    flat = out.reshape(-1)
    for i in range(len(records)):
        record = records[i]
        flat[2 * i] = (
            (record >> 32 & 0x3FFF) | (record >> 30 & 0x3FFF0000) | (record >> 28 & 1 << 32)
        )
        flat[2 * i + 1] = base_us + (record & 0xFFFFFFFF)
    step_back = 0
    for i in range(len(records) - 1):
        step_back = max(step_back, (records[i] & 0xFFFFFFFF) - (records[i + 1] & 0xFFFFFFFF))
    return step_back


def _unwrap(previous_us: int, clock_us: int) -> int:
    time_us = previous_us - previous_us % CLOCK_PERIOD_US + clock_us
    return time_us + CLOCK_PERIOD_US * (previous_us - time_us > MAX_STEP_BACK_US)


class DatFile(IndexedFile):
    format = "dat"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        header = read_header(path)
        with path.open("rb") as file:
            file.seek(header.length)
            kind = file.read(2)
        if not header.fields or len(kind) < 2:
            raise ValueError("has no whole Prophesee DAT header")
        if header.fields.get("version") in ("0", "1"):
            raise ValueError("is a DAT file older than version 2, which cannot be read")
        if kind[0] not in (0, CD_TYPE) or kind[1] != EVENT_BYTES:
            raise ValueError(f"holds type {kind[0]} records of {kind[1]} bytes, not pixel events")
        self.size = header.size
        self._start = header.length + 2
        self.count, spare = divmod(path.stat().st_size - self._start, EVENT_BYTES)
        self.damage = cut_inside_event(spare)

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        index = self._index_at(from_us)
        previous_us = self._time_at(index - 1) if index else 0
        buffer = np.empty(BLOCK_EVENTS, np.int64)
        with self.path.open("rb") as file:
            file.seek(self._start + index * EVENT_BYTES)
            while count := file.readinto(buffer[: self.count - index].data) // EVENT_BYTES:
                events = _events(buffer[:count], previous_us, self.room(count))
                previous_us = int(events["t"][-1])
                index += count
                yield Block(events, index / self.count)

    def _clock(self) -> AbstractContextManager[Callable[[int], int]]:
        return nullcontext(self._time_at)

    def _time_at(self, index: int) -> int:
        indices, times_us = self._anchors
        return _unwrap(times_us[bisect.bisect_right(indices, index) - 1], self._stored_time(index))

    def _stored_time(self, index: int) -> int:
        with self.path.open("rb", buffering=0) as file:
            file.seek(self._start + index * EVENT_BYTES)
            return int.from_bytes(file.read(4), "little")

    @cached_property
    def _anchors(self) -> tuple[list[int], list[int]]:
        """Indices and unwrapped times of sample events, close enough that no wrap is missed."""
        indices, times_us = [0], [self._stored_time(0)]
        ahead = list(range(self.count - 1, 0, -max(self.count // _FIRST_PROBES, 1)))
        while ahead:
            time_us = _unwrap(times_us[-1], self._stored_time(ahead[-1]))
            is_close = 0 <= time_us - times_us[-1] <= MAX_STEP_BACK_US
            if is_close or ahead[-1] == indices[-1] + 1 or len(indices) > _MAX_PROBES:
                indices.append(ahead.pop())
                times_us.append(time_us)
            else:
                ahead.append((indices[-1] + ahead[-1]) // 2)
        return indices, times_us


def _events(records: NDArray[np.int64], previous_us: int, out: Words) -> Events:
    first_clock_us = int(records[0]) % CLOCK_PERIOD_US
    base_us = _unwrap(previous_us, first_clock_us) - first_clock_us
    if _decode(records, base_us, out) > MAX_STEP_BACK_US:
        out[1:, 1] += CLOCK_PERIOD_US * np.cumsum(np.diff(out[:, 1]) < -MAX_STEP_BACK_US)
    return from_words(out)
