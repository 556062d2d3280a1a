"""The line stage, and the fields that it declares."""

from copy import deepcopy
from dataclasses import replace

from kinesight.core.fields import EventList, Reading, Table
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.sightings import sightings
from kinesight.settings.zones import ZoneSettings
from kinesight.stages.lines.crossings import Event, Line
from kinesight.stages.lines.walkers import Walkers
from kinesight.stages.shape_drawing import draw_lines
from kinesight.stages.shape_tables import ShapeTable

_LINES = Table(
    "lines",
    row="line",
    readings=(
        Reading("in", "in", "total", "Crossings of a line inwards.", icon="mdi:login"),
        Reading("out", "out", "total", "Crossings of a line outwards.", icon="mdi:logout"),
    ),
    safe=True,
    publish=True,
    draw=draw_lines,
    only_for="people",
)
_CROSSINGS = EventList(
    "line_events",
    kinds=("in", "out"),
    title="crossing",
    table=_LINES,
    safe=True,
    publish=True,
    only_for="people",
)
_MOTION_LINES = replace(
    _LINES,
    readings=tuple(replace(each, name=f"motion_{each.name}") for each in _LINES.readings),
    only_for="motion",
)
_MOTION_CROSSINGS = replace(
    _CROSSINGS, title="motion crossing", table=_MOTION_LINES, only_for="motion"
)


class LineStage(Stage):
    name = "lines"
    fields = (_LINES, _CROSSINGS, _MOTION_LINES, _MOTION_CROSSINGS)

    def __init__(self, settings: ZoneSettings) -> None:
        self._settings = settings
        self._lines = ShapeTable("line", Line)
        self._walkers = Walkers()
        self._anchor = settings.zone_anchor
        self._events: list[Event] = []

    def reset(self, reason: Reset) -> None:
        if reason.restarts:
            self._lines.clear()
            self._events = []
        self._forget_everyone()

    def wants(self, packet: Packet) -> bool:
        return bool(self._lines.states or (packet.settings or self._settings).lines)

    def redo(self, packet: Packet, before: ZoneSettings) -> None:
        if ZoneSettings.differ(before, packet.settings):
            self._lines.follow_paused((packet.settings or before).lines, packet)
            deepcopy(self)(packet)

    def __call__(self, packet: Packet) -> None:
        settings = packet.settings or self._settings
        for removed in self._lines.follow(settings.lines, packet):
            removed.forget(self._walkers.by_id.values(), self._events)
        if settings.zone_anchor != self._anchor:  # Otherwise everyone would seem to leap.
            self._anchor = settings.zone_anchor
            self._forget_everyone()
        events, self._events = self._events, []
        gone = self._walkers.forget(packet.t_us)
        self._walkers.update(sightings(packet, self._anchor), packet.t_us)
        for line in self._lines.states:
            line.forget(gone, events)
            line.observe(self._walkers.by_id.values(), packet.t_us, events)
        totals = {line.name: dict(line.totals) for line in self._lines.states}
        packet.extras.update(lines=totals, line_events=events)

    def _forget_everyone(self) -> None:
        for line in self._lines.states:
            line.forget(self._walkers.by_id.values(), self._events)
        self._walkers = Walkers()
