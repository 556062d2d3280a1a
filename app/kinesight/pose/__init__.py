"""Finding people's poses."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.pose.decoder import decode_poses
    from kinesight.pose.detector import PoseDetector
    from kinesight.pose.models import required_files
    from kinesight.pose.networks import survey_tpus
    from kinesight.pose.poses import Poses
    from kinesight.pose.skeleton import EDGES, KEYPOINT_NAMES

__all__ = [
    "EDGES",
    "KEYPOINT_NAMES",
    "PoseDetector",
    "Poses",
    "decode_poses",
    "required_files",
    "survey_tpus",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "decoder": ["decode_poses"],
        "detector": ["PoseDetector"],
        "models": ["required_files"],
        "networks": ["survey_tpus"],
        "poses": ["Poses"],
        "skeleton": ["EDGES", "KEYPOINT_NAMES"],
    },
)
