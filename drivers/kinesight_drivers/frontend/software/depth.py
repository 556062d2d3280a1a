"""I420 planes and disparity to RGB, depth and XYZ."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.frontend.options import DISPARITY_SCALE
from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.frontend.software.pyramid import Bytes
from kinesight_drivers.jit import kernel

Words = NDArray[np.uint16]


def i420_to_rgb(y: Bytes, u: Bytes, v: Bytes) -> Bytes:
    """BT.601, limited range."""
    planes = np.concatenate((y, u, v), axis=None).reshape(-1, y.shape[1])
    return cast(Bytes, cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_I420))


def reproject(disparity: Words, bf_mm: Floats, projection: Floats) -> tuple[Words, Floats]:
    """Depth in whole millimetres, and XYZ in metres."""
    depth_mm = np.empty(disparity.shape, np.uint16)
    points_m = np.empty((*disparity.shape, 3), np.float32)
    focal_px, cx, cy = projection.tolist()
    scaled_bf_mm = float(bf_mm[0]) * DISPARITY_SCALE
    _reproject(dense(disparity), scaled_bf_mm, focal_px, cx, cy, depth_mm, points_m)
    return depth_mm, points_m


@kernel
def _reproject(
    disparity: Words,
    scaled_bf_mm: float,
    focal_px: float,
    cx: float,
    cy: float,
    depth_mm: Words,
    points_m: Floats,
) -> None:
    height, width = disparity.shape
    slopes = ((np.arange(width) - cx) / focal_px).astype(np.float32)
    for y in range(height):
        slope = np.float32((y - cy) / focal_px)
        source, depths, points = disparity[y], depth_mm[y], points_m[y].reshape(-1)
        for x in range(width):
            # In float32 the quotient would round to the wrong millimetre now and then.
            z_mm = scaled_bf_mm / source[x]
            known = source[x] != 0
            depths[x] = np.int32(min(z_mm + 0.5, 65535.0)) if known else 0
            z_m = np.float32(z_mm * 0.001) if known else np.float32(np.nan)
            points[3 * x], points[3 * x + 1], points[3 * x + 2] = slopes[x] * z_m, slope * z_m, z_m
