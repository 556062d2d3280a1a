"""What the runner asks of whatever finds people in a frame."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from kinesight.core.poses import Poses, PosesLike, pose_arrays, pose_boxes

if TYPE_CHECKING:
    from kinesight.core.scan import Scan
    from kinesight.settings.pose import PoseSettings
    from kinesight_drivers.frames.frame import Frame, Pixels


@runtime_checkable
class Scanner(Protocol):
    """A detector that can look as it is told, and leaves second looks to the tracker."""

    def scan(self, frame: Frame, settings: PoseSettings, scan: Scan, /) -> Poses: ...


@runtime_checkable
class Detector(Protocol):
    @property
    def concurrency(self) -> int:
        """How many threads may call `detect` at once."""

    @property
    def driver(self) -> str:
        """Where it runs, for the statistics."""

    def detect(self, frame: Frame, settings: PoseSettings, /) -> Poses:
        """The people in a frame, in its pixels, filtered as the settings say."""

    def warm_up(self) -> None:
        """Load now all that the first frame of a camera would otherwise wait for."""


class FunctionDetector:
    """A detector made of any function from an RGB picture to poses."""

    concurrency = 1

    def __init__(self, function: Callable[[Pixels], PosesLike]) -> None:
        self._function = function
        self.driver: str = getattr(function, "__name__", type(function).__name__)

    def detect(self, frame: Frame, settings: PoseSettings, /) -> Poses:
        found = self._function(frame.rgb)
        keypoints, scores = pose_arrays(found)
        poses = Poses(keypoints[..., :2], keypoints[..., 2], scores, boxes=pose_boxes(found))
        return poses.best(settings.max_poses, settings.score_threshold)

    def warm_up(self) -> None:
        pass


def as_detector(given: Detector | Callable[[Pixels], PosesLike]) -> Detector:
    if isinstance(given, Detector):
        return given
    if callable(given):
        return FunctionDetector(given)
    raise TypeError(
        "a detector is a function from an RGB picture to poses, or has detect, warm_up, driver "
        f"and concurrency; a {type(given).__name__} is neither"
    )
