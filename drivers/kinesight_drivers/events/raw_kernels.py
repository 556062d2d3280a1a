"""The inner loops for Prophesee's three encodings. A word's top four bits give its kind.

Each `decode_*` fills `out` (see `as_words`) and `triggers` (rows of edge, time and input), updates
`state`, and returns how many of each it wrote. `out` needs `SPARE` places more than `count_*` says.
EVT2.1 and EVT3 take two passes: the first only places raw bits, and the second, which unpacks
them, has no branch and is vectorised.
"""

from typing import Any

import numpy as np

from kinesight_drivers.events.layout import Words
from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import count_ones, lowest_bit

SPARE = 2
HIGH, LATEST, VECTOR_X, VECTOR_P = range(4)
STATE_SIZE = 4
"""`HIGH` is the unwrapped time of the last TIME_HIGH word; the rest belongs to EVT3."""

# Unsigned, so that indexing needs no test for a negative index.
_ZERO, _ONE, _TWO = np.uint64(0), np.uint64(1), np.uint64(2)

TIME_HIGH, TRIGGER = 0x8, 0xA
ADDR_Y, ADDR_X, VECT_BASE_X, VECT_12, VECT_8, TIME_LOW = 0x0, 0x2, 0x3, 0x4, 0x5, 0x6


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


@kernel(inline="always")
def _evt2_other(word: int, high: int, triggers: Words, trigger_count: int) -> tuple[int, int]:
    """Handle a word that is not a pixel event; return the new time and trigger count."""
    if word >> 28 == TIME_HIGH:
        return _unwrap(high, (word & 0xFFFFFFF) << 6, 1 << 34), trigger_count
    if word >> 28 == TRIGGER:
        _note_trigger(triggers, trigger_count, word, 31, high | word >> 22 & 63)
        return high, trigger_count + 1
    return high, trigger_count


@kernel
def decode_evt2(words: Any, state: Words, out: Words, triggers: Words) -> tuple[int, int]:
    """32-bit words. An event is kind (its polarity) 4, time 6, x 11 and y 11 bits."""
    high, flat = state[HIGH], out.reshape(-1)
    place, trigger_count = _ZERO, 0
    for i in range(len(words)):
        word: Any = np.int64(words[i])
        if word < 2 << 28:
            flat[place] = _evt2_address(word)
            flat[place + _ONE] = high | word >> 22 & 63
            place += _TWO
        else:
            high, trigger_count = _evt2_other(word, high, triggers, trigger_count)
    state[HIGH] = high
    return int(place >> _ONE), trigger_count


@kernel(inline="always")
def _in_order(word: Any, swap_bits: int) -> Any:
    """An EVT2.1 word with its EVT2 half on top. `swap_bits` is 32 for the legacy order, else 0."""
    turn = np.uint64(swap_bits & 32)
    return word << turn | word >> turn


@kernel
def count_evt21(words: Any, swap_bits: int) -> int:
    count = 0
    for i in range(len(words)):
        word = np.int64(_in_order(words[i], swap_bits))
        count += count_ones(word & 0xFFFFFFFF) if word >> 61 == 0 else 0
    return count


@kernel
def decode_evt21(
    words: Any, state: Words, out: Words, triggers: Words, swap_bits: int
) -> tuple[int, int]:
    """64-bit words: an EVT2 word, and a mask of the 32 pixels from its x on.

    Most masks hold a pixel or two. Writing `SPARE` copies of a word whether or not they are
    needed is quicker than a loop whose length the processor cannot predict.
    """
    high, flat = state[HIGH], out.reshape(-1)
    end, trigger_count = _ZERO, 0
    for i in range(len(words)):
        word: Any = np.int64(_in_order(words[i], swap_bits))
        if word >> 61:
            high, trigger_count = _evt2_other(
                word >> 32 & 0xFFFFFFFF, high, triggers, trigger_count
            )
            continue
        place = end
        end += _TWO * np.uint64(count_ones(word & 0xFFFFFFFF))
        while True:
            for _ in range(SPARE):
                flat[place], flat[place + _ONE] = word, high
                place += _TWO
                word &= word - 1
            if place >= end:
                break
    for event in range(int(end >> _ONE)):
        word = flat[2 * event]
        flat[2 * event] = _evt2_address(word >> 32) + lowest_bit(word)
        flat[2 * event + 1] |= word >> 54 & 63
    state[HIGH] = high
    return int(end >> _ONE), trigger_count


