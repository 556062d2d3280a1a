"""Standing, sitting or lying, from one skeleton in an upright picture.

Angles mislead, since a body that lies along the line of sight looks upright. Heights do not: a
limb that is level rises little in the picture from whichever side it is seen. So each test asks how
much of its full length a part of the body rises. Lengths are in statures (standing heights), and
points are complex numbers, x + yj, with y growing downwards.
"""

from dataclasses import dataclass
from typing import Literal

from kinesight_drivers.arrays import Floats

Posture = Literal["standing", "sitting", "lying"]

_SEEN_SCORE = 0.3
_TRUNK, _THIGH, _SHIN, _SHOULDER_WIDTH = 0.3, 0.22, 0.22, 0.22
_SHOULDER, _WRIST, _HIP, _KNEE, _ANKLE = 5, 9, 11, 13, 15
"""COCO's left ones. The right one follows each."""

_UPRIGHT, _LEVEL = 0.6, 0.3
"""The share of its length by which a trunk rises: at least if upright, and at most if level."""
_BEARING = 0.7
"""The share of its length by which a thigh or a shin rises if it bears weight."""
_FROM_ABOVE, _KNEELING = 0.5, 0.4
_STRAIGHT = 0.93
_SQUAT_HIPS, _SQUAT_SHOULDERS = 0.13, 0.28
"""How far they are above the feet in the deepest squat."""
_SHRUNKEN = 0.65
"""A skeleton with less than this share of its person's size is mostly guesswork."""
_PROPPED = 0.19
"""Shoulders this far above both hands rest on the arms."""


@dataclass(slots=True)
class Figure:
    shoulders: complex
    hips: complex
    legs: list[tuple[complex, complex | None]]
    """The knee and the ankle of each leg whose knee is seen."""
    wrists: list[complex]
    stature_px: float
    """As this skeleton alone suggests. It is too small if the whole body points at the camera."""
    leaves_picture: bool
    """Whether legs in line with the trunk would be beyond the picture's side."""

    @property
    def centre(self) -> complex:
        return (self.shoulders + self.hips) / 2

    def trunk_rise(self, stature_px: float) -> float:
        """1 for a vertical trunk that is seen at its full length, and 0 for a level one."""
        return (self.hips - self.shoulders).imag / (_TRUNK * stature_px)

    @property
    def feet_y(self) -> float:
        """Of the lower foot. A hidden shin is taken to continue its thigh."""
        feet = (ankle or 2 * knee - self.hips for knee, ankle in self.legs)
        return max((foot.imag for foot in feet), default=self.hips.imag)

    @property
    def has_straight_legs(self) -> bool:
        return all(
            ankle and abs(ankle - self.hips) > _STRAIGHT * _leg_px(self.hips, knee, ankle)
            for knee, ankle in self.legs
        )

    def is_shrunken(self, stature_px: float) -> bool:
        return self.stature_px < _SHRUNKEN * stature_px


def _leg_px(hips: complex, knee: complex, ankle: complex) -> float:
    return abs(knee - hips) + abs(ankle - knee)


def measure(keypoints: Floats, width: int) -> Figure | None:
    """None unless a shoulder and a hip are seen."""
    points = [complex(x, y) if score >= _SEEN_SCORE else None for x, y, score in keypoints.tolist()]
    shoulders, hips, wrists = (
        [point for point in points[left : left + 2] if point is not None]
        for left in (_SHOULDER, _HIP, _WRIST)
    )
    if not (shoulders and hips):
        return None
    top, bottom = sum(shoulders) / len(shoulders), sum(hips) / len(hips)
    legs = [(knee, points[_ANKLE + side]) for side in (0, 1) if (knee := points[_KNEE + side])]
    # Perspective only ever shortens a part, so the longest tells the most.
    statures = [abs(top - bottom) / _TRUNK, abs(shoulders[0] - shoulders[-1]) / _SHOULDER_WIDTH]
    if lengths := [_leg_px(bottom, knee, ankle) for knee, ankle in legs if ankle]:
        statures.append(min(lengths) / (_THIGH + _SHIN))  # The longer leg may be a neighbour's.
    knees_x = (bottom + (bottom - top) * _THIGH / _TRUNK).real
    return Figure(top, bottom, legs, wrists, max(*statures, 1.0), not 0 <= knees_x < width)


def is_upright(figure: Figure, stature_px: float) -> bool:
    return figure.trunk_rise(stature_px) >= _UPRIGHT


def classify(figure: Figure, stature_px: float) -> Posture | None:
    """None for anything else, such as a crawl, and if hidden legs leave it open."""
    if not figure.legs:
        # Someone who bends over has their legs below their hips, where they would be seen.
        is_level = abs(figure.trunk_rise(stature_px)) < _LEVEL
        return "lying" if is_level and figure.leaves_picture else None
    knees_y = sum(knee.imag for knee, _ in figure.legs) / len(figure.legs)
    thigh = (knees_y - figure.hips.imag) / (_THIGH * stature_px)
    shins = [(ankle - knee).imag / (_SHIN * stature_px) for knee, ankle in figure.legs if ankle]
    shin = max(shins, default=thigh)
    straight = figure.has_straight_legs and thigh >= _BEARING * shin
    upright = is_upright(figure, stature_px)
    # From above, the legs look shorter than the trunk.
    if (thigh >= _BEARING and shin >= _KNEELING) or (upright and straight and thigh >= _FROM_ABOVE):
        return "standing"
    if upright:
        return "sitting"
    if (figure.feet_y - figure.hips.imag) / stature_px >= _SQUAT_HIPS:
        crouching = (figure.feet_y - figure.shoulders.imag) / stature_px >= _SQUAT_SHOULDERS
        if shin >= _BEARING or (crouching and shin > 0 and not straight):
            return "sitting"
    if thigh >= _BEARING or is_propped(figure, stature_px):
        return None
    return "lying"


def is_propped(figure: Figure, stature_px: float) -> bool:
    """Whether the arms hold the chest up, as in a push-up."""
    if figure.is_shrunken(stature_px):
        return False
    drops = [wrist - figure.shoulders for wrist in figure.wrists]
    return bool(drops) and all(d.imag > max(_PROPPED * stature_px, abs(d.real)) for d in drops)
