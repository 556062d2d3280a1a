"""NumPy archives: an array for each column, or one array as in an `.npy` file."""

import math
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import igzip_lib, isal_zlib

from kinesight_drivers.events.columns import Column, layout_by_names
from kinesight_drivers.events.file import BLOCK_EVENTS, Hints
from kinesight_drivers.events.npy import read_array_header
from kinesight_drivers.events.table import Slicer, TableFile, array_layout, is_table, slicer

_LOCAL_HEADER = struct.Struct("<26xHH")
_READ_BYTES = 1 << 18
_MAX_ROW_BYTES = 1 << 10
_DAMAGE: Any = (OSError, zipfile.BadZipFile, igzip_lib.IsalError, struct.error, NotImplementedError)


class _Member:
    """One file of the archive, checked against its checksum when it is read from end to end.

    A deflated one is read forwards only, so going back starts it again.
    """

    def __init__(self, file: BinaryIO, entry: zipfile.ZipInfo) -> None:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("is compressed in a way that NumPy does not write")
        self._file, self._entry = file, entry
        file.seek(entry.header_offset)
        lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        self._start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
        self._restart()

    def _restart(self) -> None:
        self._offset = self._start
        self._place = self._checked = self._checksum = 0
        self._inflater: Any = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_DEFLATE)

    def tell(self) -> int:
        return self._place

    def seek(self, place: int) -> None:
        if place < self._place:
            self._restart()
        if self._entry.compress_type == zipfile.ZIP_STORED and place - self._place > _READ_BYTES:
            self._offset, self._place = self._start + place, place
        while self._place < place:
            self.read(min(place - self._place, _READ_BYTES))

    def read(self, count: int) -> bytes:
        if self._place + count > self._entry.file_size:
            raise self._damaged()
        stored = self._entry.compress_type == zipfile.ZIP_STORED
        data = self._next_bytes(count) if stored else self._inflate(count)
        if len(data) < count:
            raise self._damaged()
        if self._checked == self._place:
            self._checksum = isal_zlib.crc32(data, self._checksum)
            self._checked += count
            if self._checked == self._entry.file_size and self._checksum != self._entry.CRC:
                raise self._damaged()
        self._place += count
        return data

    def _next_bytes(self, count: int) -> bytes:
        self._file.seek(self._offset)
        data = self._file.read(count)
        self._offset += len(data)
        return data

    def _inflate(self, count: int) -> bytes:
        parts = []
        while count and not self._inflater.eof:
            data = self._next_bytes(_READ_BYTES) if self._inflater.needs_input else b""
            parts.append(self._inflater.decompress(data, count))
            count -= len(parts[-1])
            if not (data or parts[-1]):
                break
        return b"".join(parts)

    def _damaged(self) -> ValueError:
        return ValueError(f"is damaged: {self._entry.filename} is not as it was stored")


class _Header(NamedTuple):
    entry: zipfile.ZipInfo
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    start: int


class _Array:
    """An array in the archive, whose rows are read by slices."""

    def __init__(self, file: BinaryIO, header: _Header) -> None:
        self.shape, self.dtype, self.ndim = header.shape, header.dtype, len(header.shape)
        self._header = header
        # An array that is stored by columns is read at several places at once.
        self._by_columns = header.is_fortran and self.ndim == 2
        count = self.shape[1] if self._by_columns else 1
        self._members = [_Member(file, header.entry) for _ in range(count)]

    def __getitem__(self, rows: slice) -> Column:
        length = self.shape[0] if self.shape else 1
        start, stop, _ = rows.indices(length)
        step = self.dtype.itemsize * (1 if self._by_columns else math.prod(self.shape[1:]))
        parts = []
        for column, member in enumerate(self._members):
            member.seek(self._header.start + (column * length + start) * step)
            parts.append(np.frombuffer(member.read((stop - start) * step), self.dtype))
        if self._by_columns:
            return np.stack(parts).T
        return parts[0].reshape(stop - start, *self.shape[1:])


class NpzFile(TableFile):
    format = "npz"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        with self._file() as file:
            with zipfile.ZipFile(file) as archive:
                entries = [each for each in archive.infolist() if each.filename.endswith(".npy")]
            headers = {each.filename[:-4]: _header(file, each) for each in entries}
            plain = {name: each for name, each in headers.items() if _is_plain(each)}
            if layout := layout_by_names(names := list(plain)):
                self._layout = layout
                self._arrays = {role: plain[names[i]] for role, i in layout.places.items()}
            else:
                self._arrays = {"rows": self._table(plain, list(headers))}
                self._layout = array_layout(_Array(file, self._arrays["rows"]), hints)
            sides = [plain.get(name) for name in ("width", "height")]
            if all(each and each.shape == () and each.dtype.kind in "iu" for each in sides):
                width, height = (int(_Array(file, each)[:][0]) for each in sides if each)
                self.size = width, height
        self._count_rows([each.shape for each in self._arrays.values()])
        self._is_deflated = any(each.entry.compress_type for each in self._arrays.values())
        rows = self._arrays.get("rows")
        self._choose_scale(self._layout, "us" if rows and rows.dtype.names else None)

    def _table(self, arrays: dict[str, _Header], every_name: list[str]) -> _Header:
        tables = [name for name, each in arrays.items() if is_table(name, each, len(arrays) == 1)]
        if not tables:
            raise ValueError(
                "has neither the arrays x, y, p and t nor one array of events; "
                f"it holds {', '.join(every_name[:8]) or 'no arrays'}"
            )
        return arrays[self._choose_stream(tables)]

    @contextmanager
    def _file(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except PermissionError:
            raise
        except _DAMAGE as error:
            raise ValueError(
                f"was cut short, is damaged or is not an .npz file ({error})"
            ) from None

    @contextmanager
    def _open(self) -> Iterator[Slicer]:
        with self._file() as file:
            arrays = {role: _Array(file, header) for role, header in self._arrays.items()}
            yield slicer(arrays, self._layout)

    def _index_at(self, from_us: int | None) -> int:
        """Bisection would inflate the times again for each step back."""
        if from_us is None or not self._is_deflated:
            return super()._index_at(from_us)
        with self._open() as rows:
            for start in range(0, self.count, BLOCK_EVENTS):
                times = rows(start, min(start + BLOCK_EVENTS, self.count), "t")["t"]
                if self.scale.us(times[-1:])[0] >= from_us:
                    return start
        return self.count


def _header(file: BinaryIO, entry: zipfile.ZipInfo) -> _Header:
    member = _Member(file, entry)
    return _Header(entry, *read_array_header(member), member.tell())


def _is_plain(header: _Header) -> bool:
    row_bytes = header.dtype.itemsize * math.prod(header.shape[1:])
    is_sane = min(header.shape, default=0) >= 0 and 0 < row_bytes <= _MAX_ROW_BYTES
    return is_sane and not header.dtype.hasobject
