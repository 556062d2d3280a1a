"""An event recording's windows as a sequence to sample."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from kinesight.clips.clip import EventClip
from kinesight.clips.sequence import ClipSource, Indices
from kinesight.core.files import readable_name
from kinesight.events.windows import load_until, open_reader, shifted
from kinesight.settings.events import EventSettings
from kinesight_drivers.events.layout import Words, as_words, from_words

_WITHOUT_PADDING = (1 << 48) - 1
"""Clears an event's two padding bytes, which would otherwise make equal clips differ on disk."""


class EventWindows(ClipSource[EventClip]):
    """A recording as consecutive windows of `window_ms`, up to the one with its last event."""

    def __init__(
        self, path: str | os.PathLike[str], settings: EventSettings | None = None, **options: Any
    ) -> None:
        settings = EventSettings.of(settings, **options)
        self.name = readable_name(Path(path))
        self.window_us = round(1000 * settings.window_ms)
        with open_reader(Path(path), settings) as self._reader:
            last_us = self._reader.last_us
            self._height, self._width = self._reader.get_size()
        if last_us is None:
            raise ValueError(f"{path} holds no events")
        self._count = max(last_us - self._reader.start_us, 0) // self.window_us + 1

    def __len__(self) -> int:
        return self._count

    def _take(self, indices: Indices) -> EventClip:
        windows, size_bytes = {}, 0
        with self._reader:
            for index, uses in zip(*np.unique(indices, return_counts=True), strict=True):
                windows[index] = self._window(int(index), seek=index - 1 not in windows)
                size_bytes += int(uses) * windows[index].nbytes
                self._check_size(size_bytes)
        events = from_words(np.concatenate([windows[index] for index in indices]))
        starts_us = np.arange(len(indices), dtype=np.int64) * self.window_us
        events["t"] += starts_us.repeat([len(windows[index]) for index in indices])
        return EventClip(
            source=self.name,
            width=self._width,
            height=self._height,
            indices=indices,
            t_us=indices * self.window_us,
            window_us=self.window_us,
            events=events,
        )

    def _window(self, index: int, *, seek: bool) -> Words:
        """Its events in order of time, counted from its start."""
        start_us = self._reader.start_us + index * self.window_us
        if seek:
            self._reader.seek_time(start_us)
        words = as_words(shifted(load_until(self._reader, start_us + self.window_us), -start_us))
        words[:, 0] &= _WITHOUT_PADDING
        t_us = words[:, 1]
        # Sensors send some events a few microseconds out of order.
        return words[np.argsort(t_us, kind="stable")] if (t_us[1:] < t_us[:-1]).any() else words
