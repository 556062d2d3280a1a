"""Detecting a truncated video file from the sizes that its container states.

FFmpeg treats most truncations as a normal end of file. Durations are no help: many are estimates,
and subtitles or a held last frame can outlast the packets. Sizes in bytes are exact.
"""

import mmap
from collections.abc import Callable
from pathlib import Path

from av.video.stream import VideoStream

_HEAD_BYTES = 4096
_PADDING_BYTES = 64
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def is_truncated(stream: VideoStream) -> bool:
    """Whether the file is truncated. False for formats that state no size, such as raw H.264."""
    kind = stream.container.format.name.partition(",")[0]
    with (
        Path(stream.container.name).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        if kind == "mov":
            return any(last.pos + last.size > len(data) for last in stream.index_entries[-1:])
        return kind in _CHECKS and _CHECKS[kind](data)


def _matroska(data: mmap.mmap) -> bool:
    start = data.find(_MATROSKA_SEGMENT, 0, _HEAD_BYTES) + 4
    width = 9 - data[start].bit_length()  # the leading zeros give the length of the number
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(data[start : start + width]) & unknown
    return size != unknown and start + width + size > len(data)


def _avi(data: mmap.mmap) -> bool:
    end = size = 0
    while data[end : end + 4] == b"RIFF":  # A large file has one RIFF chunk for each gigabyte.
        size = int.from_bytes(data[end + 4 : end + 8], "little")
        end += 8 + size
    # Some writers count the chunk's own eight bytes, and one that could not seek leaves all ones.
    return size != 0xFFFF_FFFF and end - 8 > len(data)


def _asf(data: mmap.mmap) -> bool:
    at = data.find(_ASF_PROPERTIES, 0, _HEAD_BYTES)
    return at >= 0 and int.from_bytes(data[at + 40 : at + 48], "little") > len(data)


def _flv(data: mmap.mmap) -> bool:
    """Compare the last tag's trailing size with the size in its 11-byte header."""
    size = int.from_bytes(data[-4:])
    return int.from_bytes(data[-3 - size : -size]) != size - 11


def _ogg(data: mmap.mmap) -> bool:
    page = data[data.rfind(b"OggS") :]
    if len(page) < 27 or not page[5] & 4:  # the flag of a stream's last page
        return True
    return 27 + page[26] + sum(page[27 : 27 + page[26]]) > len(page)


_CHECKS: dict[str, Callable[[mmap.mmap], bool]] = {
    "matroska": _matroska,
    "avi": _avi,
    "asf": _asf,
    "flv": _flv,
    "ogg": _ogg,
    "mjpeg": lambda data: data.rfind(b"\xff\xd8\xff") > data.rfind(b"\xff\xd9"),
    "gif": lambda data: b"\0;" not in data[-_PADDING_BYTES:],
    "mpegts": lambda data: all(len(data) % packet_bytes for packet_bytes in (188, 192, 204)),
}
