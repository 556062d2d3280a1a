"""The pipeline's pose detector, loaded when the first frame needs it."""

import time
from typing import TYPE_CHECKING

from kinesight.core.packet import Detection, Packet
from kinesight.core.stats import Stats
from kinesight.settings import Settings

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector


class PoseNetwork:
    def __init__(
        self,
        settings: Settings,
        stats: Stats,
        detector: "PoseDetector | None" = None,
        *,
        throughput: bool = False,
    ) -> None:
        self._settings = settings
        self._stats = stats
        self._throughput = throughput
        self._detector = detector
        self._borrowed = detector is not None

    @property
    def detector(self) -> "PoseDetector":
        if self._detector is None:
            from kinesight.pose import PoseDetector

            self._detector = PoseDetector(self._settings, throughput=self._throughput)
        return self._detector

    def wants(self, packet: Packet) -> bool:
        return self._settings.poses and packet.wants_detection and packet.frame is not None

    def detect(self, packet: Packet) -> Detection:
        assert packet.frame is not None
        started = time.perf_counter()
        poses = self.detector.detect(packet.frame, packet.settings or self._settings)
        self._stats.timed("network", time.perf_counter() - started)
        self._stats.drivers["inference"] = self.detector.driver
        return Detection(poses, packet.frame, packet.index, packet.t_us)

    def close(self) -> None:
        if self._detector is not None and not self._borrowed:
            detector, self._detector = self._detector, None
            detector.close()
