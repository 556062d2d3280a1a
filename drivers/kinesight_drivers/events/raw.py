"""Prophesee RAW files."""

import bisect
import math
import re
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinesight_drivers.events.file import BLOCK_EVENTS, Block, EventFile, Hints, cut_inside_event
from kinesight_drivers.events.prophesee_header import read_header
from kinesight_drivers.events.raw_decoder import RawDecoder

_CHUNK_BYTES = 1 << 17
_MAX_CHUNKS = 4
"""When events are sparse, up to this many chunks are read at once to fill a block."""
_BOOKMARK_BYTES = 1 << 20

_VGA, _HD, _SQUARE = (640, 480), (1280, 720), (320, 320)
_SYSTEM_SIZES = {
    **dict.fromkeys([21, 23, 25, 28, 29, 33, 34, 35, 40, 41], _VGA),
    **dict.fromkeys([26, 30, 31, 32, 39, 46, 48, 49, 50, 53, 58, 66], _HD),
    **dict.fromkeys([59, 64], _SQUARE),
}
_SENSOR_SIZES = {"genx320": _SQUARE, "imx6[34]6|gen4": _HD, "gen3": _VGA}
_EVT3_SYSTEMS = {30, 40, 46, 48, 49, 50}
_FIRST_LITTLE_ENDIAN_SYSTEM = 55


class _Bookmark(NamedTuple):
    """A place where decoding can resume."""

    latest_us: int
    """The time of the last event before it."""
    offset: int
    decoder: RawDecoder


class RawFile(EventFile):
    """Times depend on all earlier words, so the first pass leaves bookmarks for later seeks."""

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        header = read_header(path)
        if not header.fields:
            raise ValueError("has no Prophesee header, such as '% evt 3.0', to name its encoding")
        system_text = header.fields.get("system_id", "")
        system = int(system_text) if system_text.isdecimal() else 0
        self.format = _encoding(header.fields, system)
        self.size = header.size or _SYSTEM_SIZES.get(system) or _size_by_name(header.fields)
        self._bookmarks = [_Bookmark(-1, header.length, RawDecoder(self.format))]

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        marks = self._bookmarks
        after = bisect.bisect_left(marks, from_us or 0, key=lambda mark: mark.latest_us)
        latest_us, offset, decoder = marks[max(after - 1, 0)]
        decoder = decoder.fork()
        buffer, chunks = np.empty(_MAX_CHUNKS * _CHUNK_BYTES, np.uint8), 1
        with self.path.open("rb", buffering=0) as file:
            file_bytes = file.seek(0, 2)
            file.seek(offset)
            while length := file.readinto(buffer[: chunks * _CHUNK_BYTES].data):
                events = decoder.decode(buffer[:length], self.room)
                offset += length
                chunks = min(
                    math.ceil(0.9 * chunks * BLOCK_EVENTS / (len(events) + 1)), _MAX_CHUNKS
                )
                if len(events):
                    latest_us = max(latest_us, int(events["t"][-1]))
                if offset >= marks[-1].offset + _BOOKMARK_BYTES:
                    marks.append(_Bookmark(latest_us, offset, decoder.fork()))
                yield Block(events, offset / max(file_bytes, offset), decoder.triggers)
        if decoder.time_us is None and offset - marks[0].offset >= 64:
            raise ValueError(f"holds no time word, so its data is not {self.format.upper()}")
        self.damage = cut_inside_event(len(decoder.pending))

    def last_us(self) -> int | None:
        last_us = super().last_us()
        if last_us is None and self._bookmarks[-1].latest_us >= 0:
            return self._bookmarks[-1].latest_us
        return last_us


def _encoding(fields: dict[str, str], system: int) -> str:
    stated = fields.get("format", "").split(";")[0] or "evt" + fields.get("evt", "")
    name = stated.removesuffix(".0").replace(".", "")
    if name == "evt" and system in _SYSTEM_SIZES:
        return "evt3" if system in _EVT3_SYSTEMS else "evt2"
    if name == "evt21":
        option = re.search(r"endianness=(\w+)", fields.get("format", ""))
        usual = "legacy" if 0 < system < _FIRST_LITTLE_ENDIAN_SYSTEM else "little"
        order = option[1] if option else fields.get("endianness", usual)
        if order not in ("little", "legacy"):
            raise ValueError(f"its endianness {order!r} is neither little nor legacy")
        return "evt21_legacy" if order == "legacy" else "evt21"
    if name not in ("evt2", "evt3"):
        found = "no encoding" if name == "evt" else f"the encoding {stated.upper()}"
        raise ValueError(f"its header names {found}; EVT2, EVT2.1 and EVT3 can be read")
    return name


def _size_by_name(fields: dict[str, str]) -> tuple[int, int] | None:
    names = f"{fields.get('sensor_name')} {fields.get('plugin_name')}"
    return next((size for name, size in _SENSOR_SIZES.items() if re.search(name, names)), None)