@kernel
def count_evt3(words: Any) -> int:
    count = 0
    for i in range(len(words)):
        word = words[i]
        kind = word >> 12
        mask = (kind == ADDR_X) | word & ((kind == VECT_12) * 0xFFF | (kind == VECT_8) * 0xFF)
        count += count_ones(np.uint16(mask))
    return count


# EVT3's common words come in no predictable order, so they are all handled without a branch. One
# 64-bit register holds the latest value of each kind: polarity and x at bit 0, y at 16, the whole
# TIME_HIGH word at 32 and TIME_LOW at 52. Each word is copied to all four positions, and a mask for
# its kind selects the one to update.
_TO_ALL_PLACES = 1 | 1 << 16 | 1 << 32 | 1 << 52
_X_PLACE, _Y_PLACE, _HIGH_PLACE, _LOW_PLACE = 0xFFF, 0x7FF << 16, 0xFFFF << 32, -1 << 52
_MASKS = np.zeros(16, np.int64)
_MASKS[[ADDR_X, ADDR_Y, TIME_LOW]] = _X_PLACE, _Y_PLACE, _LOW_PLACE
# A word of a rare kind always differs from the stored TIME_HIGH word, so a single test detects both
# rare words and a new TIME_HIGH.
_MASKS[[TIME_HIGH, VECT_BASE_X, VECT_12, VECT_8, TRIGGER]] = _HIGH_PLACE
_STEPS = (np.arange(16) == ADDR_X) * _TWO


@kernel
def decode_evt3(words: Any, state: Words, out: Words, triggers: Words) -> tuple[int, int]:
    """16-bit words that set the row or the time, or send pixels in that row.

    To avoid a branch, every common word writes an event, but only a pixel word advances the output
    index. A vector that runs past x = 2047 is clamped there, which is outside every sensor.
    """
    high, latest, vector_x, vector_p = state[HIGH], state[LATEST], state[VECTOR_X], state[VECTOR_P]
    flat, end = out.reshape(-1), np.uint64(len(words))
    place, i, trigger_count = _ZERO, _ZERO, 0
    while i < end:
        while True:  # A separate inner loop lets the compiler keep its variables in registers.
            word: Any = np.int64(words[i])
            kind = word >> 12
            change = (latest ^ word * _TO_ALL_PLACES) & _MASKS[kind]
            i += _ONE
            if change & _HIGH_PLACE:
                break
            latest ^= change
            flat[place], flat[place + _ONE] = latest, high
            place += _STEPS[kind]
            if i >= end:
                break
        if not change & _HIGH_PLACE:
            break
        if kind < TIME_LOW:
            if kind == VECT_BASE_X:
                vector_x, vector_p = word & 0x7FF, word & 0x800
            else:
                i -= _ONE
            mask: Any = 0
            length = 0
            while i < end and length < 32 and words[i] >> 13 == VECT_12 >> 1:
                bits = 8 if words[i] >> 12 == VECT_8 else 12
                mask |= (np.int64(words[i]) & (1 << bits) - 1) << length
                length += bits
                i += _ONE
            row = latest & ~_X_PLACE | vector_p
            while mask:
                for _ in range(SPARE):
                    flat[place] = row | min(vector_x + lowest_bit(mask), 0x7FF)
                    flat[place + _ONE] = high
                    place += _TWO * np.uint64(mask != 0)
                    mask &= mask - 1
            vector_x += length
        elif kind == TIME_HIGH:
            high = _unwrap(high, (word & 0xFFF) << 12, 1 << 24)
            latest = (latest ^ change) & ~_LOW_PLACE
        else:
            _note_trigger(triggers, trigger_count, word, 15, high | latest >> 52 & 0xFFF)
            trigger_count += 1
    for event in range(int(place >> _ONE)):
        word = flat[2 * event]
        flat[2 * event] = word & (_Y_PLACE | 0x7FF) | (word & 0x800) << 21
        flat[2 * event + 1] |= word >> 52 & 0xFFF
    state[HIGH], state[LATEST], state[VECTOR_X], state[VECTOR_P] = high, latest, vector_x, vector_p
    return int(place >> _ONE), trigger_count
