"""Tracks corners from frame to frame, and the camera's motion by them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.stats import Stats
from kinesight.settings.features import FeatureSettings

if TYPE_CHECKING:
    from kinesight.frontend import CameraMotion, FeatureTracker

_WHOLE_SCENE = 0.7
"""Movers that reach over this share of the picture are the scene, seen by a camera that moves."""


class FeatureStage(Stage):
    name = "features"
    fields = (
        Field("features", column=False, mirror=None),  # Corners trace the outlines in a scene.
        Field("camera_motion", safe=True, column=False, mirror=None),
    )

    def __init__(self, settings: FeatureSettings, stats: Stats) -> None:
        self._settings = settings
        self._stats = stats
        self._tracker: FeatureTracker | None = None

    def reset(self, reason: Reset) -> None:
        if reason.restarts:
            self._tracker = None
        elif self._tracker is not None:
            self._tracker.reset()

    def wants(self, packet: Packet) -> bool:
        return self._settings.features and (packet.frame is not None or packet.surface is not None)

    def __call__(self, packet: Packet) -> None:
        if self._tracker is None:
            from kinesight.frontend import FeatureTracker

            self._tracker = FeatureTracker(self._settings)
        tracker = self._tracker
        gray = packet.surface if packet.frame is None else packet.frame.gray
        assert gray is not None
        if packet.still:
            tracker.reset()
        packet.features = features = tracker(gray, packet.settings, foreground=_foreground(packet))
        self._stats.drivers["frontend"] = tracker.driver.name
        packet.extras["features"] = {
            "ids": features.ids,
            "ages": features.ages,
            "points": features.points.astype(np.float64).round(2),
        }
        packet.extras["camera_motion"] = tracker.motion and _motion_record(tracker.motion, packet)

    def redo(self, packet: Packet, before: FeatureSettings) -> None:
        if FeatureSettings.differ(before, packet.settings):
            motion = packet.extras.get("camera_motion")
            FeatureStage(self._settings, self._stats)(packet)
            packet.extras["camera_motion"] = motion


def _foreground(packet: Packet) -> list[Any]:
    """The boxes of people and movers."""
    movers = np.reshape([mover["box"] for mover in packet.extras.get("movers", ())], (-1, 4))
    if len(movers):
        extent = (movers[:, :2] + movers[:, 2:]).max(axis=0) - movers[:, :2].min(axis=0)
        if extent.prod() > _WHOLE_SCENE * packet.width * packet.height:
            movers = movers[:0]
    return [*(person.box for person in packet.people), *movers]


def _motion_record(motion: CameraMotion, packet: Packet) -> dict[str, Any]:
    centre = np.array([packet.width - 1, packet.height - 1]) / 2
    return {
        "centre_shift_px": (motion.apply(centre) - centre).round(3),
        "rotation_deg": round(motion.rotation_deg, 4),
        "scale": round(motion.scale, 6),
        "matrix": motion.matrix.round(6),
        "inliers": int(np.count_nonzero(motion.inliers)),
    }
