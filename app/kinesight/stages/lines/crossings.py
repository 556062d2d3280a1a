"""The crossings of one line.

Someone who walks up to the line counts as soon as they are just over it. From then on, and for
anyone who appears on it, only a clear step away counts, so loitering adds nothing. Someone who is
lost from view just beyond the line, as in a doorway, has crossed too.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kinesight.settings.shapes import Corners
from kinesight.stages.lines.walkers import LOST_S, Walker
from kinesight.stages.shape_tables import Placed

_JUST_OVER, _CLEAR = 0.04, 0.15
"""Distances from the line, in the person's heights."""

Event = dict[str, Any]


@dataclass(slots=True)
class _Progress:
    along: float
    """0 at the line's first end, and 1 at its second."""
    across_px: float
    """Positive on the inner side."""
    inside: bool
    """The side on which the person last counted as being."""
    through: bool = False
    """Whether they last changed sides between the line's ends, rather than around them."""
    approaching: bool = False
    """Whether they have been clear of the line since they last changed sides."""


class Line(Placed):
    def __init__(self) -> None:
        self.totals = {"in": 0, "out": 0}
        self._progress: dict[Walker, _Progress] = {}
        self._ends: list[list[float]] = []

    def place(self, name: str, shape: Corners, width: int, height: int) -> None:
        super().place(name, shape, width, height)
        if (ends := self.corners_px.tolist()) != self._ends:
            self._ends, self._progress = ends, {}  # A line that moves past someone is no crossing.

    def observe(self, walkers: Iterable[Walker], t_us: int, events: list[Event]) -> None:
        (x0, y0), (x1, y1) = self._ends
        dx, dy = x1 - x0, y1 - y0
        length_px = math.hypot(dx, dy) or math.inf
        for walker in walkers:
            if walker.seen_us != t_us:
                lost = t_us - walker.seen_us > LOST_S * 1e6
                if lost and walker in self._progress and self._progress[walker].approaching:
                    self._settle(walker, events)
                continue
            x, y = walker.seen.x - x0, walker.seen.y - y0
            along, across_px = (x * dx + y * dy) / length_px**2, (x * dy - y * dx) / length_px
            if (last := self._progress.get(walker)) is None:
                last = self._progress[walker] = _Progress(along, across_px, across_px > 0)
            if (across_px > 0) != (last.across_px > 0):
                share = last.across_px / (last.across_px - across_px)
                last.through = 0 <= last.along + share * (along - last.along) <= 1
            last.along, last.across_px = along, across_px
            clear = abs(across_px) > _CLEAR * walker.seen.height_px
            if clear or (last.approaching and abs(across_px) > _JUST_OVER * walker.seen.height_px):
                self._settle(walker, events)
            last.approaching |= clear

    def forget(self, walkers: Iterable[Walker], events: list[Event]) -> None:
        for walker in walkers:
            self._settle(walker, events)
            self._progress.pop(walker, None)

    def _settle(self, walker: Walker, events: list[Event]) -> None:
        progress = self._progress.get(walker)
        if progress is None or progress.inside == (progress.across_px > 0):
            return
        progress.inside, progress.approaching = not progress.inside, False
        if progress.through:
            direction = "in" if progress.inside else "out"
            self.totals[direction] += 1
            events.append({"line": self.name, "event": direction, "id": walker.id})
