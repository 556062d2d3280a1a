"""Painted figures on a textured wall, and the poses that a network would give for them."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from kinesight.pose import Poses

WIDTH, HEIGHT = 480, 270
RED, BLUE, GREEN = (200, 40, 40), (40, 60, 200), (40, 170, 60)
_ACROSS = [0, 0.02, -0.02, 0.04, -0.04, 0.1, -0.1, 0.13, -0.13, 0.13, -0.13] + [0.06, -0.06] * 3
_DOWN = [0.1, *np.repeat([0.085, 0.09, 0.195, 0.33, 0.45, 0.49, 0.7, 0.91], 2)]
STANDING = np.column_stack([_ACROSS, np.array(_DOWN) - 0.5])


@dataclass
class Figure:
    x: float
    colour: tuple = RED
    y: float = 135
    stature: float = 120
    score: float = 0.85

    @property
    def keypoints(self):
        return STANDING * self.stature + [self.x, self.y]


@cache
def _texture(width, height, seed):
    coarse = np.random.default_rng(seed).uniform(-35, 35, (height // 5, width // 5))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]


def paint(figures, pan_px=0):
    """Later figures stand in front. Panning moves the wall to the left."""
    wall = 130 + _texture(3 * WIDTH, HEIGHT, 0)[:, WIDTH + pan_px : 2 * WIDTH + pan_px]
    picture = np.repeat(wall.astype(np.uint8), 3, axis=2)
    for figure in figures:
        body = np.clip(_texture(40, 120, sum(figure.colour)) + figure.colour, 0, 255)
        scale = figure.stature / 120
        place = np.array([[scale, 0, figure.x - 20 * scale], [0, scale, figure.y - 60 * scale]])
        cv2.warpAffine(
            body.astype(np.uint8),
            place,
            (WIDTH, HEIGHT),
            picture,
            borderMode=cv2.BORDER_TRANSPARENT,
        )
    return picture


def poses_of(figures, noise_px=0.0, rng=None):
    keypoints = np.array([figure.keypoints for figure in figures], np.float32).reshape(-1, 17, 2)
    if noise_px:
        keypoints += rng.normal(0, noise_px, keypoints.shape)
    scores = np.array([figure.score for figure in figures], np.float32)
    return Poses(keypoints, np.full(keypoints.shape[:2], 0.9, np.float32), scores)


def error_px(person, figure):
    return np.linalg.norm(person.keypoints[:, :2] - figure.keypoints, axis=1).mean()


def nearest(people, figure):
    return min(people, key=lambda person: error_px(person, figure))


def times(seconds, rate_hz=30):
    """Each frame's index, and its time in microseconds and in seconds."""
    for index in range(round(seconds * rate_hz)):
        yield index, round(index * 1e6 / rate_hz), index / rate_hz
