"""Outputs made of lines: JSONL, and the base of the tables."""

import os
import sys
from abc import abstractmethod
from pathlib import Path
from typing import BinaryIO

from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.record import to_json


class LineOutput(Output):
    """Writes each packet at once, and whole or not at all, so the file is valid at any moment."""

    header = b""

    def __init__(self, path: Path, *, append: bool = False) -> None:
        self.name = str(path)
        self._path = path
        self._append = append
        self._file: BinaryIO | None = None

    @abstractmethod
    def lines(self, packet: Packet) -> bytes: ...

    def write(self, packet: Packet) -> None:
        text = self.lines(packet)
        opening = self._file is None
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._append and _ends_mid_line(self._path):  # as a power cut leaves it
                text = b"\n" + text
            self._file = self._path.open("ab" if self._append else "wb", buffering=0)
        file = self._file
        start = file.tell() if file.seekable() else None
        fresh = opening if start is None else start == 0
        try:
            _write_all(file, self.header + text if fresh else text)
        except OSError:
            if start is not None and file.tell() > start:
                file.seek(file.truncate(start))
            raise

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class JsonlOutput(LineOutput):
    def lines(self, packet: Packet) -> bytes:
        return to_json(packet) + b"\n"


class StandardOutput(Output):
    name = "stdout"

    def write(self, packet: Packet) -> None:
        # Below the buffer, whose lock a blocked write would hold while the interpreter exits.
        stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        _write_all(stream, to_json(packet) + b"\n")


def _ends_mid_line(path: Path) -> bool:
    if not (path.is_file() and path.stat().st_size):
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"


def _write_all(file: BinaryIO, text: bytes) -> None:
    rest = memoryview(text)
    while rest:
        rest = rest[file.write(rest) :]
