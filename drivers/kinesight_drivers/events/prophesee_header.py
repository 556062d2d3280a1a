"""The `% key value` lines that open Prophesee's RAW and DAT files."""

from pathlib import Path
from typing import NamedTuple

from kinesight_drivers.events.file import find_size

_MAX_LINES = 1000
_MAX_LINE_BYTES = 4096


class Header(NamedTuple):
    fields: dict[str, str]
    """Keys and values in lower case."""
    length: int
    size: tuple[int, int] | None


def read_header(path: Path) -> Header:
    fields: dict[str, str] = {}
    length = 0
    with path.open("rb") as file:
        while "end" not in fields and len(fields) < _MAX_LINES:
            line = file.readline(_MAX_LINE_BYTES)
            if not _is_header_line(line):
                break
            length += len(line)
            key, _, value = line[1:].decode(errors="replace").strip().lower().partition(" ")
            fields[key] = value.strip()
    return Header(fields, length, find_size("\n".join(map(" ".join, fields.items()))))


def _is_header_line(line: bytes) -> bool:
    # Older headers have no `% end`, and the data may begin with a percent sign too. A stream
    # opens with a TIME_HIGH word, though, and that has a byte above 127 among its first four.
    text = line.rstrip(b"\r\n").replace(b"\t", b" ")
    is_text = len(text) >= 4 and text[:4].isascii() and min(text) >= 32
    return is_text and line.startswith(b"%") and line.endswith(b"\n")
