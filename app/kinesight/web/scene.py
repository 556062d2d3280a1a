"""One packet as one WebSocket message, so that no layer can be out of step with another.

A message is a little-endian uint32, a JSON header of that length, and then the parts in the order
of the header's `parts`.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np
import orjson

from kinesight.core.packet import Packet
from kinesight.core.record import encode_json, to_json
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.encoding import encode_picture
from kinesight_drivers.frames.frame import Pixels, resize

if TYPE_CHECKING:
    from kinesight.pose import Poses

LAYERS = ("picture", "events", "depth", "heatmap", "trails")
MAX_SIDE_PX = 1280
_QUALITY = 80

Part = tuple[dict[str, Any], bytes]


class Scene:
    """Encodes a layer when a viewer first asks for it, and only once."""

    def __init__(self, number: int, packet: Packet, poses: Poses | None) -> None:
        self.number = number
        self.packet = packet
        self.messages: dict[frozenset[str], bytes] = {}
        self._poses = poses
        self._parts: dict[str, Part] = {}

    def message(self, layers: frozenset[str]) -> bytes:
        if layers not in self.messages:
            packet = self.packet
            sources = packet.frame, packet.event_picture, packet.points_m, self._poses
            present = zip(LAYERS, (*sources, packet.features), strict=True)
            available = [name for name, source in present if source is not None]
            parts = [self._part(name) for name in available if name in layers]
            header = encode_json(
                {
                    "result": orjson.Fragment(to_json(packet)),
                    "readings": _readings(packet),
                    "available": available,
                    "parts": [about for about, _ in parts],
                }
            )
            pieces = [struct.pack("<I", len(header)), header, *(data for _, data in parts)]
            self.messages[layers] = b"".join(pieces)
        return self.messages[layers]

    def _part(self, name: str) -> Part:
        if name not in self._parts:
            content = self._content(name)
            if name in ("heatmap", "trails"):
                about, data = {"shape": content.shape}, content.tobytes()
            else:
                fitted = resize(content, *_fit(content.shape[1], content.shape[0]))
                about, data = {}, encode_picture(fitted, "jpeg", _QUALITY)
            self._parts[name] = {"layer": name, "bytes": len(data), **about}, data
        return self._parts[name]

    def _content(self, name: str) -> np.typing.NDArray[Any]:
        packet = self.packet
        if name == "picture" and packet.frame:
            return packet.frame.resized(*_fit(packet.frame.width, packet.frame.height))
        if name == "events" and packet.event_picture:
            return packet.event_picture()
        if name == "depth" and packet.points_m is not None:
            return _depth_picture(packet.points_m[..., 2])
        if name == "heatmap" and self._poses is not None:
            return self._poses.heatmap()
        assert packet.features is not None
        return packet.features.trails.astype("<f4")


def _readings(packet: Packet) -> list[dict[str, Any]]:
    """The published values, for the page to list."""
    return [
        {
            "field": field.name,
            "name": reading.name,
            "of": row and f"{field.row_name} {row}",
            "value": value,
            "unit": reading.unit,
        }
        for field in packet.fields.published
        for reading, row, value in field.samples(packet)
    ]


def _fit(width: int, height: int) -> tuple[int, int]:
    scale = min(1, MAX_SIDE_PX / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _depth_picture(depth_m: Floats) -> Pixels:
    """Near is red, far is blue, and unknown is black."""
    known = np.isfinite(depth_m) & (depth_m > 0)
    sample = depth_m[::8, ::8][known[::8, ::8]]
    near, far = np.percentile(sample, [2, 98]) if len(sample) else (0, 1)
    nearness = np.clip((far - np.where(known, depth_m, far)) / max(far - near, 1e-6), 0, 1)
    bgr = cv2.applyColorMap((255 * nearness).astype(np.uint8), cv2.COLORMAP_TURBO)
    return cast(Pixels, bgr[..., ::-1] * known[..., None])
