"""From a picture to poses."""

import math
from typing import Any

import numpy as np

from kinesight.pose.poses import Poses
from kinesight.pose.voting import vote_poses
from kinesight.settings.pose import PoseSettings, parse_size
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels
from kinesight_drivers.inference.cpu import CpuNetwork, usable_cores
from kinesight_models import derived, fetch


def _build() -> bytes:
    from kinesight_tools import strip, to_int8

    return to_int8(
        strip(fetch("posenet_mobilenet_v1_075_481_641_quant_decoder.tflite").read_bytes())
    )


class PoseDetector:
    def __init__(
        self, settings: PoseSettings | None = None, *, throughput: bool = False, **options: Any
    ) -> None:
        self.settings = PoseSettings.of(settings, **options)
        cores = min(self.settings.threads or usable_cores(), usable_cores())
        self.concurrency = cores if throughput else 1
        self.driver = "cpu"
        self._network = CpuNetwork(
            derived("posenet-0", _build), threads=cores // self.concurrency, copies=self.concurrency
        )
        self._budget = math.prod(parse_size(self.settings.size or "641x481"))

    def __call__(self, rgb: Pixels) -> Poses:
        return self.detect(ArrayFrame(rgb))

    def detect(self, frame: Frame, settings: PoseSettings | None = None) -> Poses:
        settings = settings or self.settings
        scale = math.sqrt(self._budget / (frame.width * frame.height))
        width, height = (
            max(2, round(s * scale / 16)) * 16 + 1 for s in (frame.width, frame.height)
        )
        poses = vote_poses(self._network.run(frame.resized(width, height)), 16, settings)
        back = np.array([frame.width / width, frame.height / height], np.float32)
        poses.keypoints = (poses.keypoints + 0.5) * back - 0.5
        return poses

    def close(self) -> None:
        pass
