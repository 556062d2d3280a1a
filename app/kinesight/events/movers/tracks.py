"""Blobs followed from tick to tick. Lengths are in cells, and times in ticks."""

import numpy as np
from numpy.typing import NDArray

from kinesight.events.movers.activity import Records
from kinesight.events.movers.blobs import (
    Box,
    absorb,
    are_side_by_side,
    gap,
    shared,
    shorter_side,
    side,
)
from kinesight.events.movers.evidence import SIGNS_NEEDED, travel, weigh_motion
from kinesight.events.movers.filtering import correct, correct_in_group
from kinesight_drivers.jit import kernel

TRACK = np.dtype(
    [
        ("id", "i8"),  # 0 until it has shown that it moves
        ("box", "f4", 4),
        ("velocity", "f4", 2),
        ("origin", "f4", 4),  # its first box
        ("anchor", "f4", 4),  # its box when it had last travelled
        ("age", "i4"),
        ("unseen", "i4"),
        ("still", "i4"),  # ticks since the last sign of motion
        ("signs", "i4"),
        ("hidden", "i4"),  # ticks spent within another track's box
    ],
    align=True,
)
MAX_TRACKS = 256
MEMORY_TICKS = 40
"""How long a mover that has stopped or is hidden keeps its id."""

_COASTING_TICKS = 12
_MIN_OVERLAP = 0.3
_PIECE_GAP = 0.3
"""Of a track's shorter side."""
_FAR_SIDES = 0.5
_FAR_CELLS = 4
_HIDDEN_OVERLAP = 0.7


@kernel
def follow(
    tracks: Records, count: int, next_id: int, blobs: Records, cells: Records
) -> tuple[int, int]:
    """Advance the first `count` tracks, oldest first, by a tick. Returns `count` and `next_id`."""
    for track in tracks[:count]:
        _predict(track)
    blob_of = _main_blobs(tracks[:count], blobs)
    _drop_duplicates(tracks[:count], blob_of)
    owners = np.zeros(len(blobs), np.int32)
    for blob in blob_of:
        if blob >= 0:
            owners[blob] += 1
    _gather_pieces(tracks[:count], blob_of, blobs, owners)
    outlines = _outlines(tracks[:count], blob_of, len(blobs))

    kept = 0
    for index in range(count):
        track, blob = tracks[index], blob_of[index]
        if blob >= 0:
            if owners[blob] == 1:
                correct(track, blobs[blob]["box"])
            else:
                correct_in_group(track, blobs[blob]["box"], outlines[blob])
            weigh_motion(track, blobs[blob], cells)
        if not track["id"] and track["signs"] >= SIGNS_NEEDED:
            track["id"], next_id = next_id, next_id + 1
        if _lives_on(track, cells.shape):
            tracks[kept] = track
            kept += 1
    for blob in range(len(blobs)):
        if not owners[blob] and kept < len(tracks):
            _begin(tracks[kept], blobs[blob]["box"])
            weigh_motion(tracks[kept], blobs[blob], cells)
            kept += 1
    return kept, next_id


@kernel
def _begin(track: Records, box: Box) -> None:
    for edge in range(4):
        track["box"][edge] = track["origin"][edge] = track["anchor"][edge] = box[edge]
    track["velocity"][:] = 0
    track["id"] = track["age"] = track["unseen"] = 0
    track["still"] = track["signs"] = track["hidden"] = 0


@kernel
def _predict(track: Records) -> None:
    if track["unseen"] > _COASTING_TICKS:
        track["velocity"][:] = 0
    for edge in range(4):
        track["box"][edge] += track["velocity"][edge % 2]
    track["age"] += 1
    track["unseen"] += 1
    track["still"] += 1


@kernel
def _lives_on(track: Records, shape: tuple[int, ...]) -> bool:
    box = track["box"]
    is_inside = box[2] > 0 and box[3] > 0 and box[0] < shape[1] and box[1] < shape[0]
    if not track["id"]:
        return bool(is_inside and track["unseen"] < 2)
    return bool(is_inside and track["still"] <= MEMORY_TICKS and track["unseen"] <= MEMORY_TICKS)


