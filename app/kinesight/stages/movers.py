"""Moving things from events. Where nobody looks for people, they are what the camera counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cv2

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.shapes import corners_px, line_scale
from kinesight.settings import Settings

if TYPE_CHECKING:
    from kinesight.events import Mover, MoverTracker
    from kinesight_drivers.frames.frame import Pixels

Record = dict[str, Any]


def _mirrored(movers: list[Record], width: int) -> list[Record]:
    def mirrored(mover: Record) -> Record:
        (x, *rest), (across, down) = mover["box"], mover["velocity"]
        box = [round(width - 1 - x - rest[1], 2), *rest]
        return {**mover, "box": box, "velocity": [-across, down]}

    return list(map(mirrored, movers))


def _draw(rgb: Pixels, packet: Packet) -> None:
    from kinesight.pose.drawing import PALETTE, draw_tag

    scale = line_scale(rgb)
    for mover in packet.extras.get("movers", ()):
        x, y, width, height = map(round, mover["box"])
        colour = PALETTE[(mover["id"] - 1) % len(PALETTE)]
        cv2.rectangle(rgb, (x, y), (x + width, y + height), colour, round(scale))
        draw_tag(rgb, f"motion {mover['id']}", x, y, colour, scale)


class MoverStage(Stage):
    name = "movers"
    fields = (Field("movers", safe=True, column=False, mirror=_mirrored, draw=_draw),)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.reset(Reset.NEW_SOURCE)

    def reset(self, reason: Reset) -> None:
        if reason.restarts:
            self._tracker: MoverTracker | None = None
            self._has_events = self._sees_people = False
        elif self._tracker is not None:
            self._tracker.reset()

    def wants(self, packet: Packet) -> bool:
        return packet.events is not None or self._has_events or packet.fields.motion_only

    def __call__(self, packet: Packet) -> None:
        if packet.events is None and packet.frame is None and not self._has_events:
            return  # A private recording brings its movers, and says what they stand for.
        self._has_events |= packet.events is not None
        # Events that run on after a video's last frame do not make it a camera of motion.
        self._sees_people |= self._settings.poses and packet.frame is not None
        motion_only = self._has_events and not self._sees_people
        packet.fields = packet.fields.variant(motion_only=motion_only)
        is_wanted = motion_only if self._settings.movers is None else self._settings.movers
        if is_wanted and packet.events is not None:
            self._find(packet)

    def _find(self, packet: Packet) -> None:
        assert packet.events is not None
        size = packet.events_size or (packet.width, packet.height)
        if self._tracker is None or self._tracker.size != size:
            from kinesight.events import MoverTracker

            first_id = self._tracker.next_id if self._tracker else 1
            self._tracker = MoverTracker(*size, first_id=first_id)
        scale = packet.width / size[0], packet.height / size[1]
        movers = [_record(each, *scale) for each in self._tracker(packet.events, packet.t_us)]
        for shape in (packet.settings or self._settings).ignore.values():
            area = corners_px(shape, packet.width, packet.height)
            movers = [m for m in movers if cv2.pointPolygonTest(area, _centre(m), False) < 0]
        packet.extras["movers"] = movers


def _record(mover: Mover, scale_x: float, scale_y: float) -> Record:
    """In the frame's pixels, since a sensor beside a camera is taken to have the same view."""
    x, y, width, height = mover.box
    box = (x + 0.5) * scale_x - 0.5, (y + 0.5) * scale_y - 0.5, width * scale_x, height * scale_y
    velocity = mover.velocity[0] * scale_x, mover.velocity[1] * scale_y
    return {
        "id": mover.id,
        "box": [round(value, 2) for value in box],
        "velocity": [round(value, 1) for value in velocity],
    }


def _centre(mover: Record) -> tuple[float, float]:
    x, y, width, height = mover["box"]
    return x + width / 2, y + height / 2
