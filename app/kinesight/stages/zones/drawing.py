"""Zones on the drawn picture."""

import cv2
import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.shapes import corners_px
from kinesight_drivers.frames.frame import Pixels

_IDLE_RGB, _OCCUPIED_RGB = (148, 163, 184), (251, 191, 36)


def draw_zones(rgb: Pixels, packet: Packet) -> None:
    """Outline each zone on `rgb`, in place, with its name and count."""
    scale = max(packet.width, packet.height) / 800
    thickness = max(1, round(2 * scale))
    for name, polygon in packet.settings.zones.items() if packet.settings else ():
        count = packet.extras.get("zones", {}).get(name, {}).get("count", 0)
        color = _OCCUPIED_RGB if count else _IDLE_RGB
        corners = np.rint(corners_px(polygon, packet.width, packet.height)).astype(np.int32)
        cv2.polylines(rgb, [corners], True, color, thickness, cv2.LINE_AA)
        x, y = np.maximum(min(corners.tolist(), key=sum), 0)
        origin = (int(x + 8 * scale), int(y + 22 * scale))
        font, size = cv2.FONT_HERSHEY_SIMPLEX, max(0.35, 0.6 * scale)
        cv2.putText(rgb, f"{name}: {count}", origin, font, size, color, thickness, cv2.LINE_AA)
