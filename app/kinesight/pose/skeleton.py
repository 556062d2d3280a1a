"""The 17 COCO keypoints, and how they are joined."""

import numpy as np

_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
KEYPOINT_NAMES = ("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right")))
KEYPOINTS = len(KEYPOINT_NAMES)

# fmt: off
EDGES = (
    (0, 1), (0, 2), (1, 3), (2, 4), (5, 6), (5, 7), (7, 9), (6, 8), (8, 10),
    (5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16),
)
"""The lines of a stick figure."""

TREE = (
    (0, 1), (1, 3), (0, 2), (2, 4), (0, 5), (5, 7), (7, 9), (5, 11),
    (11, 13), (13, 15), (0, 6), (6, 8), (8, 10), (6, 12), (12, 14), (14, 16),
)
"""(parent, child) in the order of PoseNet's mid offsets."""
# fmt: on

OUTPUT_CHANNELS = {
    "heatmaps": KEYPOINTS,
    "short_offsets": 2 * KEYPOINTS,
    "mid_offsets": 4 * len(TREE),
}

SIGMAS = np.array(
    [0.026, *np.repeat([0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], 2)], np.float32
)
"""COCO's spread of each keypoint between labellers, as a share of the person's size."""
