"""Reading an HDF5 dataset's chunks ourselves, where that is quicker or needs no plugin."""

from typing import Any

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from kinesight_drivers.events import ecf
from kinesight_drivers.events.layout import EVENT_DTYPE, join
from kinesight_drivers.jit import kernel

_SHUFFLE, _DEFLATE = h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE
_InflateError: Any = isal_zlib.error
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
    if dataset.ndim == 1 and dataset.dtype.kind in "iuf" and dataset.dtype.isnative:
        chunk_bytes = (dataset.chunks or (0,))[0] * dataset.dtype.itemsize
        is_deflated = filters_of(dataset) in ((_DEFLATE,), (_SHUFFLE, _DEFLATE))
        if is_deflated and _MIN_CHUNK_BYTES <= chunk_bytes <= _MAX_CHUNK_BYTES:
            return _DeflatedColumn(dataset)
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
    for i in range(len(out)):
        value = np.uint64(0)
        for byte in range(out.itemsize):
            value |= np.uint64(planes[byte, i]) << np.uint64(8 * byte)
        out[i] = value


class _DeflatedColumn:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.dtype, self.shape, self.ndim = dataset.dtype, dataset.shape, 1
        (self._length,) = dataset.chunks
        self._is_shuffled = _SHUFFLE in filters_of(dataset) and self.dtype.itemsize > 1
        self._held: tuple[int, NDArray[Any]] = -1, np.empty(0, self.dtype)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self.shape[0])
        parts = [np.empty(0, self.dtype)]
        for first in range(start - start % self._length, stop, self._length):
            if self._held[0] != first:
                self._held = first, self._chunk(first)
            parts.append(self._held[1][max(start - first, 0) : stop - first])
        return parts[1] if len(parts) == 2 else np.concatenate(parts)

    def _chunk(self, first: int) -> NDArray[Any]:
        """HDF5 itself reads a chunk that is unwritten, unfiltered or damaged."""
        wanted = self._length * self.dtype.itemsize
        try:
            skipped_filters, stored = self._dataset.id.read_direct_chunk((first,))
            inflater = isal_zlib.decompressobj()
            data = b"" if skipped_filters else inflater.decompress(stored, wanted + 1)
        except (OSError, RuntimeError, _InflateError):
            data = b""
        if len(data) != wanted or not inflater.eof:
            return np.asarray(self._dataset[first : first + self._length])
        if not self._is_shuffled:
            return np.frombuffer(data, self.dtype)
        values: NDArray[Any] = np.empty(self._length, self.dtype)
        planes = np.frombuffer(data, np.uint8).reshape(-1, self._length)
        _unshuffle(planes, values.view(f"u{self.dtype.itemsize}"))
        return values
