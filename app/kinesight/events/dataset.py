"""Recordings as a data set for PyTorch's `DataLoader`, or any other that indexes and pickles."""

import bisect
import operator
import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from kinesight.core.files import natural_order
from kinesight.events.processing import noise_filters
from kinesight.events.reader import EventReader
from kinesight.events.registry import TensorMaker
from kinesight.events.windows import load_until, open_reader, shifted
from kinesight.settings.events import EventSettings
from kinesight.settings.output import refuse_if_private
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES, TEXT_SUFFIXES
from kinesight_drivers.events.contents import holds_events, is_ros2_folder
from kinesight_drivers.events.layout import Events
from kinesight_drivers.recordings.names import is_segment_folder

AnyPath = str | os.PathLike[str]

_OPEN_READERS = 64


class EventDataset:
    """Each item is a tensor and its label, which is -1 if there is none.

    `source` is a recording, a list of them, or a folder; a folder's subfolders are the classes.
    An item is a whole recording, or with `window_ms` one window of it. `transform` changes the
    events before they become the tensor. Other keywords are settings, such as `tensor`.
    """

    def __init__(
        self,
        source: AnyPath | Sequence[AnyPath],
        settings: EventSettings | None = None,
        *,
        labels: Sequence[int] | None = None,
        transform: Callable[[Events], Events] | None = None,
        **options: Any,
    ) -> None:
        refuse_if_private(settings, "a data set would hold events")
        self.settings = settings = EventSettings.of(settings, **options)
        self.transform = transform
        TensorMaker(settings.tensor or "histo", 1, 1, settings)  # refuses a wrong name now
        self.classes: list[str] = []
        if isinstance(source, str | os.PathLike):
            self.paths, self.classes, found = _find(Path(source))
        else:
            self.paths, found = list(map(Path, source)), [-1] * len(source)
        self.labels = list(found if labels is None else labels)
        """One for each of `paths`."""
        if len(self.labels) != len(self.paths):
            raise ValueError(f"there are {len(self.labels)} labels for {len(self.paths)} files")
        has_windows = "window_ms" in settings.model_fields_set
        self._window_us = round(1000 * settings.window_ms) if has_windows else None
        self._readers: tuple[int, Callable[[Path], EventReader]] | None = None
        self._ends = list(accumulate(map(self._count_items, self.paths)))

    def __len__(self) -> int:
        return self._ends[-1] if self._ends else 0

    def __getitem__(self, index: int) -> tuple[Any, int]:
        index = range(len(self))[operator.index(index)]
        number = bisect.bisect_right(self._ends, index)
        with self._reader(self.paths[number]) as reader:
            size = reader.get_size()[::-1]
            length_us = self._window_us or _duration_us(reader)
            start_us = reader.start_us + (index - (number and self._ends[number - 1])) * length_us
            reader.seek_time(start_us)
            events = load_until(reader, start_us + length_us)
        # The filters and the tensor start afresh, so that an item does not depend on the order.
        for keep in noise_filters(self.settings, *size):
            events = keep(events)
        events = shifted(events, -start_us)
        if self.transform:
            events = self.transform(events)
        maker = TensorMaker(self.settings.tensor or "histo", *size, self.settings)
        return maker(events, length_us), self.labels[number]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_readers": None}

    def _count_items(self, path: Path) -> int:
        if self._window_us is None:
            return 1
        with self._reader(path) as reader:
            return 0 if reader.first_us is None else -(-_duration_us(reader) // self._window_us)

    def _reader(self, path: Path) -> EventReader:
        """Readers are kept for their bookmarks. A forked worker must not share their files."""
        if self._readers is None or self._readers[0] != os.getpid():
            settings = self.settings
            self._readers = (
                os.getpid(),
                lru_cache(_OPEN_READERS)(lambda at: open_reader(at, settings)),
            )
        return self._readers[1](path)


def _duration_us(reader: EventReader) -> int:
    return max((reader.last_us or 0) + 1 - reader.start_us, 1)


def _find(source: Path) -> tuple[list[Path], list[str], list[int]]:
    """The recordings, the names of the classes, and each recording's class."""
    source.stat()  # which names a missing one
    paths = _recordings(source)
    # Beside other recordings, text files are notes or labels.
    paths = [path for path in paths if path.suffix.lower() not in TEXT_SUFFIXES] or paths
    if not paths:
        raise ValueError(f"{source} holds no event recordings")
    places = [path.relative_to(source).parts for path in paths]
    classes = list(dict.fromkeys(parts[0] for parts in places if len(parts) > 1))
    return paths, classes, [classes.index(parts[0]) if len(parts) > 1 else -1 for parts in places]


def _recordings(path: Path) -> list[Path]:
    if not path.is_dir() or is_segment_folder(path) or is_ros2_folder(path):
        return [path] if path.is_dir() or path.suffix.lower() in EVENT_SUFFIXES else []
    inside = sorted((each for each in path.iterdir() if each.name[0] != "."), key=natural_order)
    return [found for each in inside for found in _recordings(each) if holds_events(found)]
