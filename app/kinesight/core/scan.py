"""Where and at what scale the detector is to look, and what the tracker says for that."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats

_LONGEST_GUESS_S = 1.5


class Region(NamedTuple):
    """In the frame's pixels; `right` and `bottom` are just outside it."""

    left: int
    top: int
    right: int
    bottom: int
    zoom: float
    """Times the scale at which the whole frame is usually seen."""

    def overlaps(self, other: "Region") -> bool:
        across = min(self.right, other.right) > max(self.left, other.left)
        return across and min(self.bottom, other.bottom) > max(self.top, other.top)


class Scan(NamedTuple):
    """How to look at one frame of a video."""

    zooms: tuple[float, ...] = (1.0,)
    """The whole frame is seen once at each."""
    regions: tuple[Region, ...] = ()
    quarter_turns: int = 0
    """Clockwise from the picture's top to where people's heads are."""

    @property
    def searched(self) -> Floats | None:
        """The `[n, 4]` edges of the parts that are seen, or None if all is."""
        return None if self.zooms else np.array(self.regions, np.float32).reshape(-1, 5)[:, :4]

    def including(self, dropped: "Scan") -> "Scan":
        """This scan, and what an earlier one that never ran would have seen besides."""
        apart = [old for old in dropped.regions if not any(map(old.overlaps, self.regions))]
        zooms = tuple(sorted({*self.zooms, *dropped.zooms}))
        # A whole frame at the usual scale has no use for an earlier frame's regions.
        regions = self.regions if 1.0 in zooms else (*self.regions, *apart)
        return Scan(zooms, regions, self.quarter_turns)


WHOLE_SCAN = Scan()


@dataclass(slots=True)
class Feedback:
    """What the tracker knew after one packet, for planning the scans of later ones."""

    t_us: int = 0
    input_scale: float | None = None
    """The network's pixels for each of the frame's. None if the detector cannot scan."""
    boxes: Floats = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """Left, top, right and bottom of each person in view."""
    statures: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    velocities: Floats = field(default_factory=lambda: np.empty((0, 2), np.float32))
    are_missed: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    """Whom the network did not find when it last looked for them."""
    is_sure: bool = False
    """Whether optical flow has a firm hold of everyone."""
    quarter_turns: int = 0

    def at(self, t_us: int) -> "Feedback":
        """With everyone where their speed will have taken them."""
        ahead_s = np.float32(min((t_us - self.t_us) / 1e6, _LONGEST_GUESS_S))
        return replace(self, t_us=t_us, boxes=self.boxes + np.tile(self.velocities, 2) * ahead_s)

    def of(self, people: NDArray[np.bool_]) -> "Feedback":
        """About only some of the people."""
        lists = ("boxes", "statures", "velocities", "are_missed")
        return replace(self, **{name: getattr(self, name)[people] for name in lists})


def read_ahead(detect_every: int) -> int:
    """The most packets that may wait between the early and the late stages."""
    return 8 * min(detect_every, 4)


def feedback_lag(detect_every: int) -> int:
    """How many packets ago the late stages have surely finished, however the threads ran.

    Planning from that packet and no newer one keeps a file's results the same on every machine.
    """
    return read_ahead(detect_every) + 2
