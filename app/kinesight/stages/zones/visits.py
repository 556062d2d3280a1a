"""Visits to zones: when people enter, stay and leave.

An edge cannot flicker, for two reasons: a change must last before it counts, and someone who is in
must get clear of the edge by a share of their own height to be out. Between zones that do not
overlap, a person leaves the one in the very frame in which they enter the other.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2

from kinesight.core.packet import Packet
from kinesight.core.shapes import overlap
from kinesight.core.sightings import EDGE_MARGIN, Sighting
from kinesight.settings.zones import ZoneSettings
from kinesight.stages.shape_tables import Placed
from kinesight.tracking.counting import TIME_LAPSE_S, SteadyCount

_SAME_PLACE = 0.5
"""Of a person's height: a new identity this near a lost one has taken its place."""

Event = dict[str, Any]


@dataclass(slots=True)
class _Visit:
    since_us: int
    inside_us: int
    """When the person was last seen inside."""
    last: Sighting
    entered: bool = False
    dwelling: bool = False

    @property
    def stay_s(self) -> float:
        return (self.inside_us - self.since_us) / 1e6


class Zone(Placed):
    def __init__(self) -> None:
        self.visits: dict[int, _Visit] = {}
        self.entries = 0
        self.untracked = SteadyCount(0, 0)

    def holds(self, seen: Sighting, margin_px: float = 0) -> bool:
        return cv2.pointPolygonTest(self.corners_px, (seen.x, seen.y), margin_px > 0) >= -margin_px

    def members(self) -> dict[int, _Visit]:
        return {id_: visit for id_, visit in self.visits.items() if visit.entered}

    def event(self, kind: str, id_: int) -> Event:
        dwell_s = round(self.visits[id_].stay_s, 3)
        return {"zone": self.name, "event": kind, "id": id_, "dwell_s": dwell_s}

    def end_visit(self, id_: int, events: list[Event]) -> None:
        if self.visits[id_].entered:
            events.append(self.event("leave", id_))
        del self.visits[id_]

    def end_visits(self, events: list[Event]) -> None:
        """Everyone leaves at once."""
        for id_ in list(self.visits):
            self.end_visit(id_, events)
        self.untracked = SteadyCount(0, 0)


@dataclass(slots=True)
class Census:
    """One frame's count of all zones together."""

    zones: list[Zone]
    packet: Packet
    settings: ZoneSettings
    interval_s: float
    """Since the frame before."""
    events: list[Event]
    """Takes what happens."""

    def take(self, sightings: list[Sighting]) -> dict[str, dict[str, Any]]:
        """Move the visits on, name each sighting's zones, and return each zone's state."""
        tracked = {seen.id: seen for seen in sightings if seen.id is not None}
        for zone in self.zones:
            self._locate(zone, tracked)
        for zone in self.zones:
            self._advance(zone, tracked)
        untracked = self._count_untracked([seen for seen in sightings if seen.id is None])
        members = {zone: zone.members() for zone in self.zones}
        for id_, seen in tracked.items():
            seen.extras["zones"] = [zone.name for zone in self.zones if id_ in members[zone]]
        return {zone.name: self._state(zone, members[zone], untracked[zone]) for zone in self.zones}

    def _locate(self, zone: Zone, tracked: dict[int, Sighting]) -> None:
        t_us = self.packet.t_us
        for id_, seen in tracked.items():
            visit = zone.visits.get(id_)
            if zone.holds(seen, EDGE_MARGIN * seen.height_px if visit and visit.entered else 0):
                visit = zone.visits.setdefault(id_, _Visit(t_us, t_us, seen))
                visit.inside_us = t_us
            elif visit and not visit.entered:
                del zone.visits[id_]
            if visit:
                visit.last = seen
        for id_, visit in list(zone.visits.items()):
            if t_us - visit.inside_us > self.settings.zone_leave_s * 1e6:
                zone.end_visit(id_, self.events)

    def _advance(self, zone: Zone, tracked: dict[int, Sighting]) -> None:
        enter_s = self.settings.zone_enter_s
        time_lapse = self.interval_s >= max(enter_s, TIME_LAPSE_S)
        for id_, visit in list(zone.visits.items()):
            if id_ not in tracked:
                continue
            if not visit.entered and (time_lapse or visit.stay_s >= enter_s):
                self._enter(zone, id_, tracked)
            if visit.entered and not visit.dwelling and visit.stay_s >= self.settings.zone_dwell_s:
                visit.dwelling = True
                self.events.append(zone.event("dwell", id_))

    def _enter(self, zone: Zone, id_: int, tracked: dict[int, Sighting]) -> None:
        visit, t_us = zone.visits[id_], self.packet.t_us
        rivals = [each for each in self.zones if id_ in each.members() and self._apart(zone, each)]
        if rivals:
            # The visit begins only once the person has got clear of the zone that they were in.
            held_us = max(rival.visits[id_].inside_us for rival in rivals)
            visit.since_us = max(visit.since_us, held_us)
            if held_us == t_us or visit.stay_s < self.settings.zone_enter_s:
                return
        for rival in rivals:
            rival.end_visit(id_, self.events)
        self._end_replaced(zone, tracked[id_], tracked)
        visit.entered = True
        zone.entries += 1
        self.events.append(zone.event("enter", id_))

    def _end_replaced(self, zone: Zone, new: Sighting, tracked: dict[int, Sighting]) -> None:
        """One person whom the tracker renamed must not count as two."""
        lost = [
            (math.hypot(visit.last.x - new.x, visit.last.y - new.y), id_, each)
            for each in self.zones
            for id_, visit in each.members().items()
            if id_ not in tracked and (each is zone or self._apart(zone, each))
        ]
        apart_px, replaced, _ = min(lost, key=lambda one: one[0], default=(math.inf, 0, zone))
        for _, id_, each in lost:
            if id_ == replaced and apart_px < _SAME_PLACE * new.height_px:
                each.end_visit(id_, self.events)

    def _count_untracked(self, sightings: list[Sighting]) -> dict[Zone, int]:
        counts = dict.fromkeys(self.zones, 0)
        for seen in sightings:
            inside: list[Zone] = []
            for zone in self.zones:
                if zone.holds(seen) and not any(self._apart(zone, each) for each in inside):
                    inside.append(zone)
                    counts[zone] += 1
            seen.extras["zones"] = [zone.name for zone in inside]
        return counts if self.packet.still else self._steadied(counts)

    def _steadied(self, counts: dict[Zone, int]) -> dict[Zone, int]:
        """Whoever is newly counted in one zone has come from any that still waits for them."""
        for zone, count in counts.items():
            steady, before = zone.untracked, zone.untracked.value
            steady.rise_s, steady.fall_s = self.settings.zone_enter_s, self.settings.zone_leave_s
            if (arrived := steady(count, self.packet.t_us) - before) > 0:
                for other in self.zones:
                    if other.untracked.value > counts[other] and self._apart(zone, other):
                        other.untracked.value = max(counts[other], other.untracked.value - arrived)
        return {zone: zone.untracked.value for zone in self.zones}

    def _apart(self, one: Zone, other: Zone) -> bool:
        size = self.packet.width, self.packet.height
        return one is not other and not overlap(one.shape, other.shape, *size)

    def _state(self, zone: Zone, members: dict[int, _Visit], untracked: int) -> dict[str, Any]:
        t_us = self.packet.t_us
        earliest_us = min((visit.since_us for visit in members.values()), default=t_us)
        return {
            "count": len(members) + untracked,
            "ids": sorted(members),
            "dwell_s": round((t_us - earliest_us) / 1e6, 3),
            "entries": zone.entries,
        }
