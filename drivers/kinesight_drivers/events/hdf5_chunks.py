"""Reading an HDF5 dataset's chunks ourselves, where that is quicker or needs no plugin."""

from contextlib import suppress
from typing import Any

import h5py
import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from kinesight_drivers.events import ecf, lzf
from kinesight_drivers.events.layout import EVENT_DTYPE, join
from kinesight_drivers.jit import kernel

_SHUFFLE, _DEFLATE, _LZF = h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_LZF
_OUR_FILTERS = ((), (_DEFLATE,), (_LZF,), (_SHUFFLE, _DEFLATE), (_SHUFFLE, _LZF))
_UNREADABLE: Any = (OSError, RuntimeError, igzip_lib.IsalError)
_RUN = 1024
_MIN_CHUNK_BYTES, _MAX_CHUNK_BYTES = 1 << 12, 1 << 26


def filters_of(dataset: Any) -> tuple[int, ...]:
    creation = dataset.id.get_create_plist()
    return tuple(creation.get_filter(index)[0] for index in range(creation.get_nfilters()))


def is_ecf(dataset: Any) -> bool:
    is_flat = dataset.ndim == 1 and dataset.dtype == EVENT_DTYPE
    return is_flat and filters_of(dataset) == (ecf.FILTER,)


def quickest(dataset: Any) -> Any:
    """The dataset, or something that gives the same slices of its rows."""
    if is_ecf(dataset):
        return _EcfRows(dataset)
    is_plain = dataset.dtype.kind in "iuf" and dataset.id.get_type() == h5py.h5t.py_create(
        dataset.dtype
    )
    if dataset.ndim == 1 and is_plain and dataset.dtype.isnative:
        chunk_bytes = (dataset.chunks or (0,))[0] * dataset.dtype.itemsize
        if (
            filters_of(dataset) in _OUR_FILTERS
            and _MIN_CHUNK_BYTES <= chunk_bytes <= _MAX_CHUNK_BYTES
        ):
            return _ChunkedColumn(dataset)
    return dataset


class _EcfRows:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.dtype, self.shape, self.ndim = dataset.dtype, dataset.shape, 1

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self.shape[0])
        parts, missing, chunks = [], stop - start, ecf.read_chunks(self._dataset, start)
        while missing > 0:
            parts.append(next(chunks)[:missing])
            missing -= len(parts[-1])
        return join(parts)


@kernel
def _unshuffle(planes: NDArray[np.uint8], out: NDArray[Any]) -> None:
    """Each row of `planes` holds one byte of every value, the lowest first."""
    for start in range(0, len(out), _RUN):
        run = out[start : start + _RUN]
        run[:] = 0
        for byte in range(len(planes)):
            plane, shift = planes[byte, start : start + _RUN], np.uint64(8 * byte & 63)
            for i in range(len(run)):
                run[i] |= np.uint64(plane[i]) << shift


def _inflate(stored: bytes, size: int) -> NDArray[np.uint8] | None:
    inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_ZLIB)
    data = inflater.decompress(stored, size + 1)
    return np.frombuffer(data, np.uint8) if inflater.eof else None


class _ChunkedColumn:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.dtype, self.shape, self.ndim = dataset.dtype, dataset.shape, 1
        (self._length,) = dataset.chunks
        self._filters = filters_of(dataset)
        self._held: tuple[int, NDArray[Any]] = -1, np.empty(0, self.dtype)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self.shape[0])
        parts = []
        for first in range(start - start % self._length, stop, self._length):
            if self._held[0] != first:
                self._held = first, self._chunk(first)
            parts.append(self._held[1][max(start - first, 0) : stop - first])
        return parts[0] if len(parts) == 1 else np.concatenate([self._held[1][:0], *parts])

    def _chunk(self, first: int) -> NDArray[Any]:
        """HDF5 itself reads a chunk that is unwritten, or that we find damaged."""
        size, data = self._length * self.dtype.itemsize, None
        with suppress(*_UNREADABLE):
            skipped, stored = self._dataset.id.read_direct_chunk((first,))
            applied = [each for bit, each in enumerate(self._filters) if not skipped >> bit & 1]
            if _DEFLATE in applied or _LZF in applied:
                data = (_inflate if _DEFLATE in applied else lzf.decompress)(stored, size)
            else:
                data = np.frombuffer(stored, np.uint8)
        if data is None or len(data) != size:
            return np.asarray(self._dataset[first : first + self._length])
        if _SHUFFLE not in applied or self.dtype.itemsize == 1:
            return np.asarray(data.view(self.dtype))
        values: NDArray[Any] = np.empty(self._length, self.dtype)
        data.setflags(write=False)
        _unshuffle(data.reshape(-1, self._length), values.view(f"u{self.dtype.itemsize}"))
        return values
