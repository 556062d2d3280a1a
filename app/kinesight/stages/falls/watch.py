"""One person over time: whether they lie, how they got there, and the alerts that follow.

Lengths are in the stature that the person last had when upright, so that neither their distance
from the camera nor the picture's size matters.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from kinesight.stages.falls.descent import MEMORY_S, Moment, has_fallen
from kinesight.stages.falls.postures import Figure, Posture, classify, is_propped, is_upright

_STANDING_S, _OTHERWISE_S = 1.0, 8.0
"""The times over which the stature is averaged. Any posture but standing may shorten it."""
_SETTLED_S = 0.6
"""After lying this long, a person lies until their shoulders move."""
_GLIMPSE_S = 0.25
"""A posture that is seen for less than this may be the network's mistake."""
_CARRIED_S = 0.6
"""The tracker shows a last pose for nearly this long, and it is often wrong if they vanished."""
_UP_S = _PACE_S = 1.0
_LONG_S = 2.5
"""Someone who has lain this long is not exercising, and takes longer to count as stirring."""

_ELSEWHERE = 0.7
"""No fall carries the trunk this far sideways and leaves it upright."""
_FULL_SIZE, _ERECT = 0.9, 0.75
"""Shares of the stature, and of the trunk's rise, that only someone who is upright shows."""
_WALKING = 0.3
"""In statures a second: how fast a walk takes the feet down the picture."""
_LEGS, _ON_FLOOR = 0.44, 0.16
"""The height of the hips when standing, and the most that a lying trunk is above the feet's row."""
_STIRRED, _RISEN = 0.15, 0.3
"""Of the shoulders: sitting up on the floor lifts them by 0.25, and onto a chair by 0.45."""


class _Upright(NamedTuple):
    """When and where the person was last upright."""

    t_s: float
    place: complex
    floor_y: float


@dataclass(slots=True)
class _Spell:
    """A time of lying in one place."""

    since_s: float
    place: complex
    seen_s: float = 0.0
    """For how long the person was seen to lie outside the rest zones."""

    def is_settled(self, t_s: float) -> bool:
        return self.seen_s >= _GLIMPSE_S and t_s - self.since_s >= _SETTLED_S


class Casualty(NamedTuple):
    """Someone with an open alert: as much as it takes to go on watching them after a restart."""

    id: int | None
    place: complex
    shoulders: complex
    stature_px: float
    raised: dict[str, float]
    is_lying: bool
    is_placed: bool
    """False if the place belongs to a picture that has since changed."""


