"""What NPY and HDF5 share: four columns of any numeric type, read by slices."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from kinesight_drivers.events.columns import (
    Column,
    Layout,
    SplitRows,
    layout_by_hint,
    layout_by_names,
    layout_by_values,
)
from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints, IndexedFile
from kinesight_drivers.events.layout import EventValueError, make_events
from kinesight_drivers.events.time_scale import TimeScale

Slicer = Callable[[int, int, str], Mapping[str, Column]]


class TableFile(IndexedFile):
    offset_us = 0
    scale: TimeScale
    block_events = BLOCK_EVENTS
    """Blocks end at multiples of this, so a format can make them fit its chunks."""

    @abstractmethod
    def _open(self) -> AbstractContextManager[Slicer]:
        """Yields a function from a range of rows and some of `xypt` to those columns."""

    def _count_rows(self, shapes: list[tuple[int, ...]]) -> None:
        if len(set(shapes)) > 1 or not shapes[0]:
            raise ValueError(f"its x, y, p and t are not columns of one length: {set(shapes)}")
        self.count = shapes[0][0]

    def _choose_scale(self, layout: Layout, usual_unit: str | None = None) -> None:
        """`usual_unit` is that of the programs that write such files, for whole numbers."""
        with self._open() as rows:
            sample = rows(0, min(self.count, BLOCK_EVENTS), "xypt")
        if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in sample.values()):
            raise ValueError("its x, y, p and t are not all plain numbers")
        self.scale = TimeScale(self.hints.time_unit or layout.unit, sample["t"])
        if self.scale.assumed and self.scale.assumed != usual_unit:
            self.assumed["time_unit"] = self.scale.assumed
            self.scale.check_assumption(self._times(sample["t"]), is_excerpt_usual=True)

    def _times(self, first: Column) -> Iterator[Column]:
        yield first
        with self._open() as rows:
            for start in range(len(first), self.count, BLOCK_EVENTS):
                yield rows(start, min(start + BLOCK_EVENTS, self.count), "t")["t"]

    @contextmanager
    def _clock(self) -> Iterator[Callable[[int], int]]:
        with self._open() as rows:

            def time_at(index: int) -> int:
                time = self.scale.us(rows(index, index + 1, "t")["t"])
                return int(make_events(0, 0, 0, time)["t"][0]) + self.offset_us

            yield time_at

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        with self._open() as rows:
            start = self._index_at(from_us)
            while start < self.count:
                stop = min(start - start % self.block_events + self.block_events, self.count)
                yield self._block(rows, start, stop)
                start = stop

    def _block(self, rows: Slicer, start: int, stop: int) -> Block:
        try:
            events = self.scale.events(rows(start, stop, "xypt"), self.offset_us, self.room)
            return Block(events, stop / self.count)
        except EventValueError as error:
            raise EventValueError(start + error.index, error.problem) from None


def is_table(name: str, array: Any, is_alone: bool) -> bool:
    """Whether an array among others holds events, with one in each row."""
    if array.dtype.names:
        with suppress(ValueError):
            return len(array.shape) == 1 and bool(layout_by_names(array.dtype.names))
        return False
    is_wide_enough = len(array.shape) == 2 and 4 <= array.shape[1] <= 8
    return is_wide_enough and (is_alone or "event" in name.lower())


def slicer(arrays: Mapping[str, Any], layout: Layout) -> Slicer:
    """For one array called `rows`, or an array for each of x, y, p and t."""
    if "rows" in arrays:
        return lambda a, b, _: SplitRows(arrays["rows"][a:b], layout)
    return lambda a, b, roles: {role: arrays[role][a:b] for role in roles}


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
