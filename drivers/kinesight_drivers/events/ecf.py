"""Prophesee's ECF codec, with which Metavision compresses each chunk of an HDF5 file.

A chunk is little-endian. It opens with 32 bits: the number of events, shifted left by two, and the
flags below. The first time follows in 64 bits, then the steps in time, then the pixels.

Most values are stored as runs. Expanding runs one by one branches unpredictably, so each run only
notes its change at its first event, and one last pass adds the changes up.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.layout import (
    EVENT_DTYPE,
    Allocator,
    Events,
    Words,
    as_words,
    from_words,
    new_words,
)
from kinesight_drivers.events.little_endian import Bytes, u16
from kinesight_drivers.jit import kernel

FILTER = 0x8ECF

_MAX_EVENTS = 65_535
_HEAD_BYTES = 12
_PIXELS_PACKED, _COLUMNS_PACKED = 2, 1
_SPARE = 8
_DAMAGED = -1

_STEPS = np.zeros((32, _SPARE), np.uint16)
"""For each mask of the five columns after a first one: how far each event is from that one."""
for _mask in range(32):
    _set = [step for step in range(1, 6) if _mask & 32 >> step]
    _STEPS[_mask, 1 : 1 + len(_set)] = _set
_COUNTS = 1 + np.count_nonzero(_STEPS, axis=1)


@kernel
def _note_times(data: Bytes, at: int, count: int, flat: Words) -> int:
    """A byte is a step of under 15 us and a run's length, or 15 and one digit of a longer step.

    A length of 15 means that the real one follows in 16 bits.
    """
    i = digits = 0
    while i < count:
        if at >= len(data):
            return _DAMAGED
        step, length = np.int64(data[np.uint64(at)]) >> 4, np.int64(data[np.uint64(at)]) & 15
        at += 1
        if step == 15:
            flat[np.uint64(2 * i + 1)] += length << (4 * digits & 63)
            digits += 1
            continue
        if length == 15:
            if at + 2 > len(data):
                return _DAMAGED
            length = np.int64(u16(data, at))
            at += 2
        flat[np.uint64(2 * i + 1)] += step
        i, digits = i + int(length), 0
    return at if i == count else _DAMAGED


@kernel(inline="always")
def _note_runs(
    data: Bytes, at: int, count: int, flat: Words, size: int, length_bits: int, shift: int
) -> int:
    """`size` bytes are a value and, below it, a run's length.

    The greatest length means that the real one follows in 16 bits.
    """
    i = previous = 0
    longest = (1 << length_bits) - 1
    while i < count:
        if at + size > len(data):
            return _DAMAGED
        word = u16(data, at) if size == 2 else int(np.int64(data[np.uint64(at)]))
        value, length = word >> length_bits, word & longest
        at += size
        if length == longest:
            if at + 2 > len(data):
                return _DAMAGED
            length = u16(data, at)
            at += 2
        flat[np.uint64(2 * i)] += (value - previous) << shift
        i, previous = i + length, value
    return at if i == count else _DAMAGED


@kernel
def _note_rows(data: Bytes, at: int, count: int, flat: Words) -> int:
    return _note_runs(data, at, count, flat, 2, 5, 16)


@kernel
def _note_polarities(data: Bytes, at: int, count: int, flat: Words) -> int:
    return _note_runs(data, at, count, flat, 1, 7, 32)


@kernel
def _masked_columns(data: Bytes, at: int, count: int, xs: NDArray[np.uint16]) -> int:
    """16 bits are x and a mask of the five columns after it."""
    i = 0
    while i < count:
        if at + 2 > len(data):
            return _DAMAGED
        word = u16(data, at)
        at += 2
        for step in range(_SPARE):
            xs[np.uint64(i + step)] = (word >> 5) + _STEPS[word & 31, step]
        i += _COUNTS[word & 31]
    return at


@kernel
def _unpack(words: Any, bits: int, values: NDArray[np.uint32]) -> None:
    """Four values of `bits` bits lie in three words. A split value has its low part first."""
    third = (bits // 3) & 15
    for group in range(len(words) // 3):
        a, b, c = words[3 * group], words[3 * group + 1], words[3 * group + 2]
        values[4 * group] = a >> third
        values[4 * group + 1] = a & (1 << third) - 1 | b >> 2 * third << third
        values[4 * group + 2] = b & (1 << 2 * third) - 1 | c >> 3 * third << 2 * third
        values[4 * group + 3] = c & (1 << 3 * third) - 1


@kernel
def _add_up(flat: Words, values: Any, packed: int, t_us: int) -> None:
    """`values` are x; or with `packed` 1, y in 11 bits, a free bit, x in 11 bits and polarity."""
    address, packed = 0, packed & 1
    for i in range(len(flat) // 2):
        value = np.int64(values[i])
        address += flat[2 * i]
        t_us += flat[2 * i + 1]
        own = value >> packed & 0x7FF | (value & 0x7FF000) << 4 | (value & packed) << 32
        flat[2 * i], flat[2 * i + 1] = address | own, t_us


def decode_chunk(chunk: bytes, room: Allocator = new_words) -> Events:
    """The events of one chunk, in memory from `room`."""
    head = int.from_bytes(chunk[:4], "little")
    count = head >> 2
    if len(chunk) < _HEAD_BYTES or count > _MAX_EVENTS:
        raise _damaged()
    data, out = np.frombuffer(chunk, np.uint8), room(count)
    flat = out.reshape(-1)
    flat.view(np.uint8).fill(0)
    at = _checked(_note_times(data, _HEAD_BYTES, count, flat))
    values: NDArray[Any]
    if head & _PIXELS_PACKED:
        values = _unpacked(data[at:], count, np.dtype("<u4"))
    else:
        at = _checked(_note_rows(data, at, count, flat))
        if head & _COLUMNS_PACKED:
            values = _unpacked(data[at:], count, np.dtype("<u2"))
        else:
            values = np.empty(count + _SPARE, np.uint16)
            at = _checked(_masked_columns(data, at, count, values))
            _checked(_note_polarities(data, at, count, flat))
    first_us = int.from_bytes(chunk[4:_HEAD_BYTES], "little", signed=True)
    _add_up(flat, values, int(bool(head & (_PIXELS_PACKED | _COLUMNS_PACKED))), first_us)
    return from_words(out)


def read_chunks(dataset: Any, start: int, room: Allocator = new_words) -> Iterator[Events]:
    """A dataset's events from number `start` on, a chunk at a time."""
    (length,), total = dataset.chunks, len(dataset)
    for first in range(start - start % length, total, length):
        skipped_filters, chunk = dataset.id.read_direct_chunk((first,))
        if skipped_filters:
            events = from_words(as_words(np.frombuffer(chunk, EVENT_DTYPE)).copy())
        else:
            events = decode_chunk(chunk, room)
        wanted = min(length, total - first)
        if len(events) < wanted:
            raise _damaged()
        yield events[max(start - first, 0) : wanted]


def _unpacked(data: Bytes, count: int, word: np.dtype[Any]) -> NDArray[np.uint32]:
    groups = -(-count // 4)
    if len(data) < 3 * groups * word.itemsize:
        raise _damaged()
    values = np.empty(4 * groups, np.uint32)
    _unpack(data[: 3 * groups * word.itemsize].copy().view(word), 6 * word.itemsize, values)
    return values


def _checked(at: int) -> int:
    if at == _DAMAGED:
        raise _damaged()
    return at


def _damaged() -> ValueError:
    return ValueError("is damaged: a chunk of its events cannot be decoded as ECF")
