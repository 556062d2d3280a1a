"""The front end's stages: feature tracks, and metres from disparity."""

from typing import Any

import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.stats import Stats
from kinesight.frontend.motion import CameraMotion
from kinesight.frontend.nodes import metoak_depth
from kinesight.frontend.tracker import FeatureTracker
from kinesight.settings.features import FeatureSettings
from kinesight_drivers.arrays import Floats

_AROUND_PX = np.mgrid[-2:3, -2:3].reshape(2, -1)


def feature_stages(settings: FeatureSettings, stats: Stats) -> list[Stage]:
    tracker = FeatureTracker(settings)

    def track_features(packet: Packet) -> None:
        gray = packet.surface if packet.frame is None else packet.frame.gray
        if gray is None:
            return
        if packet.still:
            tracker.reset()
        packet.features = features = tracker(gray, packet.settings)
        stats.drivers["frontend"] = tracker.driver.name
        packet.extras["features"] = {
            "ids": features.ids,
            "ages": features.ages,
            "points": features.points.astype(np.float64).round(2),
        }
        packet.extras["camera_motion"] = tracker.motion and _motion_record(tracker.motion, packet)

    return [track_features]


def _motion_record(motion: CameraMotion, packet: Packet) -> dict[str, Any]:
    centre = np.array([packet.width - 1, packet.height - 1]) / 2
    return {
        "centre_shift_px": (motion.apply(centre) - centre).round(3),
        "rotation_deg": round(motion.rotation_deg, 4),
        "scale": round(motion.scale, 6),
        "matrix": motion.matrix.round(6),
        "inliers": int(np.count_nonzero(motion.inliers)),
    }


def depth_stages(settings: FeatureSettings, stats: Stats) -> list[Stage]:
    return [_measure]


def _measure(packet: Packet) -> None:
    if packet.disparity is None:
        return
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
