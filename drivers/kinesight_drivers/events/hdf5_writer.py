"""Writing DSEC's HDF5 layout, shuffled and deflated, which any HDF5 library reads.

We shuffle and deflate each chunk ourselves, which is several times quicker than HDF5's filters.
"""

from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from kinesight_drivers.events.hdf5 import TRIGGERS, VERSION, VERSION_KEY
from kinesight_drivers.events.layout import Events, Words, as_words
from kinesight_drivers.events.writers import EventWriter, Size
from kinesight_drivers.jit import kernel

_CHUNK_EVENTS = 1 << 15
_COLUMNS = {"x": ("<u2", 0), "y": ("<u2", 2), "p": ("u1", 4), "t": ("<i8", 5)}
"""Each column's type, and the first of its byte planes."""
_PLANES = 13
_RUN = 1024


@kernel
def _shuffle(words: Words, planes: NDArray[np.uint8], at: int) -> None:
    """Put each byte of the events into its own plane, from place `at` on."""
    flat = words.reshape(-1)
    halves = np.empty((4, _RUN), np.uint32)
    for start in range(0, len(words), _RUN):
        count = min(_RUN, len(words) - start)
        run = flat[2 * start : 2 * (start + count)]
        for i in range(count):
            halves[0, i], halves[1, i] = run[2 * i], run[2 * i] >> 32
            halves[2, i], halves[3, i] = run[2 * i + 1], run[2 * i + 1] >> 32
        for plane in range(_PLANES):
            byte = plane if plane < 5 else plane + 3
            source, shift = halves[byte >> 2], np.uint32(8 * (byte & 3))
            out = planes[plane, at + start : at + start + count]
            for i in range(count):
                out[i] = np.uint32(source[i] >> (shift & np.uint32(31)))


class Hdf5Writer(EventWriter):
    def __init__(self, path: Path, size: Size) -> None:
        self._file = file = h5py.File(path, "w")
        file.attrs[VERSION_KEY] = VERSION
        if size:
            file.attrs["geometry"] = f"{size[0]}x{size[1]}"
        file["t_offset"] = np.int64(0)
        self._columns = [
            (
                file.create_dataset(
                    f"events/{name}",
                    (0,),
                    dtype,
                    maxshape=(None,),
                    chunks=(_CHUNK_EVENTS,),
                    compression="gzip",
                    compression_opts=1,
                    shuffle=True,
                ).id,
                slice(first, first + np.dtype(dtype).itemsize),
            )
            for name, (dtype, first) in _COLUMNS.items()
        ]
        self._planes = np.zeros((_PLANES, _CHUNK_EVENTS), np.uint8)
        self._chunk_start = self._filled = 0

    def write(self, events: Events) -> None:
        words = as_words(events)
        while len(words):
            room = _CHUNK_EVENTS - self._filled
            part, words = words[:room], words[room:]
            _shuffle(part, self._planes, self._filled)
            self._filled += len(part)
            if self._filled == _CHUNK_EVENTS:
                self._write_chunk()
                self._chunk_start, self._filled = self._chunk_start + _CHUNK_EVENTS, 0

    def add_triggers(self, triggers: Events) -> None:
        self._file.create_dataset(TRIGGERS, data=triggers, compression="gzip")

    def flush(self) -> None:
        if self._filled:
            self._planes[:, self._filled :] = 0
            self._write_chunk()
        super().flush()

    def _write_chunk(self) -> None:
        for column, planes in self._columns:
            column.set_extent((self._chunk_start + self._filled,))
            chunk = isal_zlib.compress(self._planes[planes].data, 1)
            column.write_direct_chunk((self._chunk_start,), chunk)
