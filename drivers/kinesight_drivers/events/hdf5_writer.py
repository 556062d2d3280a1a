"""Writing DSEC's HDF5 layout, shuffled and deflated, which any HDF5 library reads.

We shuffle and deflate each chunk ourselves, which is several times quicker than HDF5's filters.
"""

from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from kinesight_drivers.events.hdf5 import TRIGGERS, VERSION, VERSION_KEY
from kinesight_drivers.events.hdf5_growing import GrowingFile
from kinesight_drivers.events.layout import Events, Words, as_words, new_words
from kinesight_drivers.events.writers import EventWriter, Size
from kinesight_drivers.jit import kernel

_CHUNK_EVENTS = 1 << 15
_COLUMNS = {"x": "<u2", "y": "<u2", "p": "u1", "t": "<i8"}
_COLUMN_PLANES = (slice(0, 2), slice(2, 4), slice(4, 5), slice(5, 13))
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


def warm_up() -> None:
    """Compile the kernel before a camera starts, so that no events are dropped meanwhile."""
    _shuffle(new_words(0), np.zeros((_PLANES, 0), np.uint8), 0)


def _empty_file(size: Size) -> tuple[bytes, list[int]]:
    """A file with no events, and the address of each column's header."""
    content = BytesIO()
    with h5py.File(content, "w", libver="earliest") as file:
        columns = [
            file.create_dataset(
                f"events/{name}",
                (0,),
                dtype,
                maxshape=(None,),
                chunks=(_CHUNK_EVENTS,),
                compression="gzip",
                compression_opts=1,
                shuffle=True,
            )
            for name, dtype in _COLUMNS.items()
        ]
        addresses = [h5py.h5o.get_info(column.id).addr for column in columns]
        file.attrs[VERSION_KEY] = VERSION
        if size:
            file.attrs["geometry"] = f"{size[0]}x{size[1]}"
        file["t_offset"] = np.int64(0)
    return content.getvalue(), addresses


class Hdf5Writer(EventWriter):
    def __init__(self, path: Path, size: Size) -> None:
        self._file = GrowingFile(path, *_empty_file(size), _CHUNK_EVENTS)
        self._planes = np.zeros((_PLANES, _CHUNK_EVENTS), np.uint8)
        self._filled = 0

    def write(self, events: Events) -> None:
        words = as_words(events)
        while len(words):
            room = _CHUNK_EVENTS - self._filled
            part, words = words[:room], words[room:]
            _shuffle(part, self._planes, self._filled)
            self._filled += len(part)
            if self._filled == _CHUNK_EVENTS:
                self._file.add(self._chunks())
                self._filled = 0

    def flush(self) -> None:
        self._planes[:, self._filled :] = 0
        self._file.commit(self._chunks(), self._filled)

    def _chunks(self) -> list[bytes]:
        return [isal_zlib.compress(self._planes[planes].data, 1) for planes in _COLUMN_PLANES]


def add_triggers(path: Path, triggers: Events) -> None:
    """Add triggers to a finished file."""
    with h5py.File(path, "r+") as file:
        file.create_dataset(TRIGGERS, data=triggers, compression="gzip")
