"""What every event file format offers to the reader."""

import bisect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.layout import NO_TRIGGERS, Allocator, Events, new_words

BLOCK_EVENTS = 1 << 15
"""Half a megabyte, so that a block is still in the cache when it is used."""
MAX_LATE_US = 5000
"""Real EVT3 streams step back by up to one TIME_HIGH, 4,096 us. More means an unsorted file."""


class Block(NamedTuple):
    events: Events
    progress: float
    """The part of the file that has been read, from 0 to 1."""
    triggers: Events = NO_TRIGGERS


@dataclass(frozen=True)
class Hints:
    """What the user says about a file that leaves it open."""

    columns: str | None = None
    time_unit: str | None = None
    stream: str | None = None
    size: tuple[int, int] | None = None


class EventFile(ABC):
    """A recording. The file is open only while `blocks` runs. Errors do not name the file."""

    format: str
    size: tuple[int, int] | None = None
    """Width and height, if the file states them."""
    origin_us: int | None = None
    """When the recording began, if the file states that."""
    damage: str | None = None
    """How the file was cut short; known at the latest when `blocks` has ended."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path = path
        self.hints = hints
        self.room: Allocator = new_words
        """Allocates decoded events. The reader may replace it, to decode into its own result."""
        self.assumed: dict[str, str] = {}
        """What the file leaves open and we had to assume, such as its `time_unit`."""
        self.streams: list[str] = []
        """The names of its event streams, in a format that can hold several."""
        self.stream: str | None = None
        """The one that is read."""

    @abstractmethod
    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        """Yield new arrays in file order, starting no later than the first event at `from_us`."""

    def _choose_stream(self, names: list[str]) -> str:
        """The stream that the user names in full or in part. By default, a stereo pair's left."""
        wanted = self.hints.stream
        if wanted is None and len(names) == 1:
            chosen = names
        else:
            part = "left" if wanted is None else wanted.strip("/")
            chosen = [name for name in names if name.strip("/") == part]
            chosen = chosen or [name for name in names if part.lower() in name.lower()]
        if len(chosen) != 1:
            listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
            raise ValueError(f"holds the event streams {listed}: name one with --event-stream")
        self.streams, self.stream = names, chosen[0]
        return chosen[0]

    def frames(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        """Yield each stored frame's time, on the events' clock, and its grey or RGB pixels."""
        return iter(())

    def count_frames(self) -> int:
        return sum(1 for _ in self.frames())

    def last_us(self) -> int | None:
        """The time of the latest event, which need not be the file's last."""
        return self._latest_from(None)

    def _latest_from(self, from_us: int | None) -> int | None:
        blocks = (block.events for block in self.blocks(from_us))
        return max((int(events["t"].max()) for events in blocks if len(events)), default=None)


class IndexedFile(EventFile):
    """A format in which any event can be read by its number, so that seeking is a bisection."""

    count: int

    @abstractmethod
    def _clock(self) -> AbstractContextManager[Callable[[int], int]]:
        """Yields a function from an event's number to its time."""

    def _index_at(self, from_us: int | None) -> int:
        if from_us is None or not self.count:
            return 0
        with self._clock() as time_at:
            return bisect.bisect_left(range(self.count), from_us, key=time_at)

    def last_us(self) -> int | None:
        if not self.count:
            return None
        with self._clock() as time_at:
            last_us = time_at(self.count - 1)
        latest_us = self._latest_from(last_us - MAX_LATE_US)
        return last_us if latest_us is None else max(last_us, latest_us)


def find_size(text: str) -> tuple[int, int] | None:
    """Width and height from `width=640;height=480`, `geometry 640x480` and the like."""
    width, height = (re.search(rf"(?i)\b{key}\W+(\d{{1,9}})", text) for key in ("width", "height"))
    if width and height:
        return int(width[1]), int(height[1])
    both = re.search(r"(?i)\b(?:geometry|resolution)\W+(\d{1,9}) *[x,] *(\d{1,9})", text)
    return (int(both[1]), int(both[2])) if both else None


def cut_inside_event(spare_bytes: int) -> str | None:
    return f"it ends {spare_bytes} byte(s) into an event" if spare_bytes else None
