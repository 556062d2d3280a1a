"""Skeletons, lines and tags on an RGB array."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.core.results import Person
from kinesight.pose.skeleton import EDGES
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels

Colour = tuple[int, int, int]

PALETTE: tuple[Colour, ...] = (
    (0, 200, 255),
    (255, 170, 0),
    (80, 230, 120),
    (255, 100, 170),
    (180, 140, 255),
    (255, 230, 70),
    (255, 105, 85),
    (110, 240, 225),
)
TRAIL: Colour = (140, 255, 90)
VISIBLE_SCORE = 0.2
_SUBPIXEL_BITS = 4
BONES = np.array(EDGES)


def colour_of(person: Person, rank: int) -> Colour:
    """The colour of an id or, with none, of a place in the list of people."""
    return PALETTE[(rank if person.id is None else person.id - 1) % len(PALETTE)]


def draw_person(canvas: Pixels, person: Person, colour: Colour, scale: float) -> None:
    points, visible = person.keypoints[:, :2], person.keypoints[:, 2] >= VISIBLE_SCORE
    draw_lines(canvas, points[BONES[visible[BONES].all(axis=1)]], colour, 2 * scale)
    draw_dots(canvas, points[visible], (255, 255, 255), 3 * scale)
    text = " ".join(
        str(part) for part in (person.id, person.extras.get("label")) if part is not None
    )
    if text:
        x, y, width, height = (round(value) for value in person.box.tolist())
        cv2.rectangle(canvas, (x, y), (x + width, y + height), colour, round(scale))
        draw_tag(canvas, text, x, y, colour, scale)


def draw_lines(canvas: Pixels, paths: Floats, colour: Colour, width_px: float) -> None:
    fixed = cast(NDArray[np.int32], np.rint(paths * (1 << _SUBPIXEL_BITS)).astype(np.int32))
    cv2.polylines(canvas, list(fixed), False, colour, round(width_px), cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_dots(canvas: Pixels, points: Floats, colour: Colour, width_px: float) -> None:
    # Very short lines with round ends, so that one call draws them all.
    draw_lines(canvas, np.stack([points, points + 2 / (1 << _SUBPIXEL_BITS)], 1), colour, width_px)


def draw_tag(canvas: Pixels, text: str, x: int, y: int, colour: Colour, scale: float) -> None:
    """Dark text on a coloured patch above a point, kept inside the picture."""
    from kinesight.pose.text import text_mask

    size_px, pad = round(13 * scale), int(3 * scale)
    height, width = text_mask(text, size_px).shape
    x, y = max(0, min(x, canvas.shape[1] - width - 2 * pad)), max(y, height)
    cv2.rectangle(canvas, (x, y - height), (x + width + 2 * pad, y), colour, cv2.FILLED)
    draw_text(canvas, text, x + pad, y - height, (0, 0, 0), size_px)


def draw_text(canvas: Pixels, text: str, x: int, y: int, colour: Colour, size_px: float) -> None:
    """One line in any script, with its top left at a point. What lies outside is cut off."""
    from kinesight.pose.text import text_mask  # Pillow is slow to import.

    mask = text_mask(text, max(1, round(size_px)))[max(-y, 0) :, max(-x, 0) :]
    x, y = max(x, 0), max(y, 0)
    patch = canvas[y : y + mask.shape[0], x : x + mask.shape[1]]
    cover = mask[: patch.shape[0], : patch.shape[1], None] / np.float32(255)
    patch[:] = patch + cover * (np.array(colour, np.float32) - patch) + 0.5
