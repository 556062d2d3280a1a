"""From a picture to poses."""

import math
import weakref
from typing import Any, Self

import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.models import Model
from kinesight.pose.networks import MOVENET, POSENET, Networks
from kinesight.pose.refiner import refine_poses
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.pose.voting import vote_poses
from kinesight.settings.pose import PoseSettings, parse_size
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels
from kinesight_drivers.inference.network import Tensor

_PADDING_GREY = 128
_RIVAL_SCORE = 0.3


class PoseDetector:
    """Finds the people in pictures: `PoseDetector(max_poses=40)(rgb)`.

    The options are those of `PoseSettings`. By default one picture uses every core; with
    `throughput`, each core takes a picture of its own, from `concurrency` threads.
    """

    def __init__(
        self, settings: PoseSettings | None = None, *, throughput: bool = False, **options: Any
    ) -> None:
        self.settings = PoseSettings.of(settings, **options)
        self._size = parse_size(self.settings.size) if self.settings.size else None
        self._networks = Networks(self.settings, throughput)
        self._close = weakref.finalize(self, self._networks.close)

    @property
    def concurrency(self) -> int:
        """How many threads it pays to call `detect` from. More are safe, and wait their turn."""
        return self._networks.concurrency

    @property
    def driver(self) -> str:
        """`cpu` or `edgetpu`: where the next picture would go."""
        return self._networks.driver

    def __call__(self, rgb: Pixels) -> Poses:
        """The poses in a uint8 picture, RGB `[h, w, 3]` or grey `[h, w]`, in its pixels."""
        return self.detect(ArrayFrame(np.asarray(rgb)))

    def detect(self, frame: Frame, settings: PoseSettings | None = None) -> Poses:
        """Of `settings`, only the decoder's count: the networks were chosen at the start."""
        settings = settings or self.settings
        model, outputs = self._networks.run(POSENET, lambda model: self._picture(frame, model))
        found = vote_poses(outputs, model.stride, settings)

        width, height = self._fit(frame, model)
        scale = np.array([frame.width / width, frame.height / height], np.float32)
        found.keypoints = (found.keypoints + np.float32(0.5)) * scale - np.float32(0.5)
        rows, columns = height // model.stride + 1, width // model.stride + 1
        found.logits = outputs[0]._replace(values=outputs[0].values[:rows, :columns])
        poses = found.best(settings.max_poses, settings.score_threshold)
        if self.settings.refine:
            rivals = found.best(len(found), _RIVAL_SCORE)
            radius_px = settings.nms_radius * float(scale.mean())
            poses = refine_poses(poses, rivals, frame, self._run_movenet, radius_px)
            poses = poses.best(settings.max_poses, settings.score_threshold)
        corner = np.array([frame.width - 1, frame.height - 1], np.float32)
        np.clip(poses.keypoints, 0, corner, out=poses.keypoints)
        return poses

    def warm_up(self) -> None:
        """Load and compile now all that the first person would otherwise wait for."""
        frame = ArrayFrame(np.zeros((48, 64), np.uint8))
        self.detect(frame)
        if self.settings.refine:
            ones = np.ones((1, KEYPOINTS, 2), np.float32)
            somebody = Poses(ones, ones[:, :, 0], ones[:, 0, 0])
            refine_poses(somebody, somebody, frame, self._run_movenet, 1.0)

    def close(self) -> None:
        """Release the Edge TPUs. This also happens when the detector is collected."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run_movenet(self, crop: Pixels) -> list[Tensor]:
        return self._networks.run(MOVENET, lambda _: crop)[1]

    def _fit(self, frame: Frame, model: Model) -> tuple[int, int]:
        """The size at which the network sees the frame."""
        width = frame.width * frame.pixel_aspect
        if not model.resizable:
            zoom = min(model.width / width, model.height / frame.height)
            return max(1, round(width * zoom)), max(1, round(frame.height * zoom))
        budget_px = math.prod(self._size or (model.width, model.height))
        zoom = math.sqrt(budget_px / (width * frame.height))
        stride, least_px = model.stride, 2 * model.stride

        def side(wanted_px: float, spare_px: int) -> int:
            wanted_px = min(max(wanted_px, least_px), budget_px / least_px)
            return round((wanted_px - spare_px) / stride) * stride + spare_px

        return (
            side(width * zoom, model.width % stride),
            side(frame.height * zoom, model.height % stride),
        )

    def _picture(self, frame: Frame, model: Model) -> Pixels:
        width, height = self._fit(frame, model)
        pixels = frame.resized(width, height)
        if model.resizable:
            return pixels
        # Padding costs pixels, but the network knows people in their true proportions only.
        padded = np.full((model.height, model.width, 3), _PADDING_GREY, np.uint8)
        padded[:height, :width] = pixels
        return padded
