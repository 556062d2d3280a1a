"""Corners, descriptors, optical flow and depth, on the EV74 or in software."""

from kinesight.frontend.flow import PointFlow
from kinesight.frontend.matching import Matches, match_descriptors
from kinesight.frontend.motion import CameraMotion, camera_motion
from kinesight.frontend.nodes import (
    feature_histogram,
    grider_fast,
    metoak_depth,
    track_descriptor,
    track_klt,
    unpack_features,
)
from kinesight.frontend.tracker import FeatureTracker
from kinesight_drivers.frontend.choice import open_driver
from kinesight_drivers.frontend.contract import Driver, Named
from kinesight_drivers.frontend.options import (
    ContractError,
    FeatureHistogramOptions,
    GriderFastOptions,
    MetoakDepthOptions,
    TrackDescriptorOptions,
    TrackKLTOptions,
)
from kinesight_drivers.frontend.software.pyramid import Pyramid

__all__ = [
    "CameraMotion",
    "ContractError",
    "Driver",
    "FeatureHistogramOptions",
    "FeatureTracker",
    "GriderFastOptions",
    "Matches",
    "MetoakDepthOptions",
    "Named",
    "PointFlow",
    "Pyramid",
    "TrackDescriptorOptions",
    "TrackKLTOptions",
    "camera_motion",
    "feature_histogram",
    "grider_fast",
    "match_descriptors",
    "metoak_depth",
    "open_driver",
    "track_descriptor",
    "track_klt",
    "unpack_features",
]
