"""Prophesee's RAW byte stream to events, in chunks cut anywhere."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.layout import (
    NO_TRIGGERS,
    Allocator,
    Events,
    first_events,
    first_triggers,
    new_words,
)

_WORD_TYPES = {"evt2": "<u4", "evt21": "<u8", "evt21_legacy": "<u8", "evt3": "<u2"}


class RawDecoder:
    """Decodes one stream of `evt2`, `evt21`, `evt21_legacy` (halves swapped) or `evt3`.

    Times are the camera's own, with the wraps of its clock undone. Words before the first
    TIME_HIGH have no time, and are skipped. Coordinates are not checked against any sensor.
    """

    def __init__(self, encoding: str) -> None:
        # Imported here so that the package can be imported without numba.
        from kinesight_drivers.events import raw_kernels

        if encoding not in _WORD_TYPES:
            raise ValueError(f"unknown encoding {encoding!r}: use one of {', '.join(_WORD_TYPES)}")
        self.encoding = encoding
        self.triggers: Events = NO_TRIGGERS
        """The external triggers in the last chunk."""
        self.pending = b""
        """The bytes of an incomplete word at the end of the last chunk."""
        self._word_type = np.dtype(_WORD_TYPES[encoding])
        self._state = np.zeros(raw_kernels.STATE_SIZE, np.int64)
        self._kernels = raw_kernels
        self._scratch = np.empty((0, 3), np.int64)
        self._swap_bits = 32 if encoding == "evt21_legacy" else 0
        self._has_time = False
        self._has_row = encoding != "evt3"

    @property
    def time_us(self) -> int | None:
        """The camera's clock so far. It advances even while no events come."""
        high, latest = self._state[[self._kernels.HIGH, self._kernels.LATEST]].tolist()
        return int(high | latest >> 52 & 0xFFF) if self._has_time else None

    def fork(self) -> Self:
        """An independent decoder at the same point in the stream."""
        other = copy.copy(self)
        other._state = self._state.copy()
        other.triggers, other._scratch = NO_TRIGGERS, np.empty((0, 3), np.int64)
        return other

    def decode(
        self, chunk: bytes | bytearray | memoryview | NDArray[np.uint8], room: Allocator = new_words
    ) -> Events:
        """The events that `chunk` completes, in memory from `room`. The chunk is not kept."""
        words = self._whole_words(chunk)
        if not (self._has_time and self._has_row):
            words = self._skip_unplaced(words)
        words.setflags(write=False)  # one compiled version serves every kind of chunk
        if len(self._scratch) < len(words):
            # Memory that is never written costs nothing.
            self._scratch = np.empty((len(words), 3), np.int64)

        kernels, state, scratch = self._kernels, self._state, self._scratch
        if self.encoding == "evt2":
            out = room(len(words))
            count, triggers = kernels.decode_evt2(words, state, out, scratch)
        elif self.encoding == "evt3":
            out = room(kernels.count_evt3(words) + kernels.SPARE)
            count, triggers = kernels.decode_evt3(words, state, out, scratch)
        else:
            out = room(kernels.count_evt21(words, self._swap_bits) + kernels.SPARE)
            count, triggers = kernels.decode_evt21(words, state, out, scratch, self._swap_bits)
        self.triggers = first_triggers(scratch, triggers)
        return first_events(out, count)

    def _whole_words(self, chunk: Any) -> NDArray[Any]:
        data = np.frombuffer(chunk, np.uint8)
        if self.pending:
            data = np.concatenate([np.frombuffer(self.pending, np.uint8), data])
        whole = len(data) - len(data) % self._word_type.itemsize
        self.pending = data[whole:].tobytes()
        words = data[:whole].view(self._word_type)
        return words if words.flags.aligned else words.copy()

    def _skip_unplaced(self, words: NDArray[Any]) -> NDArray[Any]:
        """Drop what comes before the first time and, in EVT3, pixels before the first row."""
        kernels = self._kernels
        head_bits = 8 * words.itemsize - self._swap_bits
        kinds = words >> words.dtype.type(head_bits - 4) & words.dtype.type(15)
        keep = np.ones(len(words), bool)
        if not self._has_time:
            keep = np.logical_or.accumulate(kinds == kernels.TIME_HIGH)
            self._has_time = bool(keep.any())
        if not self._has_row:
            has_row = np.logical_or.accumulate(keep & (kinds == kernels.ADDR_Y))
            self._has_row = bool(has_row.any())
            keep &= has_row | (kinds >= kernels.TIME_LOW)
        kept: NDArray[Any] = words[keep]
        return kept
