"""A clip as one picture: a grid of its items, each with its number and time."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from kinesight.clips.clip import Clip, EventClip, PoseClip, VideoClip
from kinesight.core.files import atomic_path
from kinesight.pose.drawing import PALETTE, draw_person, draw_text
from kinesight.samplers import TemporalSegmentSampler, frame_idx_to_list
from kinesight_drivers.frames.frame import ArrayFrame, Pixels, resize
from kinesight_drivers.frames.images import write_image

MAX_TILES = 256
_TILE_PX = 256
_CAPTION_PX = 20
_GAP_PX = 4
_PAPER = 40


def contact_sheet(clip: Clip) -> Pixels:
    """An RGB picture. A clip of more than `MAX_TILES` items shows that many, evenly spread."""
    spread = TemporalSegmentSampler(min(len(clip), MAX_TILES), 1, test=True)
    slots = frame_idx_to_list(spread.sample(len(clip)))
    scale = _TILE_PX / max(clip.width, clip.height)
    width, height = (max(1, round(side * scale)) for side in (clip.width, clip.height))
    if isinstance(clip, PoseClip):
        width, height = _TILE_PX * 3 // 4, _TILE_PX
    paint = _painter(clip, width, height)

    cell_width, cell_height = max(width, _TILE_PX // 2) + _GAP_PX, height + _CAPTION_PX
    columns = math.ceil(math.sqrt(len(slots)))
    rows = math.ceil(len(slots) / columns)
    shape = (rows * cell_height + _GAP_PX, columns * cell_width + _GAP_PX, 3)
    sheet = np.full(shape, _PAPER, np.uint8)
    for place, slot in enumerate(slots):
        top = place // columns * cell_height + _GAP_PX
        left = place % columns * cell_width + _GAP_PX
        sheet[top : top + height, left : left + width] = paint(slot)
        caption = f"#{clip.indices[slot]} at {clip.t_us[slot] / 1e6:.3f} s"
        draw_text(sheet, caption, left, top + height + 2, (230, 230, 230), 12)
    return sheet


def write_sheet(path: str | os.PathLike[str], clip: Clip) -> None:
    with atomic_path(Path(path)) as partial:
        write_image(partial, contact_sheet(clip))


def _painter(clip: Clip, width: int, height: int) -> Callable[[int], Pixels]:
    if isinstance(clip, VideoClip):
        return lambda slot: resize(clip.frames[slot], width, height)
    if isinstance(clip, EventClip):
        return _event_painter(clip, width, height)
    assert isinstance(clip, PoseClip)
    return _pose_painter(clip, width, height)


def _event_painter(clip: EventClip, width: int, height: int) -> Callable[[int], Pixels]:
    from kinesight.events import diff, viz_diff
    from kinesight.events.windows import shifted

    windows = clip.windows()
    counts = np.empty((1, 1, clip.height, clip.width), np.float32)

    def paint(slot: int) -> Pixels:
        diff(shifted(windows[slot], -slot * clip.window_us), counts, clip.window_us)
        return resize(ArrayFrame(viz_diff(counts[0])).rgb, width, height)

    return paint


def _pose_painter(clip: PoseClip, width: int, height: int) -> Callable[[int], Pixels]:
    """Each pose in the middle of its tile, all at one scale."""
    from kinesight.core.results import Person
    from kinesight.tracking import body_boxes

    boxes = body_boxes(clip.keypoints)
    tile = np.array([width, height])
    scale = 0.9 * (tile / np.maximum(boxes[:, 2:].max(axis=0), 1)).min()
    keypoints = clip.keypoints.copy()
    centres = boxes[:, None, :2] + boxes[:, None, 2:] / 2
    keypoints[..., :2] = (keypoints[..., :2] - centres) * scale + tile / 2

    def paint(slot: int) -> Pixels:
        canvas = np.zeros((height, width, 3), np.uint8)
        draw_person(canvas, Person(None, 1.0, boxes[slot], keypoints[slot]), PALETTE[0], 1.0)
        return canvas

    return paint
