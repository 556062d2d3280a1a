"""Looking for people who are not upright, in turned pictures, when there is time to spare."""

from __future__ import annotations

import cmath
import math
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from kinesight.core.poses import Poses
from kinesight.core.scan import Scan
from kinesight.tracking.tracks import Table, select, upward

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector
    from kinesight.settings.pose import PoseSettings
    from kinesight_drivers.frames.frame import Frame

_EAGER_US, _PATIENT_US = 250_000, 1_900_000
"""Between looks: while nobody is in view, and otherwise."""
_TURNS, _SHRUNK = (2, 1, 3), 0.5
_FIRST_LOOKS = 3
"""So many are taken eagerly, whoever is in view."""
_LEAST_SCORE = 0.42
_SETTLED_S = 0.3


class Search:
    """Takes one turned look at a time, and learns which way up the camera is.

    It goes by the pictures' times alone: often while nobody is in view, and otherwise seldom.
    With `aside`, as for a camera, a look runs on a thread of its own, and a later call returns it.
    """

    def __init__(self, detector: PoseDetector, *, aside: bool = False) -> None:
        self._detector = detector
        self._thread = ThreadPoolExecutor(1, "search") if aside else None
        self.quarter_turns = 0
        """Where people's heads are, and so how the usual scans should be turned."""
        self.begin_again()

    def begin_again(self) -> None:
        self._looks = cycle([(turns, zoom) for zoom in (_SHRUNK, 1.0) for turns in _TURNS])
        self._taken = 0
        self._running: Future[Poses] | None = None
        self._last_us: int | None = None

    def look(self, frame: Frame, t_us: int, people: Table, settings: PoseSettings) -> Poses | None:
        """The poses in a turned look at this frame, if one is due. `people` are those in view."""
        self._orient(people)
        if self._thread is None:
            due = self._next_look(t_us, is_empty=not len(people))
            return due and self._scan(frame, settings, *due)
        if self._running and not self._running.done():
            return None
        finished, due = self._running, self._next_look(t_us, is_empty=not len(people))
        self._running = due and self._thread.submit(self._scan, frame, settings, *due)
        return finished.result() if finished else None

    def look_every_way(self, frame: Frame, settings: PoseSettings) -> Poses:
        """For a frame of a time-lapse, which must show everyone by itself."""
        self._running = None  # Its frame is long past.
        ways = [(turns + self.quarter_turns) % 4 for turns in _TURNS]
        return Poses.joined([self._scan(frame, settings, _SHRUNK, turns) for turns in ways])

    def _next_look(self, t_us: int, *, is_empty: bool) -> tuple[float, int] | None:
        """Its zoom and quarter turns, if one is due."""
        if self._last_us is None:  # The first frame has enough to do.
            self._last_us = t_us - _EAGER_US
            return None
        is_eager = is_empty or self._taken < _FIRST_LOOKS
        if t_us - self._last_us < (_EAGER_US if is_eager else _PATIENT_US):
            return None
        # A look at the full scale, for small people, costs four times as much.
        turns, zoom = next(look for look in self._looks if is_empty or look[1] < 1)
        self._taken += 1
        self._last_us = t_us if zoom < 1 else t_us + 3 * _EAGER_US
        turns = 0 if self.quarter_turns and self._taken % 2 else (turns + self.quarter_turns) % 4
        return zoom, turns

    def _scan(self, frame: Frame, settings: PoseSettings, zoom: float, turns: int) -> Poses:
        poses = self._detector.scan(frame, settings, Scan((zoom,), (), turns))
        return poses.best(len(poses), _LEAST_SCORE)

    def _orient(self, people: Table) -> None:
        """One person who lies turns nothing. One who walks, or two alike, show the camera's way."""
        people = select(people, people["age_s"] >= _SETTLED_S)
        turns = np.array([round(cmath.phase(upward(p) * 1j) / (math.pi / 2)) % 4 for p in people])
        if not len(people) or self.quarter_turns in turns or (turns != turns[0]).any():
            return
        walks_turned = (people["has_travelled"] & people["turned"]).any()
        if turns[0] == 0 or walks_turned or len(people) > 1:
            self.quarter_turns = int(turns[0])
