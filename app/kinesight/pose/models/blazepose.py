"""BlazePose lite, as the top-down model that follows one person in any posture.

It sees a square that is centred on the hips and turned so that the torso is upright. Besides 33
landmarks it gives two that place the next square, which is how it keeps hold of a falling body.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinesight.pose.exposure import amplified, exposure_gain
from kinesight.pose.model import Estimate, Prepared, TopDownModel
from kinesight.pose.models import register_model
from kinesight.pose.views import View
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.inference.runtime import ModelFile

# In the stock file: the landmarks, the presence of a person, and the landmarks in metres.
_TENSORS = (310, 315, 312)
_CROP_PX = 256
_COCO = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
_HIPS, _TOP = 33, 34
_MARGIN = 1.25


@dataclass
class _Crop(Prepared):
    view: View
    pixel_aspect: float


@dataclass
class Landmarks(Estimate):
    """`certainty` is no test of a ghost: once started on a bottle, the model follows the bottle."""

    anchors: Floats
    """`[2, 3]`: the hips, and a point above the head. `prepare` takes them in place of a pose."""
    joints_m: Floats
    """`[17, 3]`: in metres from the hips, with y down the torso and z away from the camera."""


@register_model
class BlazePose(TopDownModel[_Crop]):
    name = "blazepose"

    @classmethod
    def stock_file(cls, file_format: str, settings: PoseSettings) -> str | None:
        return "pose_landmark_lite.tflite" if file_format == "tflite" else None

    @classmethod
    def cut(cls, content: bytes) -> ModelFile:
        """Drop the branches of the mask and the heatmaps."""
        from kinesight_tools import cut

        return ModelFile(cut(content, _TENSORS), "tflite", _CROP_PX, _CROP_PX, _CROP_PX)

    def prepare(self, frame: Frame, pose: Floats) -> _Crop:
        hips, top = (complex(x, y) for x, y, _ in pose.tolist())
        view = View(hips, _MARGIN * (top - hips) or -1j, _CROP_PX, _CROP_PX)
        rgb = view.picture(frame)
        rgb = amplified(rgb, exposure_gain(rgb[::4, ::4]))
        picture = np.multiply(rgb, np.float32(1 / 255), dtype=np.float32)
        return _Crop(picture, view, frame.pixel_aspect)

    def decode(self, outputs: Sequence[Tensor], crop: _Crop, pose: Floats) -> Landmarks:
        # A landmark is x, y, z, and the logits of being visible and of being inside the square.
        marks = outputs[0].values.reshape(-1, 5)
        points = crop.view.to_frame(marks[:, :2] - np.float32(0.5), crop.pixel_aspect)
        beliefs = (1 + np.tanh(marks[:, 3:].min(axis=1) / 2)) / 2
        found = np.column_stack([points, beliefs])
        joints_m = outputs[2].values.reshape(-1, 3)[_COCO]
        presence = float(outputs[1].values[0])
        return Landmarks(found[_COCO], beliefs[_COCO], presence, found[[_HIPS, _TOP]], joints_m)
