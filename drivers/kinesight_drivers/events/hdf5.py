"""HDF5 files: one dataset for each column (DSEC, M3ED), or one table (Metavision, MVSEC)."""

import bisect
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events import ecf, hdf5_streams
from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints
from kinesight_drivers.events.hdf5_chunks import filters_of, is_ecf, quickest
from kinesight_drivers.events.layout import EVENT_DTYPE, MAX_TIME_US, TRIGGER_DTYPE
from kinesight_drivers.events.table import Slicer, TableFile, array_layout, slicer

VERSION_KEY = "kinesight_events_version"
VERSION = 1
TRIGGERS = "EXT_TRIGGER/events"


class Hdf5File(TableFile):
    format = "hdf5"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        with self._file() as file:
            if np.any(file.attrs.get(VERSION_KEY, VERSION) != VERSION):
                raise ValueError("was written by a newer Kinesight: upgrade to read it")
            stream = self._find_stream(file)
            node = file[stream]
            columns = isinstance(node, h5py.Group) and hdf5_streams.column_names(node)
            self._names = columns[1] if columns else {"rows": stream}
            datasets = [file[name] for name in self._names.values()]
            self._is_ecf = not columns and is_ecf(node)
            for dataset in () if self._is_ecf else datasets:
                _require_codecs(dataset)
            self._count_rows([dataset.shape for dataset in datasets])
            self._layout = columns[0] if columns else array_layout(quickest(node), hints)

            if not datasets[0].chunks:
                self.block_events = 4 * BLOCK_EVENTS  # since each call of h5py is costly
            elif (rows := datasets[0].chunks[0]) < 8 * BLOCK_EVENTS:
                self.block_events = rows * max(self.block_events // rows, 1)

            nodes = hdf5_streams.surroundings(file, stream)
            self.size = hdf5_streams.stated_size(nodes)
            if (offset := hdf5_streams.nearest(nodes, "t_offset")) is not None:
                self.offset_us = int(np.asarray(offset).item())
                if abs(self.offset_us) > MAX_TIME_US:
                    raise ValueError(f"its t_offset of {self.offset_us} is not microseconds")
            self._frames = _frame_datasets(nodes)
            is_usual = offset is not None or bool(datasets[0].dtype.names)
        self._choose_scale(self._layout, "us" if is_usual else None)

    def _find_stream(self, file: Any) -> str:
        if streams := hdf5_streams.find_streams(file):
            return self._choose_stream(streams)
        if getattr(file.get("data"), "ndim", 0) == 4:
            raise ValueError(
                "holds tensors, not events: use the recording that they were made from"
            )
        raise ValueError(
            "has neither a group with x, y, p and t nor a table of events; "
            f"it holds {', '.join(map(str, list(file)[:8])) or 'nothing'}"
        )

    @contextmanager
    def _file(self) -> Iterator[Any]:
        try:
            with h5py.File(self.path, "r") as file:
                yield file
        except (OSError, KeyError, RuntimeError, TypeError) as error:
            state = "was cut short" if "truncated" in str(error) else "is damaged or not HDF5"
            raise ValueError(f"{state} ({error})") from None

    @contextmanager
    def _open(self) -> Iterator[Slicer]:
        with self._file() as file:
            yield slicer(
                {role: quickest(file[at]) for role, at in self._names.items()}, self._layout
            )

    def _event_blocks(self, file: Any, from_us: int | None) -> Iterator[Block]:
        if not self._is_ecf or self.offset_us or self.hints.time_unit or self.hints.columns:
            yield from super().blocks(from_us)
            return
        done = self._index_at(from_us)
        # `room` is looked up for each chunk, since the reader may replace it meanwhile.
        for events in ecf.read_chunks(file[self._names["rows"]], done, lambda n: self.room(n)):
            done += len(events)
            yield Block(events, done / self.count)

    def frames(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        if self._frames:
            with self._file() as file:
                pictures, times = (file[name] for name in self._frames)
                for index, t_us in enumerate(self.scale.us(times[:]).tolist()):
                    yield int(t_us) + self.offset_us, pictures[index]

    def count_frames(self) -> int:
        with self._file() as file:
            return len(file[self._frames[0]]) if self._frames else 0

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        with self._file() as file:
            stored = file.get(TRIGGERS, ())
            start = 0
            if from_us is not None:
                start = bisect.bisect_left(stored, from_us, key=lambda trigger: trigger["t"])
            for block in self._event_blocks(file, from_us):
                stop = len(stored)
                if stop and block.progress < 1:
                    last_us = block.events["t"][-1]
                    stop = bisect.bisect_right(stored, last_us, start, key=lambda each: each["t"])
                yield block._replace(triggers=_triggers(stored, start, stop))
                start = stop
            for rest in range(start, len(stored), BLOCK_EVENTS):
                stop = min(rest + BLOCK_EVENTS, len(stored))
                yield Block(np.empty(0, EVENT_DTYPE), 1.0, _triggers(stored, rest, stop))


def _triggers(stored: Any, start: int, stop: int) -> Any:
    triggers = np.zeros(stop - start, TRIGGER_DTYPE)
    if len(triggers):
        rows = stored[start:stop]
        for name in ("p", "t", "id"):
            triggers[name] = rows[name]
    return triggers


def _frame_datasets(nodes: list[Any]) -> tuple[str, str] | None:
    """MVSEC keeps a DAVIS camera's grey frames beside its events."""
    pictures, times = (hdf5_streams.nearest(nodes, name) for name in ("image_raw", "image_raw_ts"))
    if pictures is None or times is None or pictures.ndim != 3 or pictures.dtype != np.uint8:
        return None
    return (pictures.name, times.name) if times.shape == pictures.shape[:1] else None


def _require_codecs(dataset: Any) -> None:
    for code in filters_of(dataset):
        if not h5py.h5z.filter_avail(code):
            with suppress(ModuleNotFoundError):
                import_module("hdf5plugin")  # registers Blosc, which DSEC uses, and others
        if h5py.h5z.filter_avail(code):
            continue
        if not sys.modules.get("hdf5plugin"):
            raise ValueError(
                f"is compressed with HDF5 filter {code}. Blosc and other codecs come with the hdf5 "
                "extra: in Kinesight's source folder, run pip install '.[hdf5]'"
            )
        raise ValueError(f"needs HDF5 filter {code}: install it and set HDF5_PLUGIN_PATH")
