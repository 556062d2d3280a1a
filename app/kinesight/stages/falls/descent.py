"""Whether a person's last few seconds hold a quick descent to the floor.

Lengths are in statures. The trunk's middle is at 0.65 of someone who stands, 0.42 of someone on a
chair, and 0.07 of someone on the floor.
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

MEMORY_S = 6.0

_MIN_DROP, _MIN_HIP_DROP = 0.22, 0.1
"""From a chair the trunk drops by 0.35 and the hips by 0.2; lying back on a bed, by 0.15 and 0."""
_START, _HIGH, _MIDDLE, _LOW = 0.9, 0.75, 0.6, 0.2
"""Shares of the descent's height. Leaving its ends out ignores a stagger and a roll."""
_QUICK_S, _WHOLE_S = 1.3, 2.0
"""The most that it may take to get low, from high and from the start."""
_PLUNGE = 0.5
"""In statures a second, and faster than anyone sits down. After such a start the rest may seem
slow, since poses lag behind a body that tumbles."""
_STAY_S = 0.9
"""Longer than a stumble."""
_PUSH_UP_S = 1.3
"""Longer than the part of a push-up in which the arms are bent."""
_RECENT_S = 2.5
"""After this, the start of a slow descent may have left the memory."""
_END_S = 0.5
"""Enough for a median of noisy poses."""
_STRAYS = 0.1
"""The share of poses that may be wrong."""
_TALL, _STANDING_TRUNK = 0.93, 0.45
_BED_FEET, _BED_TRUNK = 0.2, 0.15
"""Feet and trunk that are both this far above where the feet were are not on the floor."""


class Moment(NamedTuple):
    """Rows of the picture, in pixels, and whether the arms hold the chest up."""

    t_s: float
    trunk_y: float
    hips_y: float
    feet_y: float
    propped: bool


def has_fallen(moments: Sequence[Moment], t_s: float, stature_px: float) -> bool:
    """`moments` are in order, and end with the person lying."""
    propped = [each.propped for each in moments if t_s - each.t_s <= _PUSH_UP_S]
    if sum(propped) > _STRAYS * len(propped):
        return False
    descent = _since_last_tall(moments, stature_px)
    ending = [each for each in descent if descent[-1].t_s - each.t_s <= _END_S]
    end = Moment(*map(median, zip(*ending, strict=True)))
    top = min(descent, key=lambda each: each.trunk_y)
    drop_px = end.trunk_y - top.trunk_y
    if drop_px < _MIN_DROP * stature_px or _is_on_bed(top, end, stature_px):
        return False

    heights = [(each.t_s, (end.trunk_y - each.trunk_y) / drop_px) for each in moments]
    start_s, high_s = (max(t for t, height in heights if height >= at) for at in (_START, _HIGH))
    middle_s = next((t for t, height in heights if t > high_s and height <= _MIDDLE), t_s)
    low_s = next((t for t, height in heights if t > high_s and height <= _LOW), t_s)
    plunged = (_START - _MIDDLE) * drop_px >= _PLUNGE * stature_px * (middle_s - start_s)
    is_quick = (plunged or low_s - high_s <= _QUICK_S) and low_s - start_s <= _WHOLE_S
    if not (is_quick and _STAY_S <= t_s - low_s <= _RECENT_S):
        return False

    hips_y = min(each.hips_y for each in descent if each.t_s >= high_s - _END_S)
    before = [height for t, height in heights if _END_S < high_s - t <= 3 * _END_S]
    after = [height for t, height in heights if t >= low_s]
    was_down_already = bool(before) and median(before) <= _LOW
    stayed_down = sum(height > _LOW for height in after) <= 2 * _STRAYS * len(after)
    hips_dropped = end.hips_y - hips_y >= _MIN_HIP_DROP * stature_px
    return hips_dropped and stayed_down and not was_down_already


def _is_on_bed(top: Moment, end: Moment, stature_px: float) -> bool:
    return (
        top.feet_y - end.feet_y > _BED_FEET * stature_px
        and top.feet_y - end.trunk_y > _BED_TRUNK * stature_px
    )


def _since_last_tall(moments: Sequence[Moment], stature_px: float) -> Sequence[Moment]:
    """Leave out the walk before a fall, in which the trunk also moves up or down the picture."""
    tallest_px = max(each.feet_y - each.trunk_y for each in moments)
    if tallest_px < _STANDING_TRUNK * stature_px:
        return moments
    tall_s = max(each.t_s for each in moments if each.feet_y - each.trunk_y >= _TALL * tallest_px)
    return [each for each in moments if each.t_s >= tall_s - _END_S]
