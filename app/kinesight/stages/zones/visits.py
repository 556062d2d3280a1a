"""The visits to one zone: when people enter, stay and leave.

An edge cannot flicker, for two reasons: a change must last before it counts, and someone who is in
must get clear of the edge by a share of their own height to be out.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.results import Person
from kinesight.settings.zones import ZoneSettings
from kinesight.tracking.counting import SteadyCount
from kinesight_drivers.arrays import Floats

_MARGIN = 0.08
"""Of a person's height: about how far the ankles of someone who stands still seem to wander."""
_SAME_PLACE = 0.5
"""Of a person's height: a new identity this near a lost one has taken its place."""

Event = dict[str, Any]


@dataclass(slots=True)
class Sighting:
    person: Person
    x: float
    y: float

    @property
    def height_px(self) -> float:
        return float(self.person.box[3])


@dataclass(slots=True)
class _Visit:
    since_us: int
    inside_us: int
    """When the person was last seen inside."""
    last: Sighting
    entered: bool = False
    dwelling: bool = False


class Zone:
    def __init__(self, name: str, settings: ZoneSettings) -> None:
        self._name = name
        self._settings = settings
        self._visits: dict[int, _Visit] = {}
        self._untracked = SteadyCount(settings.zone_enter_s, settings.zone_leave_s)
        self._entries = 0

    def observe(
        self, outline: Floats, sightings: list[Sighting], packet: Packet, events: list[Event]
    ) -> dict[str, Any]:
        """Take one frame's people; append what happened to `events`, and return the state."""
        untracked = 0
        for seen in sightings:
            id_ = seen.person.id
            visit = None if id_ is None else self._visits.get(id_)
            margin_px = _MARGIN * seen.height_px if visit and visit.entered else 0.0
            inside = cv2.pointPolygonTest(outline, (seen.x, seen.y), True) >= -margin_px
            if id_ is None:
                if inside:
                    untracked += 1
                    seen.person.extras["zones"].append(self._name)
            elif inside:
                visit = self._visits.setdefault(id_, _Visit(packet.t_us, packet.t_us, seen))
                visit.inside_us, visit.last = packet.t_us, seen
            elif visit and not visit.entered:
                del self._visits[id_]
        self._advance({seen.person.id for seen in sightings}, packet.t_us, events)

        members = {id_: visit for id_, visit in self._visits.items() if visit.entered}
        for seen in sightings:
            if seen.person.id in members:
                seen.person.extras["zones"].append(self._name)
        if not packet.still:
            untracked = self._untracked(untracked, packet.t_us)
        earliest_us = min((visit.since_us for visit in members.values()), default=packet.t_us)
        return {
            "count": len(members) + untracked,
            "ids": sorted(members),
            "dwell_s": round((packet.t_us - earliest_us) / 1e6, 3),
            "entries": self._entries,
        }

    def end_visits(self, events: list[Event]) -> None:
        """Everyone leaves at once."""
        for visitor in list(self._visits):
            self._end(visitor, events)

    def _advance(self, visible: set[int | None], t_us: int, events: list[Event]) -> None:
        settings = self._settings
        for id_, visit in list(self._visits.items()):
            if id_ not in self._visits:
                continue
            if t_us - visit.inside_us > settings.zone_leave_s * 1e6:
                self._end(id_, events)
                continue
            stay_s = (visit.inside_us - visit.since_us) / 1e6
            if not visit.entered and stay_s >= settings.zone_enter_s:
                self._end_replaced(visit.last, visible, events)
                visit.entered = True
                self._entries += 1
                events.append(self._event("enter", id_, visit))
            if visit.entered and not visit.dwelling and stay_s >= settings.zone_dwell_s:
                visit.dwelling = True
                events.append(self._event("dwell", id_, visit))

    def _end_replaced(self, new: Sighting, visible: set[int | None], events: list[Event]) -> None:
        """One person whom the tracker renamed must not count as two."""
        for id_, visit in self._visits.items():
            apart_px = np.hypot(visit.last.x - new.x, visit.last.y - new.y)
            if visit.entered and id_ not in visible and apart_px < _SAME_PLACE * new.height_px:
                self._end(id_, events)
                return

    def _end(self, id_: int, events: list[Event]) -> None:
        visit = self._visits.pop(id_)
        if visit.entered:
            events.append(self._event("leave", id_, visit))

    def _event(self, kind: str, id_: int, visit: _Visit) -> Event:
        dwell_s = round((visit.inside_us - visit.since_us) / 1e6, 3)
        return {"zone": self._name, "event": kind, "id": id_, "dwell_s": dwell_s}
