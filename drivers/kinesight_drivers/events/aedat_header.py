"""The text header of AEDAT 2.0 and 3.1 files, and the cameras that it names."""

import re
from pathlib import Path
from typing import NamedTuple

_MAX_HEADER_BYTES = 1 << 26
_MAX_LINE_BYTES = 1 << 20
_TEXT_LINE = re.compile(rb"#[^\x00-\x08\x0b\x0c\x0e-\x1f]*\n")
"""An event may open with the byte of `#`, but it also holds bytes that text does not."""
_SIZES = {
    "dvs128|tmpdiff128|davis128": (128, 128),
    "davis240|sbret": (240, 180),
    "davis208|pixelparade|sensdavis": (208, 192),
    "davis346": (346, 260),
    "davis(het|rgbw?)?640|dvxplorer$": (640, 480),
}


class Header(NamedTuple):
    text: str
    length: int


def read_header(path: Path) -> Header:
    lines, length = [], 0
    with path.open("rb") as file:
        while _TEXT_LINE.fullmatch(line := file.readline(_MAX_LINE_BYTES)):
            lines.append(line.decode(errors="replace").strip())
            length += len(line)
            if length > _MAX_HEADER_BYTES:
                raise ValueError("is damaged: its header does not end")
            if lines[-1] == "#!END-HEADER":
                break
    return Header("\n".join(lines), length)


def camera_size(name: str) -> tuple[int, int] | None:
    return next((size for key, size in _SIZES.items() if re.search(key, name.lower())), None)
