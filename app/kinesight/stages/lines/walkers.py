"""People's paths, joined across changes of id."""

import math
from dataclasses import dataclass

from kinesight.core.sightings import Sighting

LOST_S = 2.0
"""For this long, a new id may turn out to be someone who was lost."""
_FORGET_S = 10.0
_VELOCITY_S = 0.5
"""The time over which a velocity is averaged."""
_REACH, _REACH_PER_S = 0.4, 0.2
"""In heights: how far from where a lost person was heading their new id may appear."""
_MAX_SIZE_RATIO = 1.5


@dataclass(slots=True, eq=False)
class Walker:
    id: int
    seen: Sighting
    seen_us: int
    vx: float = 0.0
    vy: float = 0.0
    """In pixels a second."""

    def move(self, seen: Sighting, t_us: int) -> None:
        if (elapsed_s := (t_us - self.seen_us) / 1e6) > 0:
            share = min(1.0, elapsed_s / _VELOCITY_S)
            self.vx += share * ((seen.x - self.seen.x) / elapsed_s - self.vx)
            self.vy += share * ((seen.y - self.seen.y) / elapsed_s - self.vy)
        self.seen, self.seen_us = seen, t_us

    def mismatch(self, seen: Sighting, t_us: int) -> float:
        """Below 1 if `seen` could be this lost person."""
        elapsed_s, heights = (t_us - self.seen_us) / 1e6, (self.seen.height_px, seen.height_px)
        if elapsed_s > LOST_S or max(heights) >= _MAX_SIZE_RATIO * min(heights):
            return math.inf
        dx, dy = seen.x - self.seen.x, seen.y - self.seen.y
        miss_px = math.hypot(dx - self.vx * elapsed_s, dy - self.vy * elapsed_s)
        return miss_px / (max(heights) * (_REACH + _REACH_PER_S * elapsed_s))


class Walkers:
    def __init__(self) -> None:
        self.by_id: dict[int, Walker] = {}

    def update(self, sightings: list[Sighting], t_us: int) -> None:
        present = {seen.id: seen for seen in sightings if seen.id is not None}
        self._rename(present, t_us)
        for id_, seen in present.items():
            self.by_id.setdefault(id_, Walker(id_, seen, t_us)).move(seen, t_us)

    def forget(self, t_us: int) -> list[Walker]:
        """Drop and return those who have been gone for long."""
        gone = [id_ for id_, each in self.by_id.items() if t_us - each.seen_us > _FORGET_S * 1e6]
        return [self.by_id.pop(id_) for id_ in gone]

    def _rename(self, present: dict[int, Sighting], t_us: int) -> None:
        pairs = sorted(
            (self.by_id[old].mismatch(present[new], t_us), old, new)
            for new in present.keys() - self.by_id.keys()
            for old in self.by_id.keys() - present.keys()
        )
        for mismatch, old, new in pairs:
            if mismatch < 1 and old in self.by_id and new not in self.by_id:
                self.by_id[new] = self.by_id.pop(old)
                self.by_id[new].id = new
