"""Writing events as DAT, NPY, HDF5 or CSV. What a format cannot give back exactly is refused."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy_format

from kinesight_drivers.event_suffixes import HDF5_SUFFIXES
from kinesight_drivers.events import dat
from kinesight_drivers.events.file import BLOCK_EVENTS, Hints
from kinesight_drivers.events.layout import EVENT_DTYPE, Events, as_words
from kinesight_drivers.events.text import TextFile
from kinesight_drivers.events.time_scale import TimeUnitError

Size: TypeAlias = tuple[int, int] | None

_DAT_MAX_COORDINATE = (1 << 14) - 1
_NPY_HEADER_BYTES = 256


class EventWriter(ABC):
    """An open event file. It can be read up to its last `flush`, even if it is never closed."""

    _file: Any

    @abstractmethod
    def write(self, events: Events) -> None:
        """Add `EVENT_DTYPE` events."""

    @abstractmethod
    def flush(self) -> None: ...

    def close(self) -> None:
        with closing(self._file):
            self.flush()


class _RowWriter(EventWriter):
    """A header, and then one row for each event."""

    def __init__(self, path: Path, header: bytes) -> None:
        self._path = path
        self._file = path.open("wb", buffering=0)
        self._bytes = 0
        self._append(header)

    def flush(self) -> None:
        """Nothing is buffered."""

    def _append(self, data: bytes | memoryview) -> None:
        """All or nothing: after half a row on a full disk, every later row would be misread."""
        view, done = memoryview(data).cast("B"), 0
        try:
            while done < len(view):
                done += self._file.write(view[done:])
        except OSError as error:
            with suppress(OSError):  # A pipe cannot be cut back.
                self._file.truncate(self._file.seek(self._bytes))
            error.filename = str(self._path)
            raise
        self._bytes += done


class DatWriter(_RowWriter):
    def __init__(self, path: Path, size: Size) -> None:
        header = "% Data file containing CD events.\n% Version 2\n"
        if size:
            header += f"% Width {size[0]}\n% Height {size[1]}\n"
        self._previous_us: int | None = None
        super().__init__(path, header.encode() + bytes([dat.CD_TYPE, dat.EVENT_BYTES]))

    def write(self, events: Events) -> None:
        if len(events):
            x, y, p, t = (events[name].astype(np.int64) for name in "xypt")
            _check_dat(x, y, t, self._previous_us)
            self._append((t & 0xFFFFFFFF | x << 32 | y << 46 | p << 60).data)
            self._previous_us = int(t[-1])


def _check_dat(x: Any, y: Any, t: Any, previous_us: int | None) -> None:
    steps = np.diff(t, prepend=t[0] if previous_us is None else previous_us)
    back = steps < 0
    laps = t >> 32
    if max(x.max(), y.max()) > _DAT_MAX_COORDINATE:
        problem = f"coordinates above {_DAT_MAX_COORDINATE}"
    elif previous_us is None and laps[0]:
        problem = f"a first time of {t[0]} us, outside its clock of 71 minutes"
    elif steps.max() >= dat.CLOCK_PERIOD_US - dat.MAX_STEP_BACK_US:
        problem = "a gap of over 70 minutes"
    elif steps.min() < -dat.MAX_STEP_BACK_US or (laps[back] != (t - steps)[back] >> 32).any():
        problem = "times that run backwards this far"
    else:
        return
    raise ValueError(f"DAT cannot hold {problem}: write .h5, .npy or .csv")


class NpyWriter(_RowWriter):
    def __init__(self, path: Path, size: Size) -> None:
        self._size = size
        super().__init__(path, self._header(0))

    def write(self, events: Events) -> None:
        if len(events):
            words = as_words(events).copy()
            words[:, 0] &= (1 << 48) - 1  # no stray padding
            self._append(words.data)

    def flush(self) -> None:
        count = (self._bytes - _NPY_HEADER_BYTES) // EVENT_DTYPE.itemsize
        os.pwrite(self._file.fileno(), self._header(count), 0)

    def _header(self, count: int) -> bytes:
        # The header is a Python literal, so NumPy passes over a comment after it.
        fields = {"descr": EVENT_DTYPE.descr, "fortran_order": False, "shape": (count,)}
        text = repr(fields) + (" # geometry {}x{}".format(*self._size) if self._size else "")
        magic = npy_format.magic(1, 0)
        length = _NPY_HEADER_BYTES - len(magic) - 2
        return magic + length.to_bytes(2, "little") + text.ljust(length - 1).encode() + b"\n"


class CsvWriter(_RowWriter):
    def __init__(self, path: Path, size: Size, fields: Iterable[str] = "xypt") -> None:
        self._fields = tuple(fields)
        super().__init__(path, ",".join(self._fields).encode() + b"\n")

    def write(self, events: Events) -> None:
        line = b",".join(b"%d" for _ in self._fields) + b"\n"
        for start in range(0, len(events), BLOCK_EVENTS):
            rows = events[start : start + BLOCK_EVENTS]
            values = np.stack([rows[name] for name in self._fields], axis=1)
            self._append(line * len(rows) % tuple(values.reshape(-1).tolist()))

    def close(self) -> None:
        """Name the unit in the header if the times would be doubted without it."""
        super().close()
        if self._fields == tuple("xypt") and self._path.is_file() and _is_doubted(self._path):
            named = self._path.with_name(f".unit-{self._path.name}")
            with self._path.open("rb") as plain, named.open("wb") as file:
                file.write(plain.readline().rstrip() + b"_us\n")
                shutil.copyfileobj(plain, file)
            named.replace(self._path)


def _is_doubted(path: Path) -> bool:
    try:
        TextFile(path, Hints())
    except TimeUnitError:
        return True
    return False


def open_writer(path: Path, size: Size) -> EventWriter:
    """Create a file in the format that its suffix names, for a sensor of this width and height."""
    suffix = path.suffix.lower()
    if suffix in HDF5_SUFFIXES:
        from kinesight_drivers.events.hdf5_writer import Hdf5Writer

        return Hdf5Writer(path, size)
    return {".dat": DatWriter, ".npy": NpyWriter, ".csv": CsvWriter}[suffix](path, size)
