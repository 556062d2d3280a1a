"""The one unit of work: what a source captured, and what the stages found in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kinesight.core.fields import NO_FIELDS, EventList, Fields
from kinesight.core.reset import Reset
from kinesight.core.results import Disparity, Features, Person, PointCloud
from kinesight.core.scan import WHOLE_SCAN, Feedback, Scan
from kinesight_drivers.arrays import Floats

if TYPE_CHECKING:
    from kinesight.core.poses import Poses
    from kinesight.settings import Settings
    from kinesight_drivers.frames.frame import Frame, Pixels

_PICTURES: tuple[str, ...] = (
    *("frame", "events", "disparity", "detection", "features", "tensor"),
    *("event_picture", "surface", "points_m", "point_labels", "cloud"),
)

EVENT_CAMERA_PATIENCE_US = 5_000_000
"""How long packets may lack events because their camera starts later than the frame camera."""


@dataclass(slots=True)
class Detection:
    """The network's answer. On a live source it may be for an earlier packet's frame."""

    poses: Poses
    frame: Frame
    index: int
    t_us: int
    scan: Scan = WHOLE_SCAN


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
    cloud: PointCloud | None = None
    still: bool = False
    """A picture with no relation to the one before it, so nothing is tracked."""
    first: bool = False
    """The first packet of a source, after a seek, or of a new size."""
    lap: int = 0
    """How often a looped file has begun again. Time runs on, but the people in view are gone."""
    captured_ns: int | None = None
    """`time.monotonic_ns()` at capture, from live sources. No stage may depend on it."""
    time: datetime | None = None
    """The date and time of capture, with its offset, from live sources and their recordings."""
    run: str | None = None
    """Tells one live run from the next. Frame numbers, `t_us` and ids count within a run."""
    settings: Settings | None = field(default=None, repr=False)
    """As they stood when the runner took this packet, since some can change during a run."""

    reset: Reset | None = None
    """Why this packet does not follow on from the one before. The runner works it out."""
    fields: Fields = field(default=NO_FIELDS, repr=False)
    """What the run's stages have declared about `extras`."""

    active: bool | None = None
    """Whether something moved, once a stage has judged that."""
    wants_detection: bool = True
    scan: Scan = WHOLE_SCAN
    """How the detector is to look at the frame."""
    feedback: Feedback | None = field(default=None, repr=False)
    """Left by the gate, for the tracker to fill in."""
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
    """`[height, width]` places among the classes of `extras["segments"]`, -1 where unknown.
    A `cloud` has one for each point."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Further keys of this packet's JSON line; arrays are welcome."""

    @property
    def counts(self) -> dict[str, int]:
        """How many `people` there are or, from a camera that cannot see people, `movers`."""
        if not self.fields.motion_only:
            return {"people": len(self.people)}
        return {"movers": len(self.extras["movers"])} if "movers" in self.extras else {}

    def published_events(self) -> Iterator[tuple[EventList, dict[str, Any]]]:
        """What has just happened, each with the field that lists it."""
        for events in self.fields.event_lists:
            for event in self.extras.get(events.name) or ():
                yield events, event

    def without_pictures(self) -> Packet:
        """A copy that holds the results alone, and so takes little memory."""
        nothing: dict[str, Any] = dict.fromkeys(_PICTURES)
        return replace(self, **nothing)
