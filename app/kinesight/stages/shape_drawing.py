"""Zones and lines on the drawn picture."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.core.packet import Packet
from kinesight.core.shapes import corners_px
from kinesight.pose.drawing import draw_tag
from kinesight_drivers.frames.frame import Pixels

_IDLE_RGB, _OCCUPIED_RGB, _LINE_RGB = (148, 163, 184), (251, 191, 36), (56, 189, 248)


def draw_zones(rgb: Pixels, packet: Packet) -> None:
    """Outline each zone on `rgb`, in place, with its name and count."""
    for name, polygon in packet.settings.zones.items() if packet.settings else ():
        count = packet.extras.get("zones", {}).get(name, {}).get("count", 0)
        corners = corners_px(polygon, packet.width, packet.height)
        _outline(rgb, corners, f"{name}: {count}", _OCCUPIED_RGB if count else _IDLE_RGB)


def draw_lines(rgb: Pixels, packet: Packet) -> None:
    """Draw each line on `rgb`, in place, with its totals and an arrow that points in."""
    for name, line in packet.settings.lines.items() if packet.settings else ():
        totals = packet.extras.get("lines", {}).get(name, {})
        ends = corners_px(line, packet.width, packet.height)
        label = f"{name}: {totals.get('in', 0)} in, {totals.get('out', 0)} out"
        _outline(rgb, ends, label, _LINE_RGB)
        scale, thickness = _pen(rgb)
        (dx, dy), middle = ends[1] - ends[0], ends.mean(axis=0)
        tip = middle + np.array([dy, -dx]) * 28 * scale / max(np.hypot(dx, dy), 1)
        start, end = np.rint([middle, tip]).astype(int).tolist()
        cv2.arrowedLine(rgb, start, end, _LINE_RGB, thickness, cv2.LINE_AA, tipLength=0.35)


def _pen(rgb: Pixels) -> tuple[float, int]:
    scale = max(rgb.shape[:2]) / 800
    return scale, max(1, round(2 * scale))


def _outline(rgb: Pixels, corners: NDArray[Any], label: str, color: tuple[int, int, int]) -> None:
    scale, thickness = _pen(rgb)
    corners = np.rint(corners).astype(np.int32)
    cv2.polylines(rgb, [corners], True, color, thickness, cv2.LINE_AA)
    x, y = min(corners.tolist(), key=sum)
    draw_tag(rgb, label, x, y, color, max(1.0, scale))
