"""The parts of a picture that the network has to see, each at the scale that suits it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.core.scan import Feedback, Region
from kinesight_drivers.arrays import Floats

_ZOOMS = (0.35, 0.5, 0.7, 1.0)
_BEST_PX = 150
"""The stature, in the network's input, above which a person is seen no better, and may be split."""
_LEAST_PX, _ENLARGED_PX = 66, 76
"""Someone under the first stature is enlarged to the second."""
_MOST_ENLARGED, _MOST_ENLARGED_SMALL = 2.0, 1.5
"""The network's pixels for each of the frame's: if the frame is usually shrunk, and if not."""
_JOIN_CELLS = 5
_LEAST_CELLS = 3
_MARGIN, _LEAST_MARGIN_PX = 0.15, 14
"""Around a region, in statures and in the network's pixels."""
_LEAST_WIDTH = 0.6
"""Of a region, in statures."""
_SPECK = 1 / 6
"""Of a larger region's area."""
MAX_REGIONS = 32


def zoom_for(stature_px: float, input_scale: float) -> float:
    """The zoom at which someone of this height in the frame is best seen."""
    seen_px = stature_px * input_scale
    if seen_px < _LEAST_PX:
        most = _MOST_ENLARGED if input_scale < 1 else _MOST_ENLARGED_SMALL
        return max(1.0, min(_ENLARGED_PX / seen_px, most / input_scale))
    return next((zoom for zoom in _ZOOMS if seen_px * zoom >= _BEST_PX), 1.0)


def changed_boxes(changed: NDArray[np.bool_], cell_px: float) -> Floats:
    """`[n, 4]` edges of the patches of changed cells. Those that nearly touch are one."""
    mask = changed.view(np.uint8)
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((_JOIN_CELLS, 3), np.uint8))
    # Three times as fast as with 32-bit labels, and the cells are too few to need those.
    patches = cv2.connectedComponentsWithStats(joined, ltype=cv2.CV_16U)[2][1:]
    patches = patches[patches[:, cv2.CC_STAT_AREA] >= _LEAST_CELLS]
    edges = np.hstack([patches[:, :2], patches[:, :2] + patches[:, 2:4]])
    return np.asarray(edges * cell_px, np.float32)


def near_people(boxes: Floats, known: Feedback, reach: float) -> NDArray[np.bool_]:
    """`[boxes, people]`: which boxes come within `reach` statures of which people."""
    margins = reach * known.statures[:, None]
    low, high = known.boxes[:, :2] - margins, known.boxes[:, 2:] + margins
    return np.asarray(((boxes[:, None, :2] < high) & (boxes[:, None, 2:] > low)).all(axis=2))


def regions_around(
    changes: Floats, statures: Floats, size: tuple[int, int], input_scale: float
) -> list[Region]:
    """Regions that do not overlap, around boxes that may each hold someone of a given stature."""
    regions: list[Region] = []
    for (left, top, right, bottom), stature in zip(
        changes.tolist(), statures.tolist(), strict=True
    ):
        zoom = zoom_for(stature, input_scale)
        margin = max(_MARGIN * stature, _LEAST_MARGIN_PX / (zoom * input_scale))
        down = max(margin, 0.5 * (stature - (bottom - top)) + margin / 2)
        across = max(margin, (_LEAST_WIDTH * stature - (right - left)) / 2)
        region = Region(
            max(0, int(left - across)),
            max(0, int(top - down)),
            min(size[0], int(right + across) + 1),
            min(size[1], int(bottom + down) + 1),
            zoom,
        )
        if region.left < region.right and region.top < region.bottom:
            add_region(regions, region)
    return regions


def input_px(regions: list[Region], input_scale: float) -> float:
    """How many of the network's pixels the regions take."""
    return sum(_area(region) * (region.zoom * input_scale) ** 2 for region in regions)


def add_region(regions: list[Region], new: Region) -> None:
    """Regions that overlap are joined, or a person at the seam would be found twice."""
    while other := next((each for each in regions if each.overlaps(new)), None):
        regions.remove(other)
        larger = max(other, new, key=_area)
        smaller = new if larger is other else other
        # A speck beside a large person is their shadow, and no reason to enlarge them.
        is_speck = _area(smaller) < _SPECK * _area(larger)
        new = Region(
            min(new.left, other.left),
            min(new.top, other.top),
            max(new.right, other.right),
            max(new.bottom, other.bottom),
            larger.zoom if is_speck else max(new.zoom, other.zoom),
        )
    regions.append(new)


def _area(region: Region) -> int:
    return (region.right - region.left) * (region.bottom - region.top)
