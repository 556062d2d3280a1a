"""What a pose model is: how to cut its file, prepare a picture, and decode the outputs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np

from kinesight.core.poses import Poses
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.inference.network import Picture, Tensor
from kinesight_drivers.inference.runtime import ModelFile


class UnusableModelError(ValueError):
    """A file is of a model's family but cannot be used, so no other model need be asked."""


@dataclass
class Prepared:
    """A network's input. Subclasses add what it takes to map the outputs back to the frame."""

    picture: Picture


@dataclass
class Fitted(Prepared):
    """A whole frame, scaled into the top left corner of the input."""

    width: int
    height: int
    """The size that the frame has there. The rest is padding."""
    scale: Floats
    """The frame's pixels for each pixel of the input, along x and y."""

    def to_frame(self, points: Floats) -> Floats:
        """From x and y in the input to the frame, both with pixel centres on whole numbers."""
        return (points + np.float32(0.5)) * self.scale - np.float32(0.5)


@dataclass
class Estimate:
    """What a top-down model makes of one person. A model that sees more returns a subclass."""

    pose: Floats
    """`[17, 3]`: x and y in the frame, and the score to report."""
    beliefs: Floats
    """`[17]`: the model's own score for each keypoint."""
    certainty: float
    """How surely it saw the person that it was asked about, from 0 to 1."""


class Model(ABC):
    """One family of model files. An instance serves one file, from several threads at once."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """A built-in model's cut files are cached. Raise this whenever `cut` changes."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file

    @classmethod
    @abstractmethod
    def cut(cls, content: bytes) -> ModelFile:
        """The part of a file that a runtime should run.

        If the file is not of this family, raise a ValueError that says why.
        """

    @classmethod
    def stock_file(cls, file_format: str, settings: PoseSettings) -> str | None:
        """The name, in the manifest of downloads, of its usual file in this format."""
        return None


class PoseModel(Model):
    """A model that finds everybody in a frame, or in a region that is passed as one."""

    padding: ClassVar[int] = 128
    """The grey that fills an input of another shape than the frame."""
    sees_large_people: ClassVar[bool] = False
    """Whether people who fill a still are seen well, so that no look at half the scale is due."""

    def prepare(self, frame: Frame, budget_px: int | None) -> Fitted:
        """The frame as uint8 RGB `[h, w, 3]`, scaled to about `budget_px` pixels if they fit.

        A model that takes floats or `[3, h, w]` calls this, then converts `picture`.
        """
        file = self.file
        width, height = self._fit(frame, budget_px or file.width * file.height)
        picture = frame.resized(width, height)
        if not file.resizable:
            # Padding costs pixels, but a network knows people in their true proportions only.
            padded = np.full((file.height, file.width, 3), self.padding, np.uint8)
            padded[:height, :width] = picture
            picture = padded
        scale = np.array([frame.width / width, frame.height / height], np.float32)
        return Fitted(picture, width, height, scale)

    @abstractmethod
    def decode(self, outputs: Sequence[Tensor], fitted: Fitted, settings: PoseSettings) -> Poses:
        """Every candidate, in the frame's pixels. The detector sorts and filters them."""

    def _fit(self, frame: Frame, budget_px: int) -> tuple[int, int]:
        """The size at which the network sees the frame."""
        file, width = self.file, frame.width * frame.pixel_aspect
        if not file.resizable:
            zoom = min(file.width / width, file.height / frame.height)
            if budget_px < file.width * file.height:
                zoom = min(zoom, math.sqrt(budget_px / (width * frame.height)))
            return max(1, round(width * zoom)), max(1, round(frame.height * zoom))
        zoom = math.sqrt(budget_px / (width * frame.height))
        stride, least_px = file.stride, 2 * file.stride

        def side(wanted_px: float, spare_px: int) -> int:
            wanted_px = min(max(wanted_px, least_px), max(budget_px / least_px, least_px))
            return round((wanted_px - spare_px) / stride) * stride + spare_px

        return (
            side(width * zoom, file.width % stride),
            side(frame.height * zoom, file.height % stride),
        )


Crop = TypeVar("Crop", bound=Prepared)


class TopDownModel(Model, Generic[Crop]):
    """A model that looks at one person, in a crop around a pose that is already known."""

    @abstractmethod
    def prepare(self, frame: Frame, pose: Floats) -> Crop:
        """The crop around `pose`, whose rows are x and y in the frame, and a score."""

    @abstractmethod
    def decode(self, outputs: Sequence[Tensor], crop: Crop, pose: Floats) -> Estimate:
        """`crop` is what `prepare` returned for this pose."""
