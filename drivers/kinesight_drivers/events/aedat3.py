"""cAER's AEDAT 3.1 files, such as those of the DVS Gesture data set: little-endian packets.

A packet's head is its kind and source in 16 bits each, then six 32-bit numbers: the size of an
event, where its time lies, the clock's high part, and how many events have room, are present and
are valid. An event is a 32-bit word, whose lowest bit marks it as valid, and a 31-bit time.
"""

import re
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.aedat_header import camera_size, read_header
from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints
from kinesight_drivers.events.layout import Words, first_events, first_triggers
from kinesight_drivers.events.sequential import SequentialFile
from kinesight_drivers.jit import kernel

_HEAD_WORDS = 7
_EVENT_BYTES = 8
_SPECIAL, _POLARITY = 0, 1
_COMPRESSED = 0x8000
"""Marks the kind of a packet that states its length in bytes in place of its room."""
_RISING_EDGE, _FALLING_EDGE, _PULSE = 2, 3, 4
_ANY_SOURCE = -1
_DAMAGED = -1


class _Place(NamedTuple):
    """It may lie inside a packet, so that a packet of any size takes little memory."""

    offset: int
    kind: int = 0
    high_us: int = 0
    events_left: int = 0
    bytes_after: int = 0
    """What to pass over after those events."""


@kernel(inline="always")
def _pixel(word: int) -> int:
    return word >> 17 | (word >> 2 & 0x7FFF) << 16 | (word & 2) << 31


@kernel
def _polarities(records: NDArray[np.uint32], high_us: int, flat: Words) -> int:
    count, all_valid = len(records) // 2, 1
    for i in range(count):
        word = int(np.int64(records[2 * i]))
        flat[2 * i], flat[2 * i + 1] = _pixel(word), high_us | records[2 * i + 1]
        all_valid &= word
    if all_valid:
        return count
    kept = 0
    for i in range(count):
        flat[2 * kept], flat[2 * kept + 1] = flat[2 * i], flat[2 * i + 1]
        kept += records[2 * i] & 1
    return kept


@kernel
def _external(records: NDArray[np.uint32], high_us: int, triggers: Words) -> int:
    count = 0
    for i in range(len(records) // 2):
        kind = records[2 * i] >> 1 & 0x7F
        if records[2 * i] & 1 and _RISING_EDGE <= kind <= _PULSE:
            triggers[count, 0], triggers[count, 2] = kind != _FALLING_EDGE, 0
            triggers[count, 1] = high_us | records[2 * i + 1]
            count += 1
    return count


@kernel
def _decode(
    words: NDArray[np.uint32], place: tuple[int, ...], source: int, out: Words, triggers: Words
) -> tuple[int, int, tuple[int, int, int, int, int]]:
    """Return the numbers of events and triggers, and the next place, which may be past `words`."""
    offset, kind, high_us, left, after = place
    at = count = trigger_count = 0
    while True:
        if left:
            whole = min(left, (len(words) - at) // 2)
            records = words[at : at + 2 * whole]
            if kind == _POLARITY:
                count += _polarities(records, high_us, out[count:].reshape(-1))
            else:
                trigger_count += _external(records, high_us, triggers[trigger_count:])
            at, left = at + 2 * whole, left - whole
            if left:
                break
        if after % 4 or at + after // 4 + _HEAD_WORDS > len(words):
            offset, after = offset + after, 0
            break
        at, after = at + after // 4, 0
        head = words[at : at + _HEAD_WORDS].astype(np.int64)
        kind, size, high_us, room, present = (
            head[0] & 0xFFFF,
            head[1],
            head[3] << 31,
            head[4],
            head[5],
        )
        at += _HEAD_WORDS
        if kind & _COMPRESSED:
            after = room
        elif not 0 < size < 1 << 31 or present > room or (room | head[3] << 9) >> 31:
            return _DAMAGED, 0, (offset, kind, high_us, left, after)
        elif kind <= _POLARITY and source in (_ANY_SOURCE, head[0] >> 16):
            if size != _EVENT_BYTES:
                return _DAMAGED, 0, (offset, kind, high_us, left, after)
            left, after = present, (room - present) * size
        else:
            after = room * size
    return count, trigger_count, (offset + 4 * at, kind, high_us, left, after)


class Aedat3File(SequentialFile[_Place]):
    format = "aedat3"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        header = read_header(path)
        if not header.text.endswith("#!END-HEADER"):
            raise ValueError("is damaged: its AEDAT 3.1 header does not end")
        if re.search(r"(?m)^#Format:.*SerializedTS", header.text):
            raise ValueError("is an AEDAT 3.1 file with compressed times, which cannot be read")
        cameras = dict(re.findall(r"(?m)^#Source (\d{1,5}): *(.*)", header.text))
        chosen = self._choose_stream(list(cameras)) if cameras else None
        self._source = int(chosen) if chosen and len(cameras) > 1 else _ANY_SOURCE
        # A file that was recorded from another file lists the camera as an earlier source.
        names = [cameras.get(chosen or "", ""), *re.findall(r"(?m)^#-Source.*", header.text)]
        self.size = next(filter(None, map(camera_size, names)), None)
        self._begin_at(_Place(header.length))

    def _decode(self, place: _Place) -> Generator[tuple[Block, _Place], None, None]:
        buffer = np.empty(2 * BLOCK_EVENTS, "<u4")
        scratch = np.empty((BLOCK_EVENTS, 3), np.int64)
        with self.path.open("rb", buffering=0) as file:
            end = file.seek(0, 2)
            while place.offset < end:
                file.seek(place.offset)
                words = buffer[: (file.readinto(buffer.data) or 0) // 4]
                out = self.room(len(words) // 2)
                count, found, after = _decode(words, tuple(place), self._source, out, scratch)
                if count == _DAMAGED:
                    raise ValueError(
                        f"is damaged: a packet after byte {place.offset} makes no sense"
                    )
                if after[0] == place.offset:
                    break
                place = _Place(*after)
                events, triggers = first_events(out, count), first_triggers(scratch, found)
                yield Block(events, min(place.offset / end, 1), triggers), place
        if place.offset != end or place.events_left:
            self.damage = "it ends inside a packet"
