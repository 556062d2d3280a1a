"""One person over time: whether they lie, how they got there, and the alerts that follow.

Lengths are in the stature that the person last had when upright, so that neither their distance
from the camera nor the picture's size matters.
"""

from collections import deque
from dataclasses import dataclass

from kinesight.stages.falls.descent import MEMORY_S, Moment, has_fallen
from kinesight.stages.falls.postures import Figure, Posture, classify, is_propped, is_upright

_STATURE_S = 1.0
"""The time over which the stature is averaged."""
_SETTLED_S = 0.6
_GLIMPSE_S = 0.25
"""A posture that is seen for less than this may be the network's mistake."""
_UP_S = 1.0

_ON_FLOOR = 0.16
_STIRRED, _RISEN = 0.15, 0.3
"""Of the shoulders: sitting up on the floor lifts them by 0.25, and onto a chair by 0.45."""


@dataclass(slots=True)
class _Spell:
    """A time of lying."""

    since_s: float
    seen_s: float = 0.0
    """For how long the person was seen to lie outside the rest zones."""

    def is_settled(self, t_s: float) -> bool:
        return self.seen_s >= _GLIMPSE_S and t_s - self.since_s >= _SETTLED_S


class Watch:
    def __init__(self, id_: int, figure: Figure, t_s: float) -> None:
        self.id = id_
        self.born_s = self.seen_s = t_s
        self.birthplace = self.place = figure.centre
        self.stature_px = figure.stature_px
        self.posture: Posture | None = None
        self.raised: dict[str, float] = {}
        """When each open alert was raised."""
        self._moments: deque[Moment] = deque()
        self._floor_y: float | None = None
        self._spell: _Spell | None = None
        self._lay_at: complex = figure.shoulders
        self._stirring_s = self._rising_s = 0.0

    @property
    def is_lying(self) -> bool:
        """Outside the rest zones."""
        return self._spell is not None

    def apart(self, other: "Watch") -> float:
        return abs(self.place - other.place) / max(self.stature_px, other.stature_px)

    def observe(self, figure: Figure, t_s: float, interval_s: float, resting: bool) -> None:
        """`resting` says that the trunk is in a rest zone."""
        self.seen_s, self.place = t_s, figure.centre
        upright = is_upright(figure, self.stature_px)
        self.posture = self._posture_of(figure)
        lying = self.posture == "lying"
        if (upright and not lying) or figure.stature_px > self.stature_px:
            share = min(1.0, interval_s / _STATURE_S)
            self.stature_px += share * (figure.stature_px - self.stature_px)
        self._remember(figure, t_s, upright and not lying)
        self._follow_spell(figure, interval_s, lying and not resting, resting)
        risen = self.posture == "standing" or self._lift(figure) > _RISEN
        self._rising_s = self._rising_s + interval_s if resting or (risen and not lying) else 0.0

    def alerts(self, t_s: float, down_s: float) -> list[str]:
        """What is newly due, whether or not the person is in view."""
        if self.raised and self._rising_s >= _UP_S:
            self.raised, self._spell = {}, None
            return ["up"]
        spell, due = self._spell, []
        if spell is None or self._stirring_s or not spell.is_settled(t_s):
            return []
        if "fall" not in self.raised and has_fallen(self._moments, t_s, self.stature_px):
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
        earlier = (moment for moment in self._moments if moment.t_s < heir.born_s)
        self._moments = deque([*earlier, *heir._moments])

    def _posture_of(self, figure: Figure) -> Posture | None:
        posture = classify(figure, self.stature_px)
        if posture == "lying" or is_propped(figure, self.stature_px):
            return posture
        # The legs of someone on the floor are often hidden, or guessed, so the trunk has a say.
        if self._floor_y is not None:
            highest_y = min(figure.shoulders.imag, figure.hips.imag)
            if self._floor_y - highest_y < _ON_FLOOR * self.stature_px:
                return "lying"
        stayed = abs(figure.shoulders - self._lay_at) < 2 * _STIRRED * self.stature_px
        if self._is_settled() and stayed and self._lift(figure) < _STIRRED:
            return "lying"
        return posture

    def _is_settled(self) -> bool:
        return self._spell is not None and self._spell.is_settled(self.seen_s)

    def _lift(self, figure: Figure) -> float:
        return (self._lay_at - figure.shoulders).imag / self.stature_px

    def _remember(self, figure: Figure, t_s: float, upright: bool) -> None:
        moments = self._moments
        propped = not upright and is_propped(figure, self.stature_px)
        moments.append(Moment(t_s, figure.centre.imag, figure.hips.imag, figure.feet_y, propped))
        while t_s - moments[0].t_s > MEMORY_S:
            moments.popleft()
        if upright and self.posture:
            self._floor_y = figure.feet_y

    def _follow_spell(self, figure: Figure, interval_s: float, lying: bool, resting: bool) -> None:
        if lying:
            if self._spell is None:
                self._spell = _Spell(self.seen_s)
            self._spell.seen_s += interval_s
            self._stirring_s = 0.0
            if classify(figure, self.stature_px) == "lying" or not self._is_settled():
                self._lay_at = figure.shoulders
        elif self._spell:
            self._stirring_s += interval_s
            if self._stirring_s > _GLIMPSE_S:
                self._spell = None
