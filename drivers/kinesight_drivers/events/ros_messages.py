"""The event messages of ROS 1 and ROS 2.

They are unpacked here, since a general deserialiser makes a Python object for each event.
"""

import re
import struct
from typing import Any, NamedTuple

import numpy as np

from kinesight_drivers.events.layout import Words
from kinesight_drivers.events.little_endian import Bytes, u16, u32
from kinesight_drivers.jit import kernel

_PACKET_TYPES = ("event_camera_msgs/msg/EventPacket", "event_array_msgs/msg/EventArray")
_ARRAY_FIELDS = re.compile(
    r"uint32 height uint32 width \S*Event\[\] events .*"
    r"uint16 x uint16 y (builtin_interfaces/(msg/)?)?[tT]ime \w+ bool polarity( =|$)"
)
_ARRAY_PACKAGES = ("dvs_msgs", "prophesee_event_msgs", "dv_ros_msgs", "dv_ros2_msgs")
_LITTLE_ENDIAN_CDR = b"\x00\x01"
_U32, _SIZE, _TIMES = struct.Struct("<I"), struct.Struct("<II"), struct.Struct("<QQ")
_EVENT_BYTES = 13
_BITS_SET = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_TIME_HIGH, _TIME_LOW, _ADDR_X, _ADDR_Y, _VECT_BASE_Y, _VECT_8 = range(6)


class Message(NamedTuple):
    size: tuple[int, int]
    encoding: str
    """An EventPacket's encoding; for a list of events, `ros1` or `cdr`."""
    base_ns: int
    payload: memoryview


def is_event_type(name: str, definition: str) -> bool:
    """Older ROS 2 bags hold no definitions, so there the name has to do."""
    if name in _PACKET_TYPES:
        return True
    if definition and "module " not in definition:
        return bool(_ARRAY_FIELDS.search(" ".join(re.sub("#.*", "", definition).split())))
    return name.endswith("/EventArray") and name.startswith(_ARRAY_PACKAGES)


def parse(data: Any, type_name: str, *, is_cdr: bool) -> Message:
    """CDR pads each number to a multiple of its size, counted after a head of four bytes."""
    view = memoryview(data)
    if is_cdr:
        if view[:2] != _LITTLE_ENDIAN_CDR:
            raise ValueError("a message is not little-endian CDR")
        view = view[4:]
    pad_4, pad_8 = (3, 7) if is_cdr else (0, 0)
    at = 8 if is_cdr else 12  # the header's sequence number and stamp
    at = at + 4 + _U32.unpack_from(view, at)[0] + pad_4 & ~pad_4  # its frame's name
    height, width = _SIZE.unpack_from(view, at)
    at += 8
    if type_name in _PACKET_TYPES:
        at = at + pad_8 & ~pad_8
        _, base_ns = _TIMES.unpack_from(view, at)
        (length,) = _U32.unpack_from(view, at + 16)
        at += 20 + length
        encoding = str(view[at - length : at], "ascii").rstrip("\0")
        if view[at]:
            raise ValueError("its events are big-endian")
        at = at + 1 + pad_4 & ~pad_4
        (length,) = _U32.unpack_from(view, at)
    else:
        (count,) = _U32.unpack_from(view, at)
        encoding, base_ns = "cdr" if is_cdr else "ros1", 0
        length = count and _EVENT_BYTES + (count - 1) * (16 if is_cdr else _EVENT_BYTES)
    at += 4
    if not 0 <= len(view) - at - length <= pad_4 or base_ns >> 63:
        raise ValueError(f"a message is not a whole {type_name}")
    return Message((width, height), encoding, base_ns, view[at : at + length])


@kernel
def decode_list(data: Bytes, stride: int, out: Words) -> int:
    """x, y, seconds, nanoseconds and polarity. CDR's padding moves x and y in all but the first."""
    flat, count = out.reshape(-1), (len(data) + stride - _EVENT_BYTES) // stride
    for i in range(count):
        at = i * stride
        pixel = u32(data, at - 2 if stride != _EVENT_BYTES and i else at)
        flat[2 * i] = pixel | (data[np.uint64(at + 12)] != 0) << 32
        micros = np.uint32(u32(data, at + 8)) // np.uint32(1000)
        flat[2 * i + 1] = u32(data, at + 4) * 1_000_000 + np.int64(micros)
    return count


@kernel
def decode_mono(data: Bytes, base_ns: int, out: Words) -> int:
    """64 bits: polarity 1, y 15, x 16, and 32 of nanoseconds."""
    for i in range(len(data) // 8):
        pixel = u32(data, 8 * i + 4)
        out[i, 0] = pixel & 0x7FFFFFFF | pixel >> 31 << 32
        out[i, 1] = (base_ns + u32(data, 8 * i)) // 1000
    return len(data) // 8


@kernel
def decode_libcaer(data: Bytes, base_ns: int, out: Words) -> int:
    """libcaer's polarity events, whose 31-bit clock may wrap within a message."""
    high_us, previous_us = base_ns // 1000, 0
    for i in range(len(data) // 8):
        word, low_us = u32(data, 8 * i), u32(data, 8 * i + 4)
        high_us += (previous_us - low_us > 1 << 30) << 31
        out[i, 0] = word >> 17 | (word >> 2 & 0x7FFF) << 16 | (word & 2) << 31
        out[i, 1], previous_us = high_us + low_us, low_us
    return len(data) // 8


@kernel
def count_libcaer_cmp(data: Bytes) -> int:
    count = 0
    for i in range(len(data) // 2):
        word = u16(data, 2 * i)
        count += (word >> 12 == _ADDR_Y) + (word >> 12 == _VECT_8) * _BITS_SET[word & 0xFF]
    return count


@kernel
def decode_libcaer_cmp(data: Bytes, base_us: int, state: Words, out: Words) -> int:
    """16-bit words as in EVT3, but by columns. `state` keeps the column and the vector's start."""
    x, vector = state[0], state[1]
    high_us = low_us = count = 0
    for i in range(len(data) // 2):
        word = u16(data, 2 * i)
        kind, value = word >> 12, word & 0xFFF
        row = (value & 0x7FF) << 16 | value >> 11 << 32
        if kind == _ADDR_Y:
            out[count, 0], out[count, 1] = x | row, base_us + high_us + low_us
            count += 1
        elif kind == _ADDR_X:
            x = value & 0x7FF
        elif kind == _TIME_LOW:
            low_us = value
        elif kind == _TIME_HIGH:
            high_us = value << 12
        elif kind == _VECT_BASE_Y:
            vector = row
        elif kind == _VECT_8:
            for step in range(8):
                if value >> step & 1:
                    out[count, 0] = x | vector + (step << 16)
                    out[count, 1] = base_us + high_us + low_us
                    count += 1
            vector = vector + (8 << 16) & ~(1 << 31)
    state[0], state[1] = x, vector
    return count
