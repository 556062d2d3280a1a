"""The event recordings and pose clips on disk: in a folder for each class, or with label files."""

import logging
import math
import os
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinesight.clips import EventClip, PoseClip, read_clip
from kinesight.core.files import natural_order, readable_name
from kinesight.events.windows import load_until, open_reader
from kinesight.settings.events import EventSettings
from kinesight.sparse.inputs.poses import Movement
from kinesight.sparse.training.label_files import (
    LabelledRange,
    find_label_files,
    is_label_file,
    read_label_files,
)
from kinesight.sparse.training.splits import files_under
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES, TEXT_SUFFIXES
from kinesight_drivers.events.contents import is_event_archive
from kinesight_drivers.events.layout import (
    EVENT_DTYPE,
    Events,
    as_events,
    as_words,
    check_inside,
    from_words,
    join,
)

log = logging.getLogger(__name__)

_PIECE_US = 10_000_000
_OVERRUN_US = 5_000_000
"""A range may end this long after the last event. Any more is probably a mistake of units."""


class Spool:
    """Decoded events in a temporary file, so that a data set need not fit in memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the data set
        weakref.finalize(self, self._file.close)

    def add(self, events: Events) -> range:
        start = self._file.seek(0, os.SEEK_END) // EVENT_DTYPE.itemsize
        self._file.write(events.view(np.uint8).data)
        return range(start, start + len(events))

    def read(self, span: range) -> Events:
        events = np.empty(len(span), EVENT_DTYPE)
        self._file.seek(span.start * EVENT_DTYPE.itemsize)
        self._file.readinto(events.view(np.uint8).data)
        return events


class Spooled(NamedTuple):
    span: range
    size: tuple[int, int]
    is_size_stated: bool
    """If false, `size` is only the extent of this recording's events."""
    duration_us: int

    def size_beside(self, sensor: tuple[int, int]) -> tuple[int, int]:
        if self.is_size_stated:
            return self.size
        return max(self.size[0], sensor[0]), max(self.size[1], sensor[1])


class ClassFile(NamedTuple):
    path: Path
    label: str
    source: str
    """What it was cut from. Clips of one source resemble each other, and stay in one split."""
    content: Spooled | Movement


def read_split(folder: Path, spool: Spool, reading: EventSettings) -> Iterator[ClassFile]:
    """`folder` may also be one recording or label file."""
    classes = _class_files(folder) if folder.is_dir() else {}
    tables = find_label_files(folder)
    # A table with a fitting name may be a run's results, or a data set's list of its files.
    usable = list(filter(is_label_file, tables))
    for table in sorted(set(tables) - set(usable)) if usable else ():
        log.warning("%s is left out: it has no columns start, end and label", table)
    ranges = read_label_files(usable if usable or any(classes.values()) else tables)
    for path, listed in ranges.items():
        yield from _read_ranges(path, listed, spool, reading)
    if ranges:
        return
    for name, paths in classes.items():
        if not paths and any(classes.values()):
            log.warning("%s is left out: it has no event recordings or clips", folder / name)
        for path in _without_notes(paths):
            source, content = _read_file(path, spool, reading)
            if content is None:
                log.warning("%s is left out: it has no events", path)
            else:
                yield ClassFile(path, readable_name(Path(name)), source, content)


def _read_ranges(
    path: Path, ranges: list[LabelledRange], spool: Spool, reading: EventSettings
) -> Iterator[ClassFile]:
    with open_reader(path, reading) as reader:
        size, is_size_stated = reader.get_size()[::-1], bool(reader.stated_size)
        first_us, last_us = reader.start_us, reader.last_us or reader.start_us
        for each in ranges:
            zero_us = 0 if each.on_own_clock else first_us
            start_us, end_us = zero_us + each.start_us, zero_us + each.end_us
            if start_us > last_us or not first_us < end_us <= last_us + _OVERRUN_US:
                extent = f"{(last_us - first_us) / 1e6:g} s long"
                if each.on_own_clock:
                    extent = f"from {first_us} to {last_us} us"
                raise ValueError(f"{each.where}: the range is outside {path}, which is {extent}")
            if start_us < reader.current_time:
                reader.seek_time(start_us)
            while reader.current_time < start_us:  # Some formats seek by reading from their start.
                reader.load_delta_t(min(start_us - reader.current_time, _PIECE_US))
            # Equal pieces, so that memory does not grow with the range.
            pieces = math.ceil((end_us - start_us) / _PIECE_US)
            found = 0
            for piece in range(1, pieces + 1):
                events = load_until(reader, start_us + (end_us - start_us) * piece // pieces)
                if content := _spooled(path, events, size, is_size_stated, spool):
                    found += 1
                    yield ClassFile(path, each.label, each.where, content)
            if not found:
                log.warning("%s is left out: the range has no events", each.where)


def _class_files(folder: Path) -> dict[str, list[Path]]:
    """Each class's recordings and clips. Files beside the class folders are notes and lists."""
    found: dict[str, list[Path]] = {
        each.name: [] for each in folder.iterdir() if each.is_dir() and each.name[0] != "."
    }
    for path in files_under(folder, EVENT_SUFFIXES):
        if path.parent != folder:
            found[path.relative_to(folder).parts[0]].append(path)
    return {name: found[name] for name in sorted(found, key=natural_order)}


def _without_notes(paths: list[Path]) -> list[Path]:
    """Leave out text files that are probably notes.

    Text files count as events only in a class that has no other files, and then only those with the
    most common suffix.
    """
    endings = Counter(path.suffix.lower() for path in paths)
    wanted = endings.keys() - TEXT_SUFFIXES or {ending for ending, _ in endings.most_common(1)}
    if notes := [path for path in paths if path.suffix.lower() not in wanted]:
        log.warning("taking %d text file(s) for notes, such as %s", len(notes), notes[0])
    return [path for path in paths if path.suffix.lower() in wanted]


def _read_file(
    path: Path, spool: Spool, reading: EventSettings
) -> tuple[str, Spooled | Movement | None]:
    """What the file was cut from, and its content unless it is empty."""
    if path.suffix.lower() != ".npz" or is_event_archive(path):
        with open_reader(path, reading) as reader:
            size, is_size_stated = reader.get_size()[::-1], bool(reader.stated_size)
            return str(path), _spooled(path, join(list(reader)), size, is_size_stated, spool)
    clip = read_clip(path)
    if isinstance(clip, EventClip):
        size = clip.width, clip.height
        return clip.source, _spooled(path, as_events(clip.events), size, True, spool)
    if isinstance(clip, PoseClip):
        return clip.source, Movement(clip.keypoints, clip.t_us)
    raise ValueError(f"{path} is a clip of video frames: cut clips of poses or events instead")


def _spooled(
    path: Path, events: Events, size: tuple[int, int], is_size_stated: bool, spool: Spool
) -> Spooled | None:
    if not len(events):
        return None
    try:
        check_inside(events, *size)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    times = events["t"]
    if (times[1:] < times[:-1]).any():
        events = from_words(as_words(events).take(times.argsort(kind="stable"), axis=0))
    return Spooled(spool.add(events), size, is_size_stated, int(np.ptp(times)) + 1)
