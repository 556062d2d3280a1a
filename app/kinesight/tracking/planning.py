"""When the network runs, and on what. It goes by the pictures and their times, never by load."""

import numpy as np

from kinesight.core.scan import Feedback, Region, Scan
from kinesight.tracking import regions as parts
from kinesight_drivers.arrays import Floats

_PERIOD_US, _SURE_PERIOD_US = 100_000, 200_000
_NEWCOMER_PERIOD_US = 60_000
_DISTANT_PX, _DISTANT_PERIOD_US = 100, 200_000
"""Under this stature in the network's input, flow places joints as well as the network does."""
_GROUP = 2.0
"""In statures: the height of the largest change that distant people explain."""
_TIMING_SLACK = 0.9
"""A frame that comes this near to the period counts, or rounding would skip one more."""
_SWEEP_US, _WHOLE_SWEEP_US = 2_500_000, 500_000
"""How often the whole frame is seen at the usual scale: with the gate, and without."""
_STRAYED = 0.5
"""In statures: how far people may have gone since the tracker's feedback."""
_ON_PERSON = 0.1
"""In statures: how far outside someone's box a change is still their own."""
_ENLARGED = 1.3
"""From this zoom on, a region shows people whom the whole frame does not."""
_MAX_CHANGES = 8 * parts.MAX_REGIONS
_ALL_SIZES = (0.5, 1.0)
_WORTHWHILE = 0.75
"""Regions are used if they take less than this share of what the whole frame would."""


class Planner:
    """`changes` are the `[n, 4]` edges of what has changed since the last scan."""

    def __init__(self) -> None:
        self._scanned_us: int | None = None
        self._swept_us = self._distant_us = 0

    def is_due(self, t_us: int, changes: Floats, known: Feedback | None) -> bool:
        """Whether optical flow has carried people for long enough."""
        if self._scanned_us is None or t_us <= self._scanned_us:  # A stuck clock times nothing.
            return True
        period_us = _SURE_PERIOD_US if known and known.is_sure else _PERIOD_US
        if known and not parts.near_people(changes, known, _STRAYED).any(axis=1).all():
            period_us = _PERIOD_US if len(known.boxes) else _NEWCOMER_PERIOD_US
        return t_us - self._scanned_us >= _TIMING_SLACK * period_us

    def put_off_distant(
        self, t_us: int, changes: Floats, known: Feedback
    ) -> tuple[Floats, Feedback]:
        """The changes and people that cannot wait. Distant people are looked at less often."""
        is_too_soon = 0 < t_us - self._distant_us < _TIMING_SLACK * _DISTANT_PERIOD_US
        if known.input_scale is None or not is_too_soon:
            self._distant_us = t_us
            return changes, known
        is_distant = known.statures * known.input_scale < _DISTANT_PX
        near = parts.near_people(changes, known, _STRAYED)
        heights = changes[:, 3:] - changes[:, 1:2]
        can_wait = (near & is_distant & (heights < _GROUP * known.statures)).any(axis=1)
        can_wait &= ~(near & ~is_distant).any(axis=1)
        return changes[~can_wait], known.of(~is_distant)

    def plan(
        self, t_us: int, size: tuple[int, int], changes: Floats | None, known: Feedback | None
    ) -> Scan:
        """With no `changes`, the whole frame is seen."""
        self._scanned_us = t_us
        if known is None or (scale := known.input_scale) is None:
            self._swept_us = t_us
            return Scan(_ALL_SIZES)  # Nothing is known yet of how large people are.
        zooms = [parts.zoom_for(stature, scale) for stature in known.statures.tolist()]
        zoom = min(1.0, max(zooms, default=1.0))
        regions = None
        if changes is not None and not known.quarter_turns and len(changes) < _MAX_CHANGES:
            regions = self._regions(changes, known, size, scale)
        if regions is None or not _are_worthwhile(regions, size, scale, zoom):
            sweep_us = _WHOLE_SWEEP_US if changes is None else _SWEEP_US
            is_sweep = self._sweeps(t_us, 0 if zoom == 1 else sweep_us)
            whole = (zoom, 1.0) if is_sweep and zoom < 1 else (zoom,)
            return Scan(whole, (), known.quarter_turns)
        if self._sweeps(t_us, _SWEEP_US):
            return _sweep(regions, known, size, scale)
        return Scan((), tuple(regions))

    def _sweeps(self, t_us: int, period_us: int) -> bool:
        """Whether this scan is to see the whole frame at the usual scale."""
        if period_us and t_us - self._swept_us < period_us:
            return False
        self._swept_us = t_us
        return True

    def _regions(
        self, changes: Floats, known: Feedback, size: tuple[int, int], scale: float
    ) -> list[Region] | None:
        """Around the changes, the people whom they touch, and those who have been missed."""
        statures = np.maximum(changes[:, 3] - changes[:, 1], (changes[:, 2] - changes[:, 0]) / 2)
        near = parts.near_people(changes, known, _STRAYED)
        touched = parts.near_people(changes, known, 0).any(axis=0) | known.are_missed
        if len(known.boxes):
            nearest = np.where(near, known.statures, np.inf).min(axis=1)
            statures = np.where(near.any(axis=1), nearest, statures).astype(np.float32)
        # A change on somebody known needs no room of its own for the rest of a body.
        edges = known.boxes + _ON_PERSON * known.statures[:, None] * (-1, -1, 1, 1)
        inside = (changes[:, None, :2] >= edges[:, :2]) & (changes[:, None, 2:] <= edges[:, 2:])
        is_apart = ~((inside[..., 0] & inside[..., 1]) & touched).any(axis=1)
        boxes = np.vstack([changes[is_apart], known.boxes[touched]])
        statures = np.concatenate([statures[is_apart], known.statures[touched]])
        regions = parts.regions_around(boxes, statures, size, scale)
        return regions if len(regions) <= parts.MAX_REGIONS else None


def _are_worthwhile(
    regions: list[Region], size: tuple[int, int], scale: float, whole_zoom: float
) -> bool:
    """Whether regions cost less than the whole frame, or show more for no more than a sweep."""
    cost_px, sweep_px = parts.input_px(regions, scale), size[0] * size[1] * scale**2
    if cost_px <= _WORTHWHILE * sweep_px * whole_zoom**2:
        return True
    return cost_px < sweep_px and any(region.zoom > _ENLARGED for region in regions)


def _sweep(regions: list[Region], known: Feedback, size: tuple[int, int], scale: float) -> Scan:
    """The whole frame, and regions for those whom its scale does not suit."""
    around = parts.regions_around(known.boxes, known.statures, size, scale)
    for region in regions:
        parts.add_region(around, region)
    return Scan((1.0,), tuple(each for each in around if not 1 <= each.zoom < _ENLARGED))
