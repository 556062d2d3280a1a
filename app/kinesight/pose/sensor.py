"""Poses from the outputs of a PoseNet that ran in the camera."""

import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.skeleton import OUTPUT_CHANNELS
from kinesight.pose.voting import vote_poses
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.frames.frame import SensorOutputs
from kinesight_drivers.inference.network import Tensor

_STRIDE = 16
_SEEN_SCORE = 0.3


def warm_up_decoder(settings: PoseSettings) -> None:
    """The camera sends floats, for which the decoder is compiled separately."""
    tensors = [Tensor(np.zeros((2, 2, count), np.float32)) for count in OUTPUT_CHANNELS.values()]
    vote_poses(tensors, _STRIDE, settings)


def decode_sensed(sensed: SensorOutputs, size: tuple[int, int], settings: PoseSettings) -> Poses:
    """The people in a frame of this width and height. The network may have seen beyond it."""
    poses = vote_poses(sensed.tensors, _STRIDE, settings)
    half, corner = np.float32(0.5), np.array(size, np.float32) - 1
    points = (poses.keypoints + half) * sensed.scale + sensed.origin - half
    poses.keypoints = np.clip(points, 0, corner)
    poses.keypoint_scores = poses.keypoint_scores * (poses.keypoints == points).all(axis=2)
    poses.scores = np.where((poses.keypoint_scores > _SEEN_SCORE).any(axis=1), poses.scores, -1)

    heatmaps, cell_px = sensed.tensors[0], _STRIDE * sensed.scale
    left, top = np.rint(-sensed.origin / cell_px).astype(int)
    right, bottom = np.rint((corner - sensed.origin) / cell_px).astype(int)
    poses.logits = heatmaps._replace(values=heatmaps.values[top : bottom + 1, left : right + 1])
    return poses.best(settings.max_poses, settings.score_threshold)
