"""The inner loops for Prophesee's three encodings. A word's top four bits give its kind.

Each `decode_*` fills `out` (see `as_words`) and `triggers` (rows of edge, time and input), updates
`state`, and returns how many of each it wrote.
"""

from typing import Any

import numpy as np
from numba import boolean
from numba.extending import intrinsic
from numpy.typing import NDArray

from kinesight_drivers.events.layout import Words
from kinesight_drivers.jit import kernel

HIGH, LOW, ROW, VECTOR_X, VECTOR_P = range(5)
STATE_SIZE = 5
"""`HIGH` is the unwrapped time of the last TIME_HIGH word; the rest belongs to EVT3."""

TIME_HIGH, TRIGGER = 0x8, 0xA
ADDR_Y, ADDR_X, VECT_BASE_X, VECT_12, VECT_8, TIME_LOW = 0x0, 0x2, 0x3, 0x4, 0x5, 0x6


@intrinsic  # type: ignore[untyped-decorator]
def _bit_count(_context: Any, value: Any) -> Any:
    return value(value), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(boolean, False))

    return value(value), generate


@kernel(inline="always")
def _unwrap(previous_us: int, clock_us: int, period_us: int) -> int:
    """A step back of half the clock's period or more is a wrap; a smaller one is taken as it is."""
    time_us = (previous_us & -period_us) + clock_us
    return time_us + period_us if previous_us - time_us >= period_us >> 1 else time_us


@kernel(inline="always")
def _evt2_address(word: int) -> int:
    return (word >> 11 & 0x7FF) | (word & 0x7FF) << 16 | (word & 1 << 28) << 4


@kernel(inline="always")
def _note_trigger(triggers: Words, index: int, word: int, input_bits: int, t_us: int) -> None:
    triggers[index, 0] = word & 1
    triggers[index, 1] = t_us
    triggers[index, 2] = word >> 8 & input_bits


@kernel
def decode_evt2(
    words: NDArray[np.uint32], state: Words, out: Words, triggers: Words
) -> tuple[int, int]:
    """Event words: kind (the polarity) 4, time 6, x 11, y 11."""
    high = state[HIGH]
    count = np.uint64(0)  # unsigned, so that indexing needs no test for a negative index
    trigger_count = 0
    for i in range(len(words)):
        word: Any = np.int64(words[i])
        if word < 2 << 28:
            out[count, 0] = _evt2_address(word)
            out[count, 1] = high | word >> 22 & 63
            count += np.uint64(1)
        elif word >> 28 == TIME_HIGH:
            high = _unwrap(high, (word & 0xFFFFFFF) << 6, 1 << 34)
        elif word >> 28 == TRIGGER:
            _note_trigger(triggers, trigger_count, word, 31, high | word >> 22 & 63)
            trigger_count += 1
    state[HIGH] = high
    return int(count), trigger_count


@kernel
def count_evt21(words: NDArray[np.uint64]) -> int:
    count = 0
    for i in range(len(words)):
        word = np.int64(words[i])
        count += _bit_count(word & 0xFFFFFFFF) if word >> 61 == 0 else 0
    return count


@kernel
def decode_evt21(
    words: NDArray[np.uint64], state: Words, out: Words, triggers: Words
) -> tuple[int, int]:
    """An EVT2 word, above a mask of the 32 pixels from its x on."""
    high = state[HIGH]
    count = np.uint64(0)
    trigger_count = 0
    for i in range(len(words)):
        word: Any = np.int64(words[i] >> np.uint64(32))
        if word < 2 << 28:
            address = _evt2_address(word)
            t_us = high | word >> 22 & 63
            mask = np.int64(words[i]) & 0xFFFFFFFF
            while mask:
                out[count, 0] = address + _lowest_bit(mask)
                out[count, 1] = t_us
                count += np.uint64(1)
                mask &= mask - 1
        elif word >> 28 == TIME_HIGH:
            high = _unwrap(high, (word & 0xFFFFFFF) << 6, 1 << 34)
        elif word >> 28 == TRIGGER:
            _note_trigger(triggers, trigger_count, word, 31, high | word >> 22 & 63)
            trigger_count += 1
    state[HIGH] = high
    return int(count), trigger_count


@kernel
def count_evt3(words: NDArray[np.uint16]) -> int:
    count = 0
    for i in range(len(words)):
        word = words[i]
        kind = word >> 12
        mask = (kind == ADDR_X) | word & ((kind == VECT_12) * 0xFFF | (kind == VECT_8) * 0xFF)
        count += _bit_count(np.uint16(mask))
    return count


@kernel
def decode_evt3(
    words: NDArray[np.uint16], state: Words, out: Words, triggers: Words
) -> tuple[int, int]:
    """Words set the row or the time, or send pixels in that row. `out` needs one spare place.

    Row and single-pixel words alternate at random, so they share one path without a branch: every
    such word is written, and only a pixel word moves on to the next place.
    """
    high, low, row = state[HIGH], state[LOW], state[ROW]
    vector_x, vector_p = state[VECTOR_X], state[VECTOR_P]
    count = np.uint64(0)
    trigger_count = 0
    for i in range(len(words)):
        word: Any = np.int64(words[i])
        kind = word >> 12
        if word & 0xD000 == 0:
            value = word & 0x7FF
            is_pixel = word >> 13
            row ^= (row ^ value << 16) & (is_pixel - 1)
            out[count, 0] = row | value | (word & 0x800) << 21
            out[count, 1] = high | low
            count += np.uint64(is_pixel)
        elif kind == VECT_BASE_X:
            vector_x, vector_p = word & 0x7FF, (word & 0x800) << 21
        elif kind >> 1 == VECT_12 >> 1:
            length = 12 - 4 * (kind & 1)
            mask = word & (1 << length) - 1
            while mask:
                out[count, 0] = row | vector_p | (vector_x + _lowest_bit(mask)) & 0xFFFF
                out[count, 1] = high | low
                count += np.uint64(1)
                mask &= mask - 1
            vector_x += length
        elif kind == TIME_LOW:
            low = word & 0xFFF
        elif kind == TIME_HIGH:
            new_high = _unwrap(high, (word & 0xFFF) << 12, 1 << 24)
            low = low if new_high == high else 0
            high = new_high
        elif kind == TRIGGER:
            _note_trigger(triggers, trigger_count, word, 15, high | low)
            trigger_count += 1
    state[HIGH], state[LOW], state[ROW] = high, low, row
    state[VECTOR_X], state[VECTOR_P] = vector_x, vector_p
    return int(count), trigger_count
