"""Whole-body boxes from keypoints."""

import numpy as np

from kinesight.pipeline.packet import Floats


def body_boxes(keypoints: Floats) -> Floats:
    """`[n, 4]` x, y, width and height from `[n, 17, 3]` x, y and score."""
    low, high = keypoints[..., :2].min(axis=1), keypoints[..., :2].max(axis=1)
    margin = 0.08 * (high - low).max(axis=1, keepdims=True)
    return np.concatenate([low - margin, high - low + 2 * margin], axis=1)
