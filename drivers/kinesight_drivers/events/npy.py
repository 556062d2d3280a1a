"""NumPy files: structured events, or a plain array with one event in each row."""

import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from kinesight_drivers.events.columns import Column, SplitRows
from kinesight_drivers.events.file import BLOCK_EVENTS, Hints, find_size
from kinesight_drivers.events.table import Slicer, TableFile, array_layout


class NpyFile(TableFile):
    format = "npy"
    block_events = 4 * BLOCK_EVENTS

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        with path.open("rb") as file:
            shape, self._is_fortran, self._dtype = read_array_header(file)
            self._start = file.tell()
            file.seek(0)
            # `kinesight events convert` notes the sensor's size in a comment in the header.
            self.size = find_size(file.read(self._start).decode("latin1").partition("#")[2])
        row_bytes = self._dtype.itemsize * math.prod(shape[1:])
        if self._dtype.hasobject or not shape or min(shape) < 0 or not row_bytes:
            raise ValueError(f"holds {self._dtype} {list(shape)}, not events")
        self.count = min(shape[0], (path.stat().st_size - self._start) // row_bytes)
        if self.count < shape[0]:
            self.damage = f"it holds {self.count:,} of {shape[0]:,} events"
            if self._is_fortran and len(shape) > 1:
                raise ValueError("was cut short, and is stored by columns, so no event is whole")
        self._shape = (self.count, *shape[1:])
        self._layout = array_layout(self._map(), hints)
        self._choose_scale(self._layout, "us" if self._dtype.names else None)

    def _open(self) -> AbstractContextManager[Slicer]:
        return nullcontext(lambda a, b, _: SplitRows(self._map()[a:b], self._layout))

    def _map(self) -> Column:
        """Map the file anew for each slice, so that pages already read do not stay resident."""
        if not self.count:
            return np.empty(self._shape, self._dtype)
        return np.asarray(
            np.memmap(
                self.path,
                self._dtype,
                "r",
                self._start,
                self._shape,
                "F" if self._is_fortran else "C",
            )
        )


def read_array_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is stored by columns, and its type."""
    try:
        if npy_format.read_magic(file) == (1, 0):
            return npy_format.read_array_header_1_0(file)
        return npy_format.read_array_header_2_0(file)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"is not a NumPy array file ({error})") from None
