"""Coloured point clouds."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinesight.core.files import atomic_path
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.frontend.software.depth import i420_to_rgb

_PROPERTIES = ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue"]
_CAMERA_AXES = "x right, y down, z forward"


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
        if (scan := packet.cloud) is not None:
            colours = np.rint(255 * (1 if scan.colours is None else scan.colours))
            points_m, rgb = scan.points[None], np.broadcast_to(colours, (1, *scan.points.shape))
        elif packet.points_m is not None and packet.disparity is not None:
            points_m, rgb = packet.points_m, i420_to_rgb(*packet.disparity[:3])
        else:
            raise ValueError(
                f"{self._path} needs depth, and {packet.source} has none: use .npz disparity frames"
            )
        path = self._path
        if self._written and not self._live:
            path = path.with_stem(f"{path.stem}_{self._written:06d}")
            self.name = f"{self._path} to {path.name}"
        with atomic_path(path) as partial:
            axes = _CAMERA_AXES if scan is None else "the axes of the input"
            write_ply(partial, points_m, rgb, packet.point_labels, axes)
        self._written += 1


def write_ply(
    path: Path,
    points_m: Floats,
    rgb: Pixels,
    labels: NDArray[np.int16] | None = None,
    axes: str = _CAMERA_AXES,
) -> None:
    """Write the points of `[height, width, 3]` whose depth is known, with colours and labels."""
    parts = [np.ascontiguousarray(points_m, "<f4"), np.ascontiguousarray(rgb, np.uint8)]
    properties = _PROPERTIES
    if labels is not None:
        parts.append(np.ascontiguousarray(labels, "<i2").reshape(*points_m.shape[:2], 1))
        properties = [*properties, "short label"]
    # Seen as opaque records, a pixel's values are picked and copied at once.
    records = [part.view(f"V{part.shape[2] * part.itemsize}")[..., 0] for part in parts]
    known = np.isfinite(points_m[..., 2])
    vertices = np.rec.fromarrays([each[known] for each in records])
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment metres; {axes}",
        f"element vertex {len(vertices)}",
        *(f"property {each}" for each in properties),
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        file.write(vertices.view(np.uint8).data)
