"""Metres from disparity, for every pixel and for each person's keypoints."""

import numpy as np

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight_drivers.arrays import Floats

_AROUND_PX = np.mgrid[-2:3, -2:3].reshape(2, -1)


class DepthStage(Stage):
    name = "depth"
    fields = (Field("keypoints_m", "person", unit="m", column=False, mirror=None),)

    def wants(self, packet: Packet) -> bool:
        return packet.disparity is not None

    def __call__(self, packet: Packet) -> None:
        from kinesight.frontend import metoak_depth

        assert packet.disparity is not None
        _, _, packet.points_m = metoak_depth(*packet.disparity, driver="software")
        for person in packet.people:
            points_m = _locate(person.keypoints[:, :2], packet.points_m, packet.disparity.proj_src)
            person.extras["keypoints_m"] = points_m.astype(np.float64).round(3)


def _locate(pixels: Floats, points_m: Floats, projection: Floats) -> Floats:
    """XYZ `[n, 3]` of `pixels [n, 2]`, at the median known depth around each, or NaN.

    Disparity has holes, and a joint is often beside an edge, where a mean would float in mid-air.
    """
    height, width, _ = points_m.shape
    x, y = np.rint(pixels).astype(np.int64).T[:, :, None] + _AROUND_PX[:, None]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    depths = np.full(x.shape, np.nan, np.float32)
    depths[inside] = points_m[y[inside], x[inside], 2]
    depths.sort(axis=1)
    known = np.isfinite(depths).sum(axis=1)
    z = depths[np.arange(len(depths)), (known - 1) // 2, None]
    return np.hstack(((pixels - projection[1:]) / projection[0] * z, z))
