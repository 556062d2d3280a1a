"""What zones and lines count, and where each thing stands."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinesight.core.packet import Packet
from kinesight_drivers.arrays import Floats

EDGE_MARGIN = 0.08
"""Of a person's height: about how far the ankles of someone who stands still seem to wander."""


@dataclass(slots=True)
class Sighting:
    id: int | None
    x: float
    y: float
    height_px: float
    extras: dict[str, Any]
    """Takes the results that belong to this one."""


def sightings(packet: Packet, anchor: str) -> list[Sighting]:
    if packet.fields.motion_only:
        movers = packet.extras.get("movers", ())
        return [_sight(each["id"], np.array(each["box"]), {}, packet, anchor) for each in movers]
    return [_sight(each.id, each.box, each.extras, packet, anchor) for each in packet.people]


def _sight(
    id_: int | None, box: Floats, extras: dict[str, Any], packet: Packet, anchor: str
) -> Sighting:
    left, top, width, height = box.tolist()
    x, y = left + width / 2, top + (height if anchor == "feet" else height / 2)
    # Feet below the picture count as on its last row, which is as far as a shape can be drawn.
    x, y = min(max(x, 0), packet.width - 1), min(max(y, 0), packet.height - 1)
    return Sighting(id_, x, y, height, extras)
