"""Connected patches of busy cells. Boxes are left, top, right and bottom edges, in cells."""

import numpy as np
from numpy.typing import NDArray

from kinesight.events.movers.activity import Records
from kinesight_drivers.jit import kernel

Box = NDArray[np.float32]
Places = NDArray[np.int32]

BLOB = np.dtype([("box", "f4", 4), ("sums", "f4", 6), ("cells", "f4")])
"""`sums` are those of its cells, in the order of `CELL`."""
SCORE, FIRED, ON, FRESH, PAIRS, ALIKE = range(6)

MAX_BLOBS = 256

# What makes a cell busy. Scores are for each pixel along its side, since edges are lines.
_FAINT_SCORE = 0.35
_STRONG_SCORE = 1.0
_SHARE_OF_MEAN = 0.35
_NOISE_SIGMAS = 5
_NOISE_SAMPLES = 400
_MIN_CELLS = 2

# What makes two things, side by side, of one patch.
_VALLEY = 0.5
"""Of the lower of the peaks beside it."""
_LIKE_SIZE = 0.3
_PAIR_ASPECT = 0.65
_BALANCED = 0.3

# What makes one thing of two patches.
_JOIN_CELLS = 2
_JOIN_GAP = 0.1
"""Of the shorter side of the larger blob."""
_ONE_SIGNED = 0.15
_EDGE_GAP = 2.5
"""Of an edge's length: how far behind it the other edge of a plain thing may be."""


@kernel
def find_blobs(cells: Records, live: Places, cell_px: int, blobs: Records) -> int:
    """Fill `blobs`, and return how many there are."""
    rows, columns = cells.shape
    sums = cells.reshape(-1).view(np.float32).reshape(rows * columns, 6)
    least = _busy_score(sums, live, cell_px)
    waiting = np.zeros(rows * columns, np.bool_)
    for cell in live:
        waiting[cell] = sums[cell, SCORE] > least
    members = np.empty((len(live), 2), np.int32)
    count = 0
    for seed in live:
        if waiting[seed]:
            size = _flood(seed, rows, columns, waiting, members)
            if size >= _MIN_CELLS:
                count = _add_patch(members[:size], sums, columns, blobs, count)
    return _join(blobs, _join(blobs, count, False), True)


@kernel
def _busy_score(sums: NDArray[np.float32], live: Places, cell_px: int) -> float:
    """Slow things are faint, but beside strong ones faint activity is shadows and trails."""
    noise = _usual_score(sums)
    floor, faint = noise + _NOISE_SIGMAS * np.sqrt(noise), _FAINT_SCORE * cell_px
    total, count = 0.0, 0
    for cell in live:
        counts = sums[cell, SCORE] > floor + faint
        total, count = total + counts * sums[cell, SCORE], count + counts
    share = _SHARE_OF_MEAN * total / max(count, 1)
    return float(floor + min(max(share, faint), _STRONG_SCORE * cell_px))


