"""The fall stage, and the fields that it declares."""

import logging
from dataclasses import replace

import cv2

from kinesight.core.fields import EventList, Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.shapes import corners_px
from kinesight.pose.drawing import draw_tag
from kinesight.settings import Settings
from kinesight.stages.falls.postures import classify, measure
from kinesight.stages.falls.room import Alert, Room
from kinesight.stages.falls.store import AlertStore
from kinesight_drivers.frames.frame import Pixels

_log = logging.getLogger(__name__)

_ALERT_RGB = (248, 113, 113)


def _draw_alerts(rgb: Pixels, packet: Packet) -> None:
    """Name who is down in a corner, since they may be out of view."""
    if alerts := packet.extras.get("open_alerts"):
        text = ", ".join(f"{each['event']}: {each['id'] or 'someone'}" for each in alerts)
        draw_tag(rgb, text, packet.width, 0, _ALERT_RGB, max(1.5, max(rgb.shape) / 500))


ALERTS = EventList(
    "alerts",
    kinds=("fall", "down", "up", "acknowledged"),
    title="alert",
    urgent=True,
    safe=True,
    publish=True,
    only_for="people",
)
_FIELDS = (
    Field("posture", "person", description="Standing, sitting or lying.", safe=True),
    Field(
        "down",
        description="Whether someone has fallen or lies, and has not got up.",
        flag=True,
        device_class="safety",
        safe=True,
        publish=True,
        only_for="people",
    ),
    Field(
        "open_alerts",
        description="Who is down, and for how long.",
        safe=True,
        column=False,
        draw=_draw_alerts,
    ),
    ALERTS,
)


class FallStage(Stage):
    """With a `store`, which only the service gives, open alerts outlast a restart."""

    name = "falls"

    def __init__(self, settings: Settings, store: AlertStore | None = None) -> None:
        self.fields = _FIELDS if settings.falls else ()
        if not settings.track:  # No alert can come, so no sensor may say that all is well.
            self.fields = [replace(field, publish=False) for field in self.fields]
        self._settings = settings
        self._store = store
        self._is_starting = True
        self._room = Room()
        self._alerts: list[Alert] = []
        self._acknowledged: set[int | None] = set()
        self._unknown_zones: set[str] = set()

    def acknowledge(self, id_: int | None) -> None:
        self._acknowledged.add(id_)

    def reset(self, reason: Reset) -> None:
        if reason.restarts:
            self._acknowledged.clear()
            self._room, self._alerts = Room(), []
            self._is_starting = True
            if self._store and not (self._settings.falls and self._settings.track):
                self._store.forget()  # Nobody would see them get up.
        elif reason is Reset.LAP:
            self._end_alerts()
        else:
            self._room.change_view()

    def wants(self, packet: Packet) -> bool:
        return self._settings.falls

    def __call__(self, packet: Packet) -> None:
        settings = packet.settings or self._settings
        self._report_unknown_zones(settings)
        if self._store and self._is_starting:
            self._is_starting = False
            self._room.restore(self._store.load(packet), packet.t_us / 1e6)
            if self._store.replays:
                self._end_alerts()
        outlines = [
            corners_px(settings.zones[name], packet.width, packet.height)
            for name in map(settings.zone_called, settings.rest_zones)
            if name in settings.zones
        ]

        def in_rest_zone(at: complex) -> bool:
            x, y = min(max(at.real, 0), packet.width - 1), min(max(at.imag, 0), packet.height - 1)
            return any(cv2.pointPolygonTest(outline, (x, y), False) >= 0 for outline in outlines)

        measured = [(person, measure(person.keypoints, packet.width)) for person in packet.people]
        figures = {
            person.id: figure
            for person, figure in measured
            if figure and person.id is not None
            if not self._room.has_walked_out(person.id, figure, packet.width)
        }
        alerts, self._alerts = self._alerts, []
        while self._acknowledged:
            alerts += self._room.acknowledge(self._acknowledged.pop())
        tracked, t_s = {person.id for person in packet.people}, packet.t_us / 1e6
        alerts += self._room.observe(figures, tracked, t_s, settings.down_s, in_rest_zone)
        for person, figure in measured:
            if person.id is None:
                posture = figure and classify(figure, figure.stature_px)
            else:
                posture = self._room.watches[person.id].posture if person.id in figures else None
            person.extras["posture"] = posture
        open_alerts = self._room.open_alerts()
        packet.extras.update(alerts=alerts, open_alerts=open_alerts, down=bool(open_alerts))
        if self._store:
            self._store.keep(self._room.casualties(), packet)

    def _end_alerts(self) -> None:
        self._alerts += [{"event": "up", "id": each.id} for each in self._room.casualties()]
        self._room = Room()

    def _report_unknown_zones(self, settings: Settings) -> None:
        unknown = settings.unknown_rest_zones
        for name in sorted(unknown - self._unknown_zones):
            _log.warning("rest_zones names %r, but no zone is called that", name)
        self._unknown_zones = unknown
