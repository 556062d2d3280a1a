"""Prophesee RAW files."""

import math
import re
from collections.abc import Generator
from pathlib import Path

import numpy as np

from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints, cut_inside_event
from kinesight_drivers.events.prophesee_header import read_header
from kinesight_drivers.events.raw_decoder import RawDecoder
from kinesight_drivers.events.sequential import SequentialFile

_CHUNK_BYTES = 1 << 17
_MAX_CHUNKS = 4
"""When events are sparse, up to this many chunks are read at once to fill a block."""

_VGA, _HD, _SQUARE = (640, 480), (1280, 720), (320, 320)
_SYSTEM_SIZES = {
    **dict.fromkeys([21, 23, 25, 28, 29, 33, 34, 35, 40, 41], _VGA),
    **dict.fromkeys([26, 30, 31, 32, 39, 46, 48, 49, 50, 53, 58, 66], _HD),
    **dict.fromkeys([59, 64], _SQUARE),
}
_SENSOR_SIZES = {"genx320": _SQUARE, "imx6[34]6|gen4": _HD, "gen3": _VGA}
_EVT3_SYSTEMS = {30, 40, 46, 48, 49, 50}
_FIRST_LITTLE_ENDIAN_SYSTEM = 55


class RawFile(SequentialFile[tuple[int, RawDecoder]]):
    """Times depend on all earlier words, so a place is an offset and a decoder."""

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        header = read_header(path)
        if not header.fields:
            raise ValueError("has no Prophesee header, such as '% evt 3.0', to name its encoding")
        system_text = header.fields.get("system_id", "")
        system = int(system_text) if system_text.isdecimal() else 0
        self.format = _encoding(header.fields, system)
        self.size = header.size or _SYSTEM_SIZES.get(system) or _size_by_name(header.fields)
        self._start = header.length
        self._begin_at((header.length, RawDecoder(self.format)))

    def _copy(self, place: tuple[int, RawDecoder]) -> tuple[int, RawDecoder]:
        return place[0], place[1].fork()

    def _decode(
        self, place: tuple[int, RawDecoder]
    ) -> Generator[tuple[Block, tuple[int, RawDecoder]], None, None]:
        offset, decoder = place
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
                block = Block(events, offset / max(file_bytes, offset), decoder.triggers)
                yield block, (offset, decoder)
        if decoder.time_us is None and offset - self._start >= 64:
            raise ValueError(f"holds no time word, so its data is not {self.format.upper()}")
        self.damage = cut_inside_event(len(decoder.pending))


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
