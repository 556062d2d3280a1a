"""From a picture to poses."""

import math
import threading
import weakref
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kinesight.core.plugins import load_plugins
from kinesight.core.poses import Poses
from kinesight.core.scan import WHOLE_SCAN, Region, Scan
from kinesight.pose.dispatch import Dispatcher
from kinesight.pose.exposure import brightened
from kinesight.pose.model import Estimate, Fitted, PoseModel
from kinesight.pose.mosaic import Mosaic
from kinesight.pose.overlap import extent_px, is_part_of
from kinesight.pose.placement import place_follower, place_models
from kinesight.pose.refiner import refine_poses
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.pose.stills import demote_ghosts, merge_looks
from kinesight.pose.verification import verify
from kinesight.pose.views import View
from kinesight.settings.pose import PoseSettings, parse_size
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels

if TYPE_CHECKING:
    from kinesight.pose.models.blazepose import Landmarks

_RIVAL_SCORE = 0.3
"""From this score on, a candidate counts as somebody when other poses are judged."""
_LARGE_PX = 320
"""In the network's input. Someone who spans more is seen better at half the scale, and whole."""
_NEARLY_LARGE_PX = 240
"""The least span of a pose that the look at half the scale may add."""
_SMALL_PX = 90
"""In a shrunk input. Someone who spans less is left to the look at the usual scale."""
_SUITED_LEAD = 0.2
"""Added to the score of a pose that was seen at the scale that suits its person."""
_TURNED_SCORE, _TURNED_BELIEF = 0.4, 0.5
"""Few people lie or hang upside down, so a turned look must be surer than an upright one."""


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
        self._size_px = math.prod(parse_size(settings.size)) if settings.size else None
        self._dispatcher = Dispatcher(place_models(settings), settings.threads, throughput)
        self._following: Dispatcher | None = None
        self._loading = threading.Lock()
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
        """The people in one picture by itself, with second looks wherever the first leaves doubt.

        Only the decoder's settings are read; the models and runtimes are fixed at start-up.
        """
        frame, settings = brightened(frame), settings or self.settings
        # The threshold only filters the result, so these looks must not depend on it.
        floor = min(settings.score_threshold, _RIVAL_SCORE)
        poses = self._find(frame, settings, 1.0, floor)
        further = []
        large = _larger_than(
            poses.best(len(poses), _RIVAL_SCORE), _LARGE_PX / self.input_scale(frame)
        )
        model = self._dispatcher.model("find")
        if large and isinstance(model, PoseModel) and not model.sees_large_people:
            further.append(self._large_people(frame, settings))
        if self.settings.verify:
            poses = demote_ghosts(poses, partial(self.verify, frame))
        if self.settings.refine:
            further += [self._turned_people(frame, settings, turns) for turns in (1, 2, 3)]
        if any(further):
            poses = merge_looks(poses, further)
        return _inside(poses.best(settings.max_poses, settings.score_threshold), frame)

    def scan(self, frame: Frame, settings: PoseSettings, scan: Scan = WHOLE_SCAN) -> Poses:
        """One run on a frame of a video, with no second look."""
        frame = brightened(frame)
        looks = [self._scan_regions(frame, settings, scan.regions)] if scan.regions else []
        for zoom in scan.zooms:
            if scan.quarter_turns:
                view = View.whole(frame, scan.quarter_turns, self._budget_px() * zoom**2)
                looks.append(self.look(frame, view, settings))
            else:
                looks.append(self._find(frame, settings, zoom, settings.score_threshold))
        poses = looks[0]
        if len(looks) > 1:  # The first is at the scale that suits the people who are known.
            if not scan.regions:
                poses = _larger_than(poses, _SMALL_PX / (scan.zooms[0] * self.input_scale(frame)))
            poses = merge_looks(poses, looks[1:], _SUITED_LEAD).best(settings.max_poses)
            poses.logits = looks[-1].logits
        return _inside(poses, frame)

    def look(self, frame: Frame, view: View, settings: PoseSettings | None = None) -> Poses:
        """One run on a part of a frame. With no `settings`, it gives every candidate, unrefined."""
        picture = ArrayFrame(view.picture(brightened(frame), PoseModel.padding))
        zoom = math.sqrt(view.width * view.height / self._budget_px())
        if settings is None:
            found = self._run(picture, self.settings, zoom)[0]
        else:
            found = self._find(picture, settings, zoom, settings.score_threshold)
        return view.poses_to_frame(found, frame.pixel_aspect)

    def verify(self, frame: Frame, pose: Floats, score: float, up: complex = -1j) -> float:
        """How believable a `[17, 3]` pose is after a close look in which `up` points upwards."""
        return verify(pose, score, up, partial(self.look, frame))

    def follow(self, frame: Frame, anchors: Floats) -> "Landmarks":
        """The follower's view of the person at `anchors`, as `Landmarks.anchors` describes them."""
        model, crop, outputs = self._follower().run("follow", lambda m: m.prepare(frame, anchors))
        landmarks: Landmarks = model.decode(outputs, crop, anchors)
        return landmarks

    def input_scale(self, frame: Frame) -> float:
        """The network's pixels for each of the frame's, at the usual scale."""
        return math.sqrt(self._budget_px() / (frame.width * frame.pixel_aspect * frame.height))

    def warm_up(self) -> None:
        """Load and compile now all that the first person would otherwise wait for."""
        frame = ArrayFrame(np.zeros((48, 64), np.uint8))
        self.detect(frame)
        pose = np.ones((KEYPOINTS, 3), np.float32)
        is_part_of(pose, pose, 1.0)
        if self.settings.refine:
            ones = np.ones((1, KEYPOINTS, 2), np.float32)
            somebody = Poses(ones, ones[:, :, 0], ones[:, 0, 0])
            refine_poses(somebody, somebody, partial(self._estimate, frame), 1.0)

    def close(self) -> None:
        """Release the accelerators. This also happens when the detector is collected."""
        self._close()
        if self._following is not None:
            self._following.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follower(self) -> Dispatcher:
        """Loaded on first use, since stills never need it."""
        with self._loading:
            if self._following is None:
                jobs = {"follow": place_follower(self.settings)}
                self._following = Dispatcher(jobs, self.settings.threads, throughput=True)
            return self._following

    def _budget_px(self) -> int:
        file = self._dispatcher.model("find").file
        return self._size_px if self._size_px and file.resizable else file.width * file.height

    def _run(self, frame: Frame, settings: PoseSettings, zoom: float) -> tuple[Poses, Fitted]:
        def prepare(model: PoseModel) -> Fitted:
            budget_px = self._size_px if model.file.resizable else None
            if zoom != 1:
                budget_px = round((budget_px or model.file.width * model.file.height) * zoom**2)
            return model.prepare(frame, budget_px)

        model, fitted, outputs = self._dispatcher.run("find", prepare)
        return model.decode(outputs, fitted, settings), fitted

    def _find(self, frame: Frame, settings: PoseSettings, zoom: float, least: float) -> Poses:
        found, fitted = self._run(frame, settings, zoom)
        poses = found.best(settings.max_poses, least)
        if self.settings.refine:
            rivals = found.best(len(found), _RIVAL_SCORE)
            radius_px = settings.nms_radius * float(fitted.scale.mean())
            poses = refine_poses(poses, rivals, partial(self._estimate, frame), radius_px)
            poses = poses.best(settings.max_poses, least)
        return poses

    def _scan_regions(
        self, frame: Frame, settings: PoseSettings, regions: Sequence[Region]
    ) -> Poses:
        file = self._dispatcher.model("find").file
        mosaic = Mosaic(frame, regions, self.input_scale(frame), file)
        zoom = math.sqrt(mosaic.width * mosaic.height / self._budget_px())
        picture = ArrayFrame(mosaic.picture(PoseModel.padding))
        return mosaic.poses_to_frame(self._find(picture, settings, zoom, settings.score_threshold))

    def _large_people(self, frame: Frame, settings: PoseSettings) -> Poses:
        poses = self._find(frame, settings, 0.5, _TURNED_SCORE)
        poses = _larger_than(poses, _NEARLY_LARGE_PX / self.input_scale(frame))
        return demote_ghosts(poses, partial(self.verify, frame)) if self.settings.verify else poses

    def _turned_people(self, frame: Frame, settings: PoseSettings, quarter_turns: int) -> Poses:
        view = View.whole(frame, quarter_turns, self._budget_px() / 4)
        poses = self.look(frame, view, PoseSettings.of(settings, score_threshold=_RIVAL_SCORE))
        poses = poses.best(len(poses), _TURNED_SCORE)
        poses = demote_ghosts(poses, partial(self.verify, frame, up=view.up), _TURNED_BELIEF)
        return poses.best(len(poses), _TURNED_SCORE)

    def _estimate(self, frame: Frame, pose: Floats) -> Estimate:
        model, crop, outputs = self._dispatcher.run(
            "refine", lambda model: model.prepare(frame, pose)
        )
        estimate: Estimate = model.decode(outputs, crop, pose)
        return estimate


def _larger_than(poses: Poses, least_px: float) -> Poses:
    return poses.taken(np.flatnonzero([extent_px(pose) > least_px for pose in poses.rows()]))


def _inside(poses: Poses, frame: Frame) -> Poses:
    corner = np.array([frame.width - 1, frame.height - 1], np.float32)
    np.clip(poses.keypoints, 0, corner, out=poses.keypoints)
    return poses
