"""A part of a frame, scaled and turned, as a network is to see it."""

import math
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.core.poses import Poses
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame, Pixels

_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


class View(NamedTuple):
    """Points and directions are x + iy in the frame's pixels."""

    centre: complex
    up: complex
    """From the centre to the middle of the view's top edge."""
    width: int
    height: int

    @classmethod
    def whole(cls, frame: Frame, quarter_turns: int, budget_px: float) -> "View":
        """All of a frame in about `budget_px` pixels, for heads so many turns clockwise."""
        across, down = frame.width * frame.pixel_aspect, frame.height
        zoom = math.sqrt(budget_px / (across * down))
        reach = frame.width if quarter_turns % 2 else frame.height
        if quarter_turns % 2:
            across, down = down, across
        centre = complex(frame.width - 1, frame.height - 1) / 2
        up = -1j * 1j**quarter_turns * reach / 2
        return cls(centre, up, max(1, round(across * zoom)), max(1, round(down * zoom)))

    def matrix(self, pixel_aspect: float = 1.0) -> NDArray[np.float64]:
        """`[2, 3]`, from the view's pixels to the frame's."""
        up = complex(self.up.real * pixel_aspect, self.up.imag)
        right = 2j * up / self.height
        turn = np.array([[right.real, -right.imag], [right.imag, right.real]])
        turn[0] /= pixel_aspect
        middle = (self.width - 1) / 2, (self.height - 1) / 2
        return np.column_stack([turn, (self.centre.real, self.centre.imag) - turn @ middle])

    def to_frame(self, points: Floats, pixel_aspect: float = 1.0) -> Floats:
        matrix = self.matrix(pixel_aspect).astype(np.float32)
        return points @ matrix[:, :2].T + matrix[:, 2]

    def poses_to_frame(self, poses: Poses, pixel_aspect: float = 1.0) -> Poses:
        """Poses that were found in the view's picture. Their heatmaps are of no use outside it."""
        boxes = poses.boxes
        if boxes is not None:
            corners = boxes[:, None, :2] + boxes[:, None, 2:] * _UNIT_SQUARE
            corners = self.to_frame(corners, pixel_aspect)
            boxes = np.hstack([corners.min(axis=1), np.ptp(corners, axis=1)])
        keypoints = self.to_frame(poses.keypoints, pixel_aspect)
        return Poses(keypoints, poses.keypoint_scores, poses.scores, None, boxes)

    def picture(self, frame: Frame, padding: int = 0) -> Pixels:
        """RGB, and the grey `padding` where the view leaves the frame."""
        matrix = self.matrix(frame.pixel_aspect)
        step_px = math.hypot(*matrix[:, 1])
        corners = matrix[:, :2] @ (_UNIT_SQUARE * (self.width, self.height)).T + matrix[:, 2:]
        edges = frame.edges_around(corners.min(axis=1) - step_px, corners.max(axis=1))
        size = np.subtract(edges[2:], edges[:2])
        # From a step of 2 on, warping alone would alias.
        reduced = np.ceil(size / step_px).astype(int) if step_px > 2 else size
        source = frame.cutout(edges, *reduced.tolist())
        matrix[:, 2] += np.subtract(0.5, edges[:2])
        matrix *= (reduced / size)[:, None]
        matrix[:, 2] -= 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size_px, border = (self.width, self.height), (padding,) * 3
        return cast(
            Pixels, cv2.warpAffine(source, matrix, size_px, flags=flags, borderValue=border)
        )
