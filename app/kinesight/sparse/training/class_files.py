"""The event recordings and pose clips on disk, in a folder for each class."""

import logging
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
from kinesight.events.windows import open_reader
from kinesight.settings.events import EventSettings
from kinesight.sparse.inputs.poses import Movement
from kinesight.sparse.training.splits import files_under
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES, TEXT_SUFFIXES
from kinesight_drivers.events.layout import EVENT_DTYPE, Events, as_events, check_inside, join

log = logging.getLogger(__name__)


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
    for name, paths in _class_files(folder).items():
        for path in paths:
            source, content = _read_file(path, spool, reading)
            if content is None:
                log.warning("%s is left out: it has no events", path)
            else:
                yield ClassFile(path, readable_name(Path(name)), source, content)


def _class_files(folder: Path) -> dict[str, list[Path]]:
    """Each class's recordings and clips. Files beside the class folders are notes and lists."""
    found: dict[str, list[Path]] = {
        each.name: [] for each in folder.iterdir() if each.is_dir() and each.name[0] != "."
    }
    for path in files_under(folder, {".npz", *EVENT_SUFFIXES}):
        if path.parent != folder:
            found[path.relative_to(folder).parts[0]].append(path)
    if any(found.values()):
        for name in (name for name, paths in found.items() if not paths):
            log.warning("%s is left out: it has no event recordings or clips", folder / name)
    return {name: _without_notes(found[name]) for name in sorted(found, key=natural_order)}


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

    def spooled(events: Events, size: tuple[int, int], is_size_stated: bool) -> Spooled | None:
        if not len(events):
            return None
        try:
            check_inside(events, *size)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        duration_us = int(events["t"].max() - events["t"][0]) + 1
        return Spooled(spool.add(events), size, is_size_stated, duration_us)

    if path.suffix.lower() != ".npz":
        with open_reader(path, reading) as reader:
            size = reader.get_size()[::-1]
            return str(path), spooled(join(list(reader)), size, bool(reader.stated_size))
    clip = read_clip(path)
    if isinstance(clip, EventClip):
        return clip.source, spooled(as_events(clip.events), (clip.width, clip.height), True)
    if isinstance(clip, PoseClip):
        return clip.source, Movement(clip.keypoints, clip.t_us)
    raise ValueError(f"{path} is a clip of video frames: cut clips of poses or events instead")
