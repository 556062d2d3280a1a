"""The one unit of work: what a source captured, and what the stages found in it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from kinesight.pose import Poses
    from kinesight.settings import Settings
    from kinesight_drivers.frames.frame import Frame, Pixels

Floats = NDArray[np.float32]


@dataclass(slots=True)
class Person:
    """One person in one frame, in source pixels with pixel centres on whole numbers."""

    id: int | None
    score: float
    box: Floats
    """x, y, width and height of the whole body."""
    keypoints: Floats
    """`[17, 3]`: x, y and score, in COCO order."""
    detected: bool = True
    """False when optical flow carried the person here from an earlier run of the network."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Further keys of this person's JSON object; arrays are welcome."""


@dataclass(slots=True)
class Detection:
    """The network's answer. On a live source it may be for an earlier packet's frame."""

    poses: Poses
    frame: Frame
    index: int
    t_us: int


@dataclass(slots=True)
class Features:
    """Tracked corners."""

    ids: NDArray[np.int64]
    ages: NDArray[np.int32]
    trails: Floats
    """`[n, k, 2]` recent positions, newest last; a young track repeats its first position."""

    @property
    def points(self) -> Floats:
        return self.trails[:, -1]


class Disparity(NamedTuple):
    """The six inputs of the depth node, under the names of its ports."""

    y_src: Pixels
    u_src: Pixels
    v_src: Pixels
    disp_src: NDArray[np.uint16]
    bf_mm_src: Floats
    proj_src: Floats


@dataclass(slots=True)
class Packet:
    """One frame, one window of events, or both."""

    source: str
    """The source's name for people to read, with no password in it."""
    index: int
    t_us: int
    width: int
    height: int
    frame: Frame | None = None
    events: NDArray[np.void] | None = None
    """The events since the last packet, in `[events_start_us, t_us)` on this packet's clock."""
    events_start_us: int = 0
    events_size: tuple[int, int] | None = None
    """The event sensor's width and height, which may differ from the frame's."""
    disparity: Disparity | None = None
    still: bool = False
    """A picture with no relation to the one before it, so nothing is tracked."""
    first: bool = False
    """The first packet of a source, or after a seek: stages should forget what came before."""
    lap: int = 0
    """How often a looped file has begun again. Time runs on, but the people in view are gone."""
    captured_ns: int | None = None
    """`time.monotonic_ns()` at capture, from live sources, for measuring latency only."""
    settings: Settings | None = field(default=None, repr=False)
    """As they stood when the runner took this packet, since some can change during a run."""

    active: bool | None = None
    """Whether something moved, once a stage has judged that."""
    wants_detection: bool = True
    detection: Detection | None = None
    people: list[Person] = field(default_factory=list)
    features: Features | None = None
    tensor: NDArray[Any] | None = None
    """The events as an `[n, c, h, w]` tensor."""
    event_picture: Callable[[], Pixels] | None = None
    """Draws the events in RGB; called only when somebody looks."""
    surface: Pixels | None = None
    """A grey time surface, which stands in for the frame when there are events alone."""
    points_m: Floats | None = None
    """`[height, width, 3]` XYZ in metres, NaN where unknown."""
    point_labels: NDArray[np.int16] | None = None
    """`[height, width]` places among the classes of `extras["segments"]`, -1 where unknown."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Further keys of this packet's JSON line; arrays are welcome."""
