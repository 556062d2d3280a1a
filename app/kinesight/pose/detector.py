"""From a picture to poses."""

import math
import weakref
from functools import partial
from typing import Any, Self

import numpy as np

from kinesight.core.plugins import load_plugins
from kinesight.core.poses import Poses
from kinesight.pose.dispatch import Dispatcher
from kinesight.pose.model import Estimate
from kinesight.pose.placement import place_models
from kinesight.pose.refiner import refine_poses
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.settings.pose import PoseSettings, parse_size
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels

_RIVAL_SCORE = 0.3


class PoseDetector:
    """Finds the people in pictures: `PoseDetector(max_poses=40)(rgb)`.

    The options are those of `PoseSettings`. By default one picture uses every core; with
    `throughput`, each core takes a picture of its own, from `concurrency` threads.
    """

    def __init__(
        self, settings: PoseSettings | None = None, *, throughput: bool = False, **options: Any
    ) -> None:
        load_plugins(getattr(settings, "plugins", ()))  # Only a pipeline's settings have them.
        self.settings = settings = PoseSettings.of(settings, **options)
        self._budget_px = math.prod(parse_size(settings.size)) if settings.size else None
        self._dispatcher = Dispatcher(place_models(settings), settings.threads, throughput)
        self._close = weakref.finalize(self, self._dispatcher.close)

    @property
    def concurrency(self) -> int:
        """How many threads it pays to call `detect` from. More are safe, and wait their turn."""
        return self._dispatcher.concurrency

    @property
    def driver(self) -> str:
        """The name of the runtime that would take the next picture, such as `cpu`."""
        return self._dispatcher.runtime_name("find")

    def __call__(self, rgb: Pixels) -> Poses:
        """The poses in a uint8 picture, RGB `[h, w, 3]` or grey `[h, w]`, in its pixels."""
        return self.detect(ArrayFrame(np.asarray(rgb)))

    def detect(self, frame: Frame, settings: PoseSettings | None = None) -> Poses:
        """Only the decoder's settings are read; the models and runtimes are fixed at start-up."""
        settings = settings or self.settings
        model, fitted, outputs = self._dispatcher.run(
            "find", lambda model: model.prepare(frame, self._budget_px)
        )
        found: Poses = model.decode(outputs, fitted, settings)
        poses = found.best(settings.max_poses, settings.score_threshold)
        if self.settings.refine:
            rivals = found.best(len(found), _RIVAL_SCORE)
            radius_px = settings.nms_radius * float(fitted.scale.mean())
            poses = refine_poses(poses, rivals, partial(self._estimate, frame), radius_px)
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
            refine_poses(somebody, somebody, partial(self._estimate, frame), 1.0)

    def close(self) -> None:
        """Release the accelerators. This also happens when the detector is collected."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _estimate(self, frame: Frame, pose: Floats) -> Estimate:
        model, crop, outputs = self._dispatcher.run(
            "refine", lambda model: model.prepare(frame, pose)
        )
        estimate: Estimate = model.decode(outputs, crop, pose)
        return estimate
