"""The zone stage, and the fields that it declares."""

from copy import deepcopy
from dataclasses import replace

from kinesight.core.fields import EventList, Field, Reading, Table
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.sightings import sightings
from kinesight.settings.zones import ZoneSettings
from kinesight.stages.shape_drawing import draw_zones
from kinesight.stages.shape_tables import ShapeTable
from kinesight.stages.zones.visits import Census, Event, Zone

_ZONES = Table(
    "zones",
    row="zone",
    readings=(
        Reading("people", "count", description="People in a zone.", icon="mdi:account-multiple"),
        Reading("occupancy", "count", "flag", device_class="occupancy"),
        Reading("entries", "entries", "total", "Entries into a zone.", sensor=False),
    ),
    details=("ids",),
    safe=True,
    publish=True,
    draw=draw_zones,
    only_for="people",
)
_VISITS = EventList(
    "zone_events",
    kinds=("enter", "dwell", "leave"),
    title="visit",
    span=("enter", "leave", "dwell_s"),
    table=_ZONES,
    safe=True,
    publish=True,
    only_for="people",
)
_MOTION_ZONES = replace(
    _ZONES,
    readings=(
        Reading("movers", "count", description="Movers in a zone.", icon="mdi:motion-sensor"),
        Reading("motion", "count", "flag", device_class="motion"),
        Reading("motion_entries", "entries", "total", "Movers that entered a zone.", sensor=False),
    ),
    only_for="motion",
)
_MOTION_VISITS = replace(_VISITS, title="motion visit", table=_MOTION_ZONES, only_for="motion")


class ZoneStage(Stage):
    name = "zones"
    fields = (_ZONES, _VISITS, _MOTION_ZONES, _MOTION_VISITS, Field("zones", "person", safe=True))

    def __init__(self, settings: ZoneSettings) -> None:
        self._settings = settings
        self._zones = ShapeTable("zone", Zone)
        self._events: list[Event] = []
        self._t_us: int | None = None

    def reset(self, reason: Reset) -> None:
        if reason.restarts:
            self._zones.clear()
            self._events, self._t_us = [], None
        for zone in self._zones.states:
            zone.end_visits(self._events)

    def wants(self, packet: Packet) -> bool:
        return bool(self._zones.states or (packet.settings or self._settings).zones)

    def redo(self, packet: Packet, before: ZoneSettings) -> None:
        if ZoneSettings.differ(before, packet.settings):
            self._zones.follow_paused((packet.settings or before).zones, packet)
            deepcopy(self)(packet)

    def __call__(self, packet: Packet) -> None:
        settings = packet.settings or self._settings
        events, self._events = self._events, []
        for removed in self._zones.follow(settings.zones, packet):
            removed.end_visits(events)
        interval_s = 0 if self._t_us is None else (packet.t_us - self._t_us) / 1e6
        self._t_us = packet.t_us if settings.zones else None
        census = Census(self._zones.states, packet, settings, interval_s, events)
        states = census.take(sightings(packet, settings.zone_anchor))
        packet.extras.update(zones=states, zone_events=events)
