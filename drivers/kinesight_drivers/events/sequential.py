"""Formats that can only be decoded forwards. The first pass leaves bookmarks for later seeks."""

import bisect
from abc import abstractmethod
from collections.abc import Generator
from contextlib import closing
from typing import Generic, NamedTuple, TypeVar

from kinesight_drivers.events.file import MAX_LATE_US, Block, EventFile

Place = TypeVar("Place")

_BLOCKS_PER_BOOKMARK = 8
_BEFORE_ALL_US = -(2**63)


class _Bookmark(NamedTuple, Generic[Place]):
    latest_us: int
    """The time of the last event before it."""
    progress: float
    place: Place


class SequentialFile(EventFile, Generic[Place]):
    """A `Place` holds all that decoding needs to resume."""

    def _begin_at(self, place: Place) -> None:
        self._bookmarks = [_Bookmark(_BEFORE_ALL_US, 0.0, place)]

    @abstractmethod
    def _decode(self, place: Place) -> Generator[tuple[Block, Place], None, None]:
        """Yield each block from there on, with the place after it. `place` may be changed."""

    def _copy(self, place: Place) -> Place:
        """A place that stays as it is while decoding goes on."""
        return place

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        marks = self._bookmarks
        after = 0
        if from_us is not None:
            after = bisect.bisect_left(marks, from_us, key=lambda mark: mark.latest_us)
        latest_us, _, start = marks[max(after - 1, 0)]
        unmarked = 0
        with closing(self._decode(self._copy(start))) as decoded:
            for block, place in decoded:
                if len(block.events):
                    latest_us = max(latest_us, int(block.events["t"][-1]))
                unmarked += block.progress > marks[-1].progress
                if unmarked == _BLOCKS_PER_BOOKMARK:
                    marks.append(_Bookmark(latest_us, block.progress, self._copy(place)))
                    unmarked = 0
                yield block

    def last_us(self) -> int | None:
        for _ in self.blocks(2**62):  # which leaves bookmarks up to the end
            pass
        return self._latest_from(self._bookmarks[-1].latest_us - MAX_LATE_US)
