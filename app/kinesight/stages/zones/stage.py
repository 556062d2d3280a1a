"""The zone stage, and the fields that it declares."""

from kinesight.core.fields import EventList, Field, Reading, Table
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.results import Person
from kinesight.core.shapes import corners_px
from kinesight.settings.zones import ZoneSettings
from kinesight.stages.zones.drawing import draw_zones
from kinesight.stages.zones.visits import Event, Sighting, Zone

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
)
_VISITS = EventList(
    "zone_events",
    kinds=("enter", "dwell", "leave"),
    title="visit",
    table=_ZONES,
    safe=True,
    publish=True,
)


class ZoneStage(Stage):
    """The polygons may change during a run. A zone that keeps its name keeps its visitors."""

    name = "zones"
    fields = (_ZONES, _VISITS, Field("zones", "person", safe=True))

    def __init__(self, settings: ZoneSettings) -> None:
        self._settings = settings
        self._zones: dict[str, Zone] = {}
        self._events: list[Event] = []

    def reset(self, reason: Reset) -> None:
        if reason.restarts:
            self._zones, self._events = {}, []
        for zone in self._zones.values():
            zone.end_visits(self._events)

    def wants(self, packet: Packet) -> bool:
        return bool(self._zones or (packet.settings or self._settings).zones)

    def __call__(self, packet: Packet) -> None:
        settings = packet.settings or self._settings
        self._zones = {
            name: self._zones.get(name) or Zone(name, settings) for name in settings.zones
        }
        events, self._events = self._events, []
        if not self._zones:
            return
        sightings = [self._sight(person, packet) for person in packet.people]
        for person in packet.people:
            person.extras["zones"] = []
        states = {}
        for name, zone in self._zones.items():
            outline = corners_px(settings.zones[name], packet.width, packet.height)
            states[name] = zone.observe(outline, sightings, packet, events)
        packet.extras.update(zones=states, zone_events=events)

    def _sight(self, person: Person, packet: Packet) -> Sighting:
        x, y, width, height = person.box.tolist()
        drop = 1.0 if self._settings.zone_anchor == "feet" else 0.5
        # Feet below the picture count as on its last row, which is as far as a zone can be drawn.
        return Sighting(
            person,
            min(max(x + width / 2, 0), packet.width - 1),
            min(max(y + height * drop, 0), packet.height - 1),
        )