@kernel(forceinline=True)
def _area(box: Box) -> float:
    return side(box, 0) * side(box, 1)


@kernel(forceinline=True)
def _common_area(a: Box, b: Box, margin: float) -> float:
    return max(shared(a, b, 0) + margin, 0) * max(shared(a, b, 1) + margin, 0)


@kernel
def _main_blobs(tracks: Records, blobs: Records) -> NDArray[np.int32]:
    """The blob that covers most of each track, or -1."""
    blob_of = np.full(len(tracks), -1, np.int32)
    for index in range(len(tracks)):
        box, most = tracks[index]["box"], 0.0
        margin = 3 if tracks[index]["age"] < 3 else 1  # Its velocity is not known yet.
        for blob in range(len(blobs)):
            other = blobs[blob]["box"]
            common = _common_area(box, other, margin)
            if common > max(most, _MIN_OVERLAP * min(_area(box), _area(other))):
                blob_of[index], most = blob, common
    return blob_of


@kernel
def _drop_duplicates(tracks: Records, blob_of: NDArray[np.int32]) -> None:
    """Two tracks may share a blob only if both came from elsewhere, as people who meet do."""
    for younger in range(len(tracks) - 1, -1, -1):
        is_hidden = False
        for older in range(younger):
            if blob_of[younger] < 0 or blob_of[older] != blob_of[younger]:
                continue
            a, b = tracks[older], tracks[younger]
            smaller = min(_area(a["box"]), _area(b["box"]))
            is_hidden |= _common_area(a["box"], b["box"], 0) > _HIDDEN_OVERLAP * smaller
            a_came, b_came = _has_come_far(a), _has_come_far(b)
            if not (a_came and b_came) or (is_hidden and b["hidden"] > MEMORY_TICKS):
                b_is_senior = b["id"] > 0 and not 0 < a["id"] < b["id"]
                loser = older if (b_is_senior if a_came == b_came else b_came) else younger
                blob_of[loser], tracks[loser]["unseen"] = -1, MEMORY_TICKS + 1
        tracks[younger]["hidden"] = tracks[younger]["hidden"] + 1 if is_hidden else 0


@kernel
def _has_come_far(track: Records) -> bool:
    box = track["box"]
    return bool(track["id"]) and travel(track["origin"], box) > max(
        _FAR_SIDES * shorter_side(box), _FAR_CELLS
    )


@kernel
def _gather_pieces(
    tracks: Records, blob_of: NDArray[np.int32], blobs: Records, owners: NDArray[np.int32]
) -> None:
    """Add each blob that has no track to the main blob of a track that it lies in."""
    for piece in range(len(blobs)):
        box = blobs[piece]["box"]
        for index in range(len(tracks)):
            track, main = tracks[index], blob_of[index]
            if main >= 0 and not owners[piece]:
                is_near = gap(box, blobs[main]["box"]) <= _PIECE_GAP * shorter_side(track["box"])
                is_inside = _common_area(track["box"], box, 1) > _area(box) / 2
                if is_near and is_inside and not are_side_by_side(blobs[main], blobs[piece]):
                    absorb(blobs[main], blobs[piece])
                    owners[piece] = 1


@kernel
def _outlines(tracks: Records, blob_of: NDArray[np.int32], count: int) -> NDArray[np.float32]:
    """The box around the tracks of each blob."""
    outlines = np.full((count, 4), np.inf, np.float32)
    outlines[:, 2:] = -np.inf
    for index in range(len(tracks)):
        if blob_of[index] >= 0:
            box, outline = tracks[index]["box"], outlines[blob_of[index]]
            for axis in range(2):
                outline[axis] = min(outline[axis], box[axis])
                outline[axis + 2] = max(outline[axis + 2], box[axis + 2])
    return outlines
