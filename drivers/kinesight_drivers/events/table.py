"""What NPY and HDF5 share: four columns of any numeric type, read by slices."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from kinesight_drivers.events.columns import (
    Column,
    Layout,
    TimeScale,
    layout_by_hint,
    layout_by_names,
    layout_by_values,
)
from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints, IndexedFile
from kinesight_drivers.events.layout import EventValueError, make_events

Slicer = Callable[[int, int, str], Mapping[str, Column]]
_TABLE_BLOCK_EVENTS = 4 * BLOCK_EVENTS


class TableFile(IndexedFile):
    offset_us = 0
    scale: TimeScale

    @abstractmethod
    def _open(self) -> AbstractContextManager[Slicer]:
        """Yields a function from a range of rows and some of `xypt` to those columns."""

    def _choose_scale(self, layout: Layout) -> None:
        with self._open() as rows:
            sample = rows(0, min(self.count, BLOCK_EVENTS), "xypt")
        if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in sample.values()):
            raise ValueError("its x, y, p and t are not all plain numbers")
        self.scale = TimeScale(self.hints.time_unit or layout.unit, sample["t"])

    @contextmanager
    def _clock(self) -> Iterator[Callable[[int], int]]:
        with self._open() as rows:

            def time_at(index: int) -> int:
                time = self.scale.us(rows(index, index + 1, "t")["t"], self.offset_us)
                return int(make_events(0, 0, 0, time)["t"][0])

            yield time_at

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        with self._open() as rows:
            for start in range(self._index_at(from_us), self.count, _TABLE_BLOCK_EVENTS):
                yield self._block(rows, start, min(start + _TABLE_BLOCK_EVENTS, self.count))

    def _block(self, rows: Slicer, start: int, stop: int) -> Block:
        try:
            return Block(
                self.scale.events(rows(start, stop, "xypt"), self.offset_us), stop / self.count
            )
        except EventValueError as error:
            raise EventValueError(start + error.index, error.problem) from None


def array_layout(array: Any, hints: Hints) -> Layout:
    """The layout of a structured `[n]` or a plain `[n, columns]` array or dataset."""
    names = array.dtype.names
    if names and array.ndim == 1:
        layout = layout_by_hint(hints, len(names)) or layout_by_names(names)
        if layout is None:
            raise ValueError(
                f"has the fields {', '.join(names)}: say which are x, y, p and t with --columns"
            )
        return layout
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise ValueError(
            f"holds {array.dtype} {list(array.shape)}, not events: they have the fields "
            "x, y, p and t, or four columns"
        )
    return layout_by_hint(hints, array.shape[1]) or layout_by_values(array[:BLOCK_EVENTS])


def split_columns(rows: Column, layout: Layout) -> dict[str, Column]:
    names = rows.dtype.names
    return {
        role: rows[names[place]] if names else rows[:, place]
        for role, place in layout.places.items()
    }
