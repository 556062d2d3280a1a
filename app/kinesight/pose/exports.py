"""The names from lower layers that this package offers too, imported on first use."""

from kinesight.core.poses import Poses
from kinesight_drivers.finding import Finding
from kinesight_drivers.inference.network import LiteRtNetwork, Tensor
from kinesight_drivers.inference.runtime import DeviceError, ModelFile, Runtime
from kinesight_drivers.inference.runtimes import register_runtime

__all__ = [
    "DeviceError",
    "Finding",
    "LiteRtNetwork",
    "ModelFile",
    "Poses",
    "Runtime",
    "Tensor",
    "register_runtime",
]
