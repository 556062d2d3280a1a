"""Outputs made of lines: JSONL, and the base of the tables."""

import logging
import os
import sys
import threading
from abc import abstractmethod
from pathlib import Path
from typing import BinaryIO

from kinesight.core.files import alternative_names
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.record import to_json


class LineOutput(Output):
    """Writes each packet at once, and whole or not at all, so the file is valid at any moment."""

    footer = b""
    """Ends the file after every write, and is overwritten by the next."""

    def __init__(self, path: Path, *, append: bool = False) -> None:
        self.name = str(path)
        self._path = path
        self._append = append
        self._file: BinaryIO | None = None

    def header(self, packet: Packet) -> bytes:
        return b""

    @abstractmethod
    def lines(self, packet: Packet) -> bytes: ...

    def write(self, packet: Packet) -> None:
        text = self.lines(packet)
        opening = self._file is None
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._append:
                self._path = _with_header(self._path, self.header(packet))
                self.name = str(self._path)
                if _ends_mid_line(self._path):  # as a power cut leaves it
                    text = b"\n" + text
            self._file = self._path.open("ab" if self._append else "wb", buffering=0)
        file = self._file
        if not file.seekable():
            _write_all(file, self.header(packet) + text if opening else text)
            return
        # logrotate's copytruncate empties the file under us.
        start = file.seek(0, os.SEEK_END) if self._append else file.tell()
        try:
            _write_all(file, (text if start else self.header(packet) + text) + self.footer)
        except OSError:
            if file.tell() > start:
                file.seek(file.truncate(start))
                _write_all(file, self.footer if start else b"")
            raise
        finally:
            if self.footer and file.tell():
                file.seek(-len(self.footer), os.SEEK_CUR)

    def close(self) -> None:
        if self._file is not None and not self._file.closed:
            with self._file as file:
                _write_all(file, b"" if file.seekable() else self.footer)


class JsonlOutput(LineOutput):
    def lines(self, packet: Packet) -> bytes:
        return to_json(packet) + b"\n"


class StandardOutput(Output):
    name = "stdout"
    _one_at_a_time = threading.Lock()
    """Keeps several cameras' lines whole."""

    def write(self, packet: Packet) -> None:
        # Below the buffer, whose lock a blocked write would hold while the interpreter exits.
        stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        line = to_json(packet) + b"\n"
        with self._one_at_a_time:
            _write_all(stream, line)


def _with_header(path: Path, header: bytes) -> Path:
    """`path`, or else `name-2` and onwards: a file that is new, or has these very columns."""
    for chosen in alternative_names(path):
        if not chosen.is_file():
            break
        with chosen.open("rb") as file:
            if header.startswith(file.read(len(header))):
                break
    if chosen != path:
        logging.getLogger(__name__).warning("%s has other columns, so rows go to %s", path, chosen)
    return chosen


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