@kernel
def _usual_score(sums: NDArray[np.float32]) -> float:
    """The mean score of the cells that do not stand out, which measures the noise."""
    limit = mean = np.inf
    for _ in range(3):
        total, count = 0.0, 0
        for cell in range(0, len(sums), len(sums) // _NOISE_SAMPLES | 1):
            if sums[cell, SCORE] <= limit:
                total, count = total + sums[cell, SCORE], count + 1
        mean = total / count
        limit = 1 + mean + 2 * np.sqrt(mean)
    return mean


@kernel
def _flood(seed: int, rows: int, columns: int, waiting: NDArray[np.bool_], members: Places) -> int:
    """List the waiting cells that are connected to `seed`, and return how many there are."""
    members[0, 1], members[0, 0] = divmod(seed, columns)
    waiting[seed], done, size = False, 0, 1
    while done < size:
        x, y = members[done, 0], members[done, 1]
        for row in range(max(y - 1, 0), min(y + 2, rows)):
            for column in range(max(x - 1, 0), min(x + 2, columns)):
                if waiting[row * columns + column]:
                    waiting[row * columns + column] = False
                    members[size, 0], members[size, 1] = column, row
                    size += 1
        done += 1
    return size


@kernel
def _add_patch(
    members: Places, sums: NDArray[np.float32], columns: int, blobs: Records, count: int
) -> int:
    """Add connected cells as a blob or, where things stand side by side, as several."""
    left = members[:, 0].min()
    strips = np.zeros(members[:, 0].max() + 1 - left, BLOB)
    for member in range(len(members)):
        x, y = members[member, 0], members[member, 1]
        strip = strips[x - left]
        box = strip["box"]
        box[0], box[1] = x, min(box[1], y) if strip["cells"] else y
        box[2], box[3] = x + 1, max(box[3], y + 1)
        strip["cells"] += 1
        for kind in range(6):
            strip["sums"][kind] += sums[y * columns + x, kind]
    start = 0
    while start < len(strips) and count < len(blobs):
        end = len(strips)
        valley = _deepest_valley(strips[start:end])
        while valley:
            end = start + valley
            valley = _deepest_valley(strips[start:end])
        blobs[count] = strips[start]
        for index in range(start + 1, end):
            absorb(blobs[count], strips[index])
        start, count = end, count + 1
    return count


@kernel
def _deepest_valley(strips: Records) -> int:
    """The quietest column of a patch that has a whole thing on each side of it, or 0."""
    size = len(strips)
    if size < 4:
        return 0
    lefts, rights = strips.copy(), strips.copy()
    peaks = np.empty((2, size), np.float32)
    peaks[0, 0], peaks[1, -1] = strips[0]["sums"][SCORE], strips[-1]["sums"][SCORE]
    for i in range(1, size):
        absorb(lefts[i], lefts[i - 1])
        absorb(rights[-1 - i], rights[-i])
        peaks[0, i] = max(peaks[0, i - 1], strips[i]["sums"][SCORE])
        peaks[1, -1 - i] = max(peaks[1, -i], strips[-1 - i]["sums"][SCORE])
    deepest, lowest = 0, _VALLEY
    for i in range(2, size - 1):
        level = strips[i]["sums"][SCORE] / min(peaks[0, i], peaks[1, i])
        if level < lowest and are_side_by_side(lefts[i - 1], rights[i]):
            deepest, lowest = i, level
    return deepest


@kernel
def are_side_by_side(a: Records, b: Records) -> bool:
    """Whether two blobs are whole things of like size next to each other, and not pieces of one."""
    if shared(a["box"], b["box"], 0) > min(side(a["box"], 0), side(b["box"], 0)) / 2:
        return False
    if min(a["cells"], b["cells"]) < _LIKE_SIZE * max(a["cells"], b["cells"]):
        return False
    width = max(a["box"][2], b["box"][2]) - min(a["box"][0], b["box"][0])
    is_wide = width >= _PAIR_ASPECT * max(side(a["box"], 1), side(b["box"], 1))
    return bool(is_wide and min(minority(a), minority(b)) >= _BALANCED)


@kernel(forceinline=True)
def minority(blob: Records) -> float:
    """The share of its rarer polarity. A whole thing darkens about as much as it brightens."""
    on, fired = blob["sums"][ON], blob["sums"][FIRED]
    return float(min(on, fired - on) / max(fired, 1))


@kernel
def _join(blobs: Records, count: int, edges: bool) -> int:
    """Merge the pieces of one thing: close blobs or, with `edges`, its front and back."""
    first = 0
    while first < count:
        nearest, least_gap = -1, np.inf
        for second in range(count):
            a, b = blobs[first], blobs[second]
            apart = gap(a["box"], b["box"])
            if second != first and apart < least_gap:
                size = max(shorter_side(a["box"]), shorter_side(b["box"]))
                is_close = apart <= _JOIN_CELLS + _JOIN_GAP * size and not are_side_by_side(a, b)
                if _are_front_and_back(a, b) if edges else is_close:
                    nearest, least_gap = second, apart
        if nearest < 0:
            first += 1
        else:
            first, second = min(first, nearest), max(first, nearest)
            absorb(blobs[first], blobs[second])
            count -= 1
            blobs[second] = blobs[count]
    return count


@kernel
def _are_front_and_back(a: Records, b: Records) -> bool:
    """A thing of one colour shows two edges only: one that darkens, and one that brightens."""
    if not (a["sums"][FIRED] and b["sums"][FIRED]):
        return False
    a_on, b_on = a["sums"][ON] / a["sums"][FIRED], b["sums"][ON] / b["sums"][FIRED]
    if min(a_on, b_on) > _ONE_SIGNED or max(a_on, b_on) < 1 - _ONE_SIGNED:
        return False
    for axis in range(2):
        length = max(side(a["box"], axis), side(b["box"], axis))
        if shared(a["box"], b["box"], axis) >= 0.7 * length:
            return gap(a["box"], b["box"]) <= _EDGE_GAP * length
    return False


@kernel(forceinline=True)
def absorb(blob: Records, other: Records) -> None:
    for axis in range(2):
        blob["box"][axis] = min(blob["box"][axis], other["box"][axis])
        blob["box"][axis + 2] = max(blob["box"][axis + 2], other["box"][axis + 2])
    for kind in range(6):
        blob["sums"][kind] += other["sums"][kind]
    blob["cells"] += other["cells"]


@kernel(forceinline=True)
def side(box: Box, axis: int) -> float:
    return float(box[axis + 2] - box[axis])


@kernel(forceinline=True)
def shorter_side(box: Box) -> float:
    return min(side(box, 0), side(box, 1))


@kernel(forceinline=True)
def shared(a: Box, b: Box, axis: int) -> float:
    """The length that both cover along an axis. It is negative if they lie apart."""
    return float(min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis]))


@kernel(forceinline=True)
def gap(a: Box, b: Box) -> float:
    return -min(shared(a, b, 0), shared(a, b, 1))
