"""HDF5 files: one dataset for each column (DSEC), or one of records (Metavision)."""

import bisect
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kinesight_drivers.events.columns import layout_by_names
from kinesight_drivers.events.file import BLOCK_EVENTS, Block, Hints, find_size
from kinesight_drivers.events.layout import EVENT_DTYPE, TRIGGER_DTYPE
from kinesight_drivers.events.table import Slicer, TableFile, array_layout, split_columns

VERSION_KEY = "kinesight_events_version"
VERSION = 1
TRIGGERS = "EXT_TRIGGER/events"

_PLACES = ("CD/events", "events", "/")
_ECF_FILTER = 0x8ECF


class Hdf5File(TableFile):
    format = "hdf5"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        with self._file() as file:
            if np.any(file.attrs.get(VERSION_KEY, VERSION) != VERSION):
                raise ValueError("was written by a newer Kinesight: upgrade to read it")
            self._find_events(file)
            datasets = [file[name] for name in self._names.values()]
            for dataset in datasets:
                _require_codecs(dataset)
            shapes = {dataset.shape for dataset in datasets}
            if len(shapes) > 1 or not datasets[0].shape:
                raise ValueError(f"its x, y, p and t are not columns of one length: {shapes}")
            self.count = len(datasets[0])
            if "t_offset" in file:
                self.offset_us = int(np.asarray(file["t_offset"]).item())
            notes = (f"{key} {_text(value)}" for key, value in file.attrs.items())
            self.size = find_size("\n".join(notes))
        self._choose_scale(self._layout)

    def _find_events(self, file: Any) -> None:
        for place in _PLACES:
            node = file.get(place)
            if isinstance(node, h5py.Dataset):
                _require_codecs(node)
                self._layout, self._names = array_layout(node, self.hints), {"rows": place}
                return
            names = [name for name in node or () if isinstance(node.get(name), h5py.Dataset)]
            if layout := layout_by_names(names):
                self._layout = layout
                self._names = {role: node[names[i]].name for role, i in layout.places.items()}
                return
        if getattr(file.get("data"), "ndim", 0) == 4:
            raise ValueError(
                "holds tensors, not events: use the recording that they were made from"
            )
        raise ValueError(
            "has neither CD/events nor events/x, y, p and t; "
            f"it holds {', '.join(list(file)[:8]) or 'nothing'}"
        )

    @contextmanager
    def _file(self) -> Iterator[Any]:
        try:
            with h5py.File(self.path, "r") as file:
                yield file
        except (OSError, KeyError, RuntimeError) as error:
            state = "was cut short" if "truncated" in str(error) else "is damaged or not HDF5"
            raise ValueError(f"{state} ({error})") from None

    @contextmanager
    def _open(self) -> Iterator[Slicer]:
        with self._file() as file:
            datasets = {role: file[name] for role, name in self._names.items()}
            if "rows" in datasets:
                yield lambda a, b, _: split_columns(datasets["rows"][a:b], self._layout)
            else:
                yield lambda a, b, roles: {role: datasets[role][a:b] for role in roles}

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        with self._file() as file:
            stored = file.get(TRIGGERS, ())
            start = 0
            if from_us is not None:
                start = bisect.bisect_left(stored, from_us, key=lambda trigger: trigger["t"])
            for block in super().blocks(from_us):
                stop = len(stored)
                if block.progress < 1:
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


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _require_codecs(dataset: Any) -> None:
    creation = dataset.id.get_create_plist()
    for index in range(creation.get_nfilters()):
        code = creation.get_filter(index)[0]
        if not h5py.h5z.filter_avail(code):
            with suppress(ModuleNotFoundError):
                import_module("hdf5plugin")  # registers Blosc, which DSEC uses, and others
        if h5py.h5z.filter_avail(code):
            continue
        if code == _ECF_FILTER:
            raise ValueError(
                "is compressed with Prophesee's ECF codec, which is not installed: build "
                "prophesee-ai/hdf5_ecf and set HDF5_PLUGIN_PATH to it, or use the RAW file"
            )
        if not sys.modules.get("hdf5plugin"):
            raise ValueError(
                f"is compressed with HDF5 filter {code}. Blosc and other codecs come with the hdf5 "
                "extra: in Kinesight's source folder, run pip install '.[hdf5]'"
            )
        raise ValueError(f"needs HDF5 filter {code}: install it and set HDF5_PLUGIN_PATH")