class Watch:
    def __init__(
        self, id_: int, place: complex, shoulders: complex, stature_px: float, t_s: float
    ) -> None:
        self.id = id_
        self.born_s = self.seen_s = t_s
        self.birthplace = self.place = place
        self.stature_px = stature_px
        self.posture: Posture | None = None
        """Steadied: it changes only once another has been seen for more than a glimpse."""
        self.pace = 0.0
        """Of late, in statures a second to the right."""
        self.raised: dict[str, float] = {}
        """When each open alert was raised."""
        self._acknowledged_at: complex | None = None
        self._moments: deque[Moment] = deque()
        self._upright = _Upright(-math.inf, self.place, math.inf)
        self._full_size_y = -math.inf
        """The shoulders' row when the person was last upright and as large as their stature."""
        self._spell: _Spell | None = None
        self._lay_at = shoulders
        self._differing_s = self._stirring_s = self._rising_s = 0.0

    @classmethod
    def of(cls, id_: int, figure: Figure, t_s: float) -> "Watch":
        watch = cls(id_, figure.centre, figure.shoulders, figure.stature_px, t_s)
        watch.posture = classify(figure, figure.stature_px)
        return watch

    @classmethod
    def restored(cls, id_: int, casualty: Casualty, t_s: float) -> "Watch":
        """As if lost from view at `t_s`. `id_` is negative, so that no track has it."""
        watch = cls(id_, casualty.place, casualty.shoulders, casualty.stature_px, t_s)
        watch.born_s, watch.raised = -math.inf, dict(casualty.raised)
        if casualty.is_lying:
            watch._spell = _Spell(min(watch.raised.values()), watch.place, seen_s=_LONG_S)
        return watch

    def as_casualty(self, is_placed: bool) -> Casualty:
        body = self.place, self._lay_at, self.stature_px
        return Casualty(self.track_id, *body, dict(self.raised), self.is_lying, is_placed)

    @property
    def track_id(self) -> int | None:
        """None for someone who has not been seen since a restart."""
        return None if self.id < 0 else self.id

    @property
    def is_lying(self) -> bool:
        """Outside the rest zones."""
        return self._spell is not None

    @property
    def is_acknowledged(self) -> bool:
        return self._acknowledged_at is not None

    def acknowledge(self) -> None:
        """End the alerts, and raise none until the person has got up or gone elsewhere."""
        self.raised, self._acknowledged_at = {}, self.place

    def apart(self, other: "Watch") -> float:
        return abs(self.place - other.place) / max(self.stature_px, other.stature_px)

    def observe(self, figure: Figure, t_s: float, interval_s: float, resting: bool) -> None:
        """`resting` says that the trunk is in a rest zone."""
        step = (figure.centre - self.place).real / self.stature_px
        self.pace = self.pace * math.exp(-interval_s / _PACE_S) + step / _PACE_S
        self.seen_s, self.place = t_s, figure.centre
        scale_px = self._scale_of(figure)
        posture = classify(figure, scale_px)
        propped = not is_upright(figure, scale_px) and is_propped(figure, scale_px)
        if posture == "lying" or (not propped and self._is_low(figure, posture)):
            if posture == "lying" or not (self._spell and self._spell.is_settled(t_s)):
                self._lay_at = figure.shoulders
            posture = "lying"
        self._report(posture, interval_s)
        lying = posture == "lying"
        upright = not lying and is_upright(figure, scale_px)
        if upright or figure.stature_px > self.stature_px:
            share = min(1.0, interval_s / (_STANDING_S if posture == "standing" else _OTHERWISE_S))
            self.stature_px += share * (figure.stature_px - self.stature_px)
        if upright:
            self._upright = _Upright(t_s, self.place, self._floor_under(figure, posture, scale_px))
            if figure.stature_px > _FULL_SIZE * self.stature_px:
                self._full_size_y = figure.shoulders.imag
        self._remember(Moment(t_s, figure.centre.imag, figure.hips.imag, figure.feet_y, propped))
        self._follow_spell(interval_s, lying and not resting)
        risen = posture == "standing" or self._lift(figure) > _RISEN
        self._rising_s = self._rising_s + interval_s if resting or (risen and not lying) else 0.0

    def alerts(self, t_s: float, down_s: float, *, is_tracked: bool) -> list[str]:
        """What is newly due, whether or not the tracker still shows the person."""
        if self._acknowledged_at is not None:
            has_moved = abs(self.place - self._acknowledged_at) > self.stature_px
            if has_moved or self._rising_s >= _UP_S:
                self._acknowledged_at = self._spell = None
            return []
        if self.raised and self._rising_s >= _UP_S:
            self.raised, self._spell = {}, None
            return ["up"]
        spell, due = self._spell, []
        if spell is None or self._stirring_s or not spell.is_settled(t_s):
            return []
        was_seen = is_tracked or spell.seen_s >= _CARRIED_S
        may_fall = was_seen and self._moments and "fall" not in self.raised
        if may_fall and has_fallen(self._moments, t_s, self.stature_px):
            due.append("fall")
        # Whoever is lost from view goes on lying, unless they were only glimpsed.
        trusted = "fall" in self.raised or spell.seen_s >= down_s / 2
        if "down" not in self.raised and trusted and t_s - spell.since_s >= down_s:
            due.append("down")
        self.raised |= dict.fromkeys(due, t_s)
        return due

    def take_over(self, heir: "Watch") -> None:
        """Carry on as `heir`, who has turned out to be the same person under a new id."""
        self.id, self.seen_s, self.place = heir.id, heir.seen_s, heir.place
        self.posture, self._spell = heir.posture, self._spell or heir._spell
        self.raised = heir.raised | self.raised
        # Whoever appears there on their feet is somebody else, or has got up.
        if self.raised or heir.posture == "standing":
            self._acknowledged_at = None
        earlier = (moment for moment in self._moments if moment.t_s < heir.born_s)
        self._moments = deque([*earlier, *heir._moments])

    def _report(self, posture: Posture | None, interval_s: float) -> None:
        self._differing_s = 0.0 if posture == self.posture else self._differing_s + interval_s
        if self._differing_s > _GLIMPSE_S:
            self.posture, self._differing_s = posture, 0.0

    def _scale_of(self, figure: Figure) -> float:
        """The remembered stature, unless the person has moved away, or it was a mistake."""
        own_px = figure.stature_px
        if own_px < self.stature_px and is_upright(figure, own_px):
            moved = (figure.centre - self._upright.place) / self.stature_px
            elsewhere = moved.imag < -_STIRRED or abs(moved.real) > _ELSEWHERE
            has_not_sunk = figure.shoulders.imag - self._full_size_y < _STIRRED * own_px
            if elsewhere or has_not_sunk or classify(figure, own_px) == "standing":
                return own_px
        return self.stature_px

    def _floor_under(self, figure: Figure, posture: Posture | None, scale_px: float) -> float:
        """A body that tumbles towards the camera can look upright, and must not drag the floor."""
        lowest_y = max(figure.feet_y, figure.hips.imag)  # Feet may be raised, or misplaced.
        floor_y = lowest_y + (0 if figure.legs else _LEGS * scale_px)
        # Whoever walks down the picture grows.
        if posture == "standing" and figure.stature_px >= self.stature_px:
            return floor_y
        walked_px = _WALKING * self.stature_px * (self.seen_s - self._upright.t_s)
        return min(floor_y, self._upright.floor_y + walked_px)

    def _is_low(self, figure: Figure, posture: Posture | None) -> bool:
        """The legs of someone on the floor are often hidden, or guessed, so the trunk has a say."""
        full_size = figure.stature_px > _FULL_SIZE * self.stature_px
        if posture == "standing" and full_size and is_upright(figure, figure.stature_px):
            return False
        if self._spell and self._spell.is_settled(self.seen_s):
            moved = abs(figure.shoulders - self._lay_at) / self.stature_px
            if moved < 2 * _STIRRED and self._lift(figure) < _STIRRED:
                return True
        if figure.trunk_rise(self.stature_px) > _ERECT:
            return False
        height_px = self._upright.floor_y - min(figure.shoulders.imag, figure.hips.imag)
        return height_px < _ON_FLOOR * self.stature_px

    def _lift(self, figure: Figure) -> float:
        return (self._lay_at - figure.shoulders).imag / self.stature_px

    def _remember(self, moment: Moment) -> None:
        self._moments.append(moment)
        while moment.t_s - self._moments[0].t_s > MEMORY_S:
            self._moments.popleft()

    def _follow_spell(self, interval_s: float, lying: bool) -> None:
        if lying:
            if self._spell is None or abs(self.place - self._spell.place) > self.stature_px:
                self._spell = _Spell(self.seen_s, self.place)
            self._spell.seen_s += interval_s
            self._stirring_s = 0.0
        elif self._spell:
            self._stirring_s += interval_s
            if self._stirring_s > (_UP_S if self._spell.seen_s > _LONG_S else _GLIMPSE_S):
                self._spell = None
