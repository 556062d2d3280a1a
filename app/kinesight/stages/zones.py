"""Who is in which zone, and when they enter, stay and leave.

An edge cannot flicker, for two reasons: a change must last before it counts, and someone who is in
must get clear of the edge by a share of their own height to be out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.results import Person
from kinesight.settings.zones import Polygon, ZoneSettings
from kinesight_drivers.arrays import Floats

_MARGIN = 0.08
"""Of a person's height: about how far the ankles of someone who stands still seem to wander."""
_SAME_PLACE = 0.5
"""Of a person's height: a new identity this near a lost one has taken its place."""
_IDLE_RGB, _OCCUPIED_RGB = (148, 163, 184), (251, 191, 36)

Event = dict[str, Any]


def zone_stages(settings: ZoneSettings) -> list[Stage]:
    """The pipeline's stage, which follows the polygons as they are changed during a run."""
    zones = Zones(settings)

    def follow(packet: Packet) -> None:
        zones.reshape((packet.settings or settings).zones)
        zones(packet)

    return [follow]


def outline_px(polygon: Polygon, width: int, height: int) -> Floats:
    """A zone's corners in pixels. Fractions run from one outer edge of the picture to the other."""
    corners = np.array(polygon, np.float32)
    if np.abs(corners).max() <= 1:
        return corners * np.array([width, height], np.float32) - np.float32(0.5)
    return corners


class SteadyCount:
    """A count that follows a rise that lasts `rise_s`, and a fall that lasts `fall_s`."""

    def __init__(self, rise_s: float, fall_s: float) -> None:
        self._rise_us, self._fall_us = rise_s * 1e6, fall_s * 1e6
        self._value = self._candidate = self._since_us = 0

    def __call__(self, count: int, t_us: int) -> int:
        if (count - self._value) * (self._candidate - self._value) <= 0:
            self._candidate, self._since_us = count, t_us
        rising = count > self._value
        # Of the counts seen since the change began, only the nearest has held throughout.
        self._candidate = (min if rising else max)(self._candidate, count)
        if t_us - self._since_us >= (self._rise_us if rising else self._fall_us):
            self._value = self._candidate
        return self._value


@dataclass(slots=True)
class _Sighting:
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
    last: _Sighting
    entered: bool = False
    dwelling: bool = False


class _Zone:
    def __init__(self, name: str, settings: ZoneSettings) -> None:
        self._name = name
        self._settings = settings
        self._visits: dict[int, _Visit] = {}
        self._untracked = SteadyCount(settings.zone_enter_s, settings.zone_leave_s)
        self._entries = 0
        self._lap = 0

    def observe(
        self, outline: Floats, sightings: list[_Sighting], packet: Packet, events: list[Event]
    ) -> dict[str, Any]:
        """Take one frame's people; append what happened to `events`, and return the state."""
        if packet.lap != self._lap:
            self._lap = packet.lap
            for visitor in list(self._visits):
                self._end(visitor, events)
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

    def _end_replaced(self, new: _Sighting, visible: set[int | None], events: list[Event]) -> None:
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


class Zones:
    """A stage that adds `zones` and `zone_events` to a packet, and `zones` to each person."""

    def __init__(self, settings: ZoneSettings | None = None, **options: Any) -> None:
        self._settings = ZoneSettings.of(settings, **options)
        self._zones: dict[str, _Zone] = {}
        self.reshape(self._settings.zones)

    def reshape(self, polygons: Mapping[str, Polygon]) -> None:
        """Take new polygons. A zone that keeps its name keeps its visitors."""
        self._polygons = polygons
        self._zones = {
            name: self._zones.get(name) or _Zone(name, self._settings) for name in polygons
        }

    def __call__(self, packet: Packet) -> None:
        if not self._zones:
            return
        sightings = [self._sight(person, packet) for person in packet.people]
        for person in packet.people:
            person.extras["zones"] = []
        events: list[Event] = []
        states = {}
        for name, zone in self._zones.items():
            outline = outline_px(self._polygons[name], packet.width, packet.height)
            states[name] = zone.observe(outline, sightings, packet, events)
        packet.extras.update(zones=states, zone_events=events)

    def _sight(self, person: Person, packet: Packet) -> _Sighting:
        x, y, width, height = person.box.tolist()
        drop = 1.0 if self._settings.zone_anchor == "feet" else 0.5
        # Feet below the picture count as on its last row, which is as far as a zone can be drawn.
        return _Sighting(
            person,
            min(max(x + width / 2, 0), packet.width - 1),
            min(max(y + height * drop, 0), packet.height - 1),
        )


def draw_zones(rgb: NDArray[np.uint8], packet: Packet, settings: ZoneSettings) -> None:
    """Outline each zone on `rgb`, in place, with its name and count."""
    scale = max(packet.width, packet.height) / 800
    thickness = max(1, round(2 * scale))
    for name, polygon in (packet.settings or settings).zones.items():
        count = packet.extras.get("zones", {}).get(name, {}).get("count", 0)
        color = _OCCUPIED_RGB if count else _IDLE_RGB
        corners = np.rint(outline_px(polygon, packet.width, packet.height)).astype(np.int32)
        cv2.polylines(rgb, [corners], True, color, thickness, cv2.LINE_AA)
        x, y = np.maximum(min(corners.tolist(), key=sum), 0)
        origin = (int(x + 8 * scale), int(y + 22 * scale))
        font, size = cv2.FONT_HERSHEY_SIMPLEX, max(0.35, 0.6 * scale)
        cv2.putText(rgb, f"{name}: {count}", origin, font, size, color, thickness, cv2.LINE_AA)
