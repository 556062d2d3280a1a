"""An HDF5 file of growing columns that is valid after every write, so a kill cannot damage it.

The HDF5 library updates its chunk indexes in place, over several writes. Its SWMR mode orders those
writes, but leaves a killed file marked as open, which other programs then refuse. So the library
only makes the empty file here. We add the chunks and their indexes where no reader looks yet, and
then make them visible with one write to the file's first page.

The indexes are the "version 1 B-trees" of the HDF5 file format specification.
"""

import fcntl
import os
import struct
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PAGE_BYTES = 4096
_UNDEFINED = 2**64 - 1
_END_OF_FILE_AT = 40  # in a superblock of version 0
_CHILDREN = 64
_NODE_HEAD = struct.Struct("<4sBBHQQ")
_KEY = struct.Struct("<I4xQ8x")
_ADDRESS = struct.Struct("<Q")
_NODE_BYTES = _NODE_HEAD.size + (_CHILDREN + 1) * _KEY.size + _CHILDREN * _ADDRESS.size

Store = Callable[[bytes], int]
"""Puts bytes in the file, and returns their address."""


class _Child(NamedTuple):
    """A chunk, or a node with the size and first row of its first chunk."""

    size: int
    first_row: int
    address: int


class _ChunkIndex:
    """One column's B-tree. Full nodes are in the file; each level's last node is held here."""

    def __init__(self) -> None:
        self.levels: list[list[_Child]] = [[]]

    def added(self, chunk: _Child, end_row: int, store: Store) -> "_ChunkIndex":
        """A new index, so that this one stays as it is if the disk is full."""
        index = _ChunkIndex()
        index.levels = [*self.levels, []]
        for level, children in enumerate(index.levels):
            index.levels[level] = children = [*children, chunk]
            if len(children) < _CHILDREN:
                break
            chunk, index.levels[level] = _store_node(level, children, end_row, store), []
        if not index.levels[-1]:
            index.levels.pop()
        return index

    def store_root(self, last: list[_Child], end_row: int, store: Store) -> int:
        """Store the unfinished nodes, with `last` as further chunks. Return the root's address."""
        for level, children in enumerate(self.levels):
            if children or last:
                last = [_store_node(level, children + last, end_row, store)]
        return last[0].address if last else _UNDEFINED


def _store_node(level: int, children: list[_Child], end_row: int, store: Store) -> _Child:
    node = _NODE_HEAD.pack(b"TREE", 1, level, len(children), _UNDEFINED, _UNDEFINED)
    for size, first_row, address in children:
        node += _KEY.pack(size, first_row) + _ADDRESS.pack(address)
    node += _KEY.pack(0, end_row)
    return children[0]._replace(address=store(node.ljust(_NODE_BYTES, b"\0")))


class GrowingFile:
    """`empty` is a file in HDF5's earliest format. Its empty, unlimited, chunked 1-D datasets are
    the columns, and `header_addresses` are those of their object headers."""

    def __init__(
        self, path: Path, empty: bytes, header_addresses: Sequence[int], chunk_rows: int
    ) -> None:
        no_rows = struct.pack("<QQ", 0, _UNDEFINED)  # the length and the greatest length
        no_index = struct.pack("<QI", _UNDEFINED, chunk_rows)
        self._first_page = bytearray(empty[:_PAGE_BYTES])
        self._length_places = [self._first_page.index(no_rows, at) for at in header_addresses]
        self._index_places = [self._first_page.index(no_index, at) for at in header_addresses]
        self._indexes = [_ChunkIndex() for _ in header_addresses]
        self._chunk_rows = chunk_rows
        self._whole_rows = self._end = 0
        # A commit's unfinished chunks and nodes go into the oldest of three areas. The last commit
        # needs one of the others, and after a power cut the commit before it may need the third.
        self._areas = deque([range(0)] * 3)
        self._path = path
        self._file = path.open("wb", buffering=0)
        with suppress(OSError):  # HDF5's own lock, which keeps readers out of areas that are reused
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._append(empty)
        self._publisher = ThreadPoolExecutor(1, "hdf5")
        self._publishing: list[Future[None]] = []

    def add(self, chunks: Sequence[bytes]) -> None:
        """Add one whole chunk to each column. Readers see it after the next `commit`."""
        first, end = self._whole_rows, self._whole_rows + self._chunk_rows
        self._indexes = [
            index.added(_Child(len(chunk), first, self._append(chunk)), end, self._append)
            for index, chunk in zip(self._indexes, chunks, strict=True)
        ]
        self._whole_rows = end

    def commit(self, chunks: Sequence[bytes], rows: int) -> None:
        """Make all whole chunks visible, and after them `rows` rows of these unfinished ones.

        That happens once they are on the disk. Only the next commit, or `close`, waits for it.
        """
        self._wait()
        nodes = sum(len(index.levels) for index in self._indexes)
        area = self._spare_area(sum(map(len, chunks)) + nodes * _NODE_BYTES)
        content = bytearray()

        def store(data: bytes) -> int:
            content.extend(data)
            return area.start + len(content) - len(data)

        end_row = self._whole_rows + (self._chunk_rows if rows else 0)
        for column, (index, chunk) in enumerate(zip(self._indexes, chunks, strict=True)):
            last = [_Child(len(chunk), self._whole_rows, store(chunk))] if rows else []
            root = index.store_root(last, end_row, store)
            _ADDRESS.pack_into(self._first_page, self._index_places[column], root)
            _ADDRESS.pack_into(
                self._first_page, self._length_places[column], self._whole_rows + rows
            )
        _ADDRESS.pack_into(self._first_page, _END_OF_FILE_AT, self._end)
        self._write(content, area.start)
        self._publishing.append(self._publisher.submit(self._publish))

    def close(self) -> None:
        with self._file, self._publisher:
            self._wait()

    def _publish(self) -> None:
        os.fsync(self._file.fileno())  # or a power cut could keep the first page and lose the rest
        self._write(self._first_page, 0)
        self._areas.rotate(-1)

    def _wait(self) -> None:
        if self._publishing:
            self._publishing.pop().result()

    def _spare_area(self, size: int) -> range:
        if len(self._areas[0]) < size:
            size = max(size, 2 * len(self._areas[0]))
            self._areas[0] = range(self._append(bytes(size)), self._end)
        return self._areas[0]

    def _append(self, data: bytes) -> int:
        self._write(data, self._end)
        self._end += len(data)
        return self._end - len(data)

    def _write(self, data: bytes | bytearray, address: int) -> None:
        done = 0
        try:
            while done < len(data):
                done += os.pwrite(self._file.fileno(), data[done:], address + done)
        except OSError as error:
            error.filename = str(self._path)
            raise
