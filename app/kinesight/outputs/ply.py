"""Coloured point clouds."""

from pathlib import Path

import numpy as np

from kinesight.files import atomic_path
from kinesight.pipeline.packet import Floats, Packet
from kinesight.pipeline.parts import Output
from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.frontend.software.depth import i420_to_rgb

_VERTEX = np.dtype([("position", "V12"), ("colour", "V3")])
_HEADER = """ply
format binary_little_endian 1.0
comment metres; x right, y down, z forward
element vertex {count}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
end_header
"""


class PlyOutput(Output):
    """The first frame goes to `path`, and later ones to `name_000001.ply` and onwards.

    A `live` source has no end, so there `path` holds the newest frame.
    """

    def __init__(self, path: Path, *, live: bool = False) -> None:
        self.name = str(path)
        self._path = path
        self._live = live
        self._written = 0

    def write(self, packet: Packet) -> None:
        if packet.points_m is None or packet.disparity is None:
            raise ValueError(
                f"{self.name} needs depth, and {packet.source} has none: use .npz disparity frames"
            )
        path = self._path
        if self._written and not self._live:
            path = path.with_stem(f"{path.stem}_{self._written:06d}")
        with atomic_path(path) as partial:
            write_ply(partial, packet.points_m, i420_to_rgb(*packet.disparity[:3]))
        self._written += 1


def write_ply(path: Path, points_m: Floats, rgb: Pixels) -> None:
    """Write the points of `[height, width, 3]` whose depth is known, with their colours."""
    known = np.isfinite(points_m[..., 2])
    vertices = np.empty(np.count_nonzero(known), _VERTEX)
    # Seen as opaque records, whole points are picked and copied at once.
    vertices["position"] = np.ascontiguousarray(points_m, "<f4").view("V12")[..., 0][known]
    vertices["colour"] = np.ascontiguousarray(rgb, np.uint8).view("V3")[..., 0][known]
    with path.open("wb") as file:
        file.write(_HEADER.format(count=len(vertices)).encode())
        file.write(vertices.data)
