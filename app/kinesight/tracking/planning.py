"""When the network runs, and on what. It goes by the pictures and their times, never by load."""

import numpy as np

from kinesight.core.scan import Feedback, Region, Scan
from kinesight.tracking import regions as parts
from kinesight_drivers.arrays import Floats

_PERIOD_US, _SURE_PERIOD_US = 100_000, 200_000
_NEWCOMER_PERIOD_US = 60_000
_TIMING_SLACK = 0.9
"""A frame that comes this near to the period counts, or rounding would skip one more."""
_SWEEP_US, _WHOLE_SWEEP_US = 2_500_000, 500_000
"""How often the whole frame is seen at the usual scale: with the gate, and without."""
_STRAYED = 0.5
"""In statures: how far people may have gone since the tracker's feedback."""
_ON_PERSON = 0.1
_WORTHWHILE = 0.75
"""Regions are used if they take less than this share of what the whole frame would."""


class Planner:
    """`changes` are the `[n, 4]` edges of what has changed since the last scan."""

    def __init__(self) -> None:
        self._scanned_us: int | None = None
        self._swept_us = 0

    def is_due(self, t_us: int, changes: Floats, known: Feedback | None) -> bool:
        """Whether optical flow has carried people for long enough."""
        if self._scanned_us is None:
            return True
        period_us = _SURE_PERIOD_US if known and known.is_sure else _PERIOD_US
        if known and not parts.near_people(changes, known, _STRAYED).any(axis=1).all():
            period_us = _PERIOD_US if len(known.boxes) else _NEWCOMER_PERIOD_US
        return t_us - self._scanned_us >= _TIMING_SLACK * period_us

    def plan(
        self, t_us: int, size: tuple[int, int], changes: Floats | None, known: Feedback | None
    ) -> Scan:
        """With no `changes`, the whole frame is seen."""
        self._scanned_us = t_us
        if known is None or known.input_scale is None:
            self._swept_us = t_us
            return Scan((0.5, 1.0))  # Nothing is known yet of how large people are.
        scale = known.input_scale
        zooms = [parts.zoom_for(stature, scale) for stature in known.statures.tolist()]
        zoom = min(1.0, max(zooms, default=1.0))
        regions = None
        if changes is not None and not known.quarter_turns and len(changes) < 8 * parts.MAX_REGIONS:
            regions = self._regions(changes, known, size, scale)
        whole_px = size[0] * size[1] * (zoom * scale) ** 2
        enlarged = [region for region in regions or () if region.zoom > 1.3]
        if regions is None or parts.input_px(regions, scale) > _WORTHWHILE * whole_px:
            if regions and enlarged and parts.input_px(regions, scale) < whole_px / zoom**2:
                return self._with_sweep(Scan((), tuple(regions)), t_us, known, size)
            is_sweep = zoom == 1 or t_us - self._swept_us >= (
                _WHOLE_SWEEP_US if changes is None else _SWEEP_US
            )
            self._swept_us = t_us if is_sweep else self._swept_us
            return Scan(
                tuple(sorted({zoom, 1.0})) if is_sweep else (zoom,), (), known.quarter_turns
            )
        return self._with_sweep(Scan((), tuple(regions)), t_us, known, size)

    def _with_sweep(self, scan: Scan, t_us: int, known: Feedback, size: tuple[int, int]) -> Scan:
        """Now and then all is seen, and with it those whom the usual scale does not suit."""
        if t_us - self._swept_us < _SWEEP_US:
            return scan
        self._swept_us = t_us
        assert known.input_scale is not None
        standing = parts.regions_around(known.boxes, known.statures, size, known.input_scale)
        for region in scan.regions:
            parts.add_region(standing, region)
        return Scan((1.0,), tuple(each for each in standing if not 1 <= each.zoom < 1.3))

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
