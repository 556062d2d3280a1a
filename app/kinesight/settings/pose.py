"""Settings of the pose network and its decoder."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from kinesight.settings.base import Live, Section
from kinesight.settings.sizes import parse_size as parse_size

MAX_REFINE_STEPS = 100


class PoseSettings(Section):
    heading = "Poses"

    poses: bool = Field(True, description="Look for people.")
    model: Path | None = Field(
        None,
        description="A PoseNet or BodyPix .tflite file, for the CPU or the Edge TPU, with or "
        "without Coral's decoder. By default, PoseNet MobileNet v1 0.75.",
    )
    size: str | None = Field(
        None,
        description="The network's budget of pixels, as WIDTHxHEIGHT; the input takes the frame's "
        "shape. Larger finds smaller people, and is slower. By default the model's own, 641x481.",
    )
    max_poses: Annotated[int, Live] = Field(
        100, ge=1, description="The most people to report in one frame."
    )
    score_threshold: Annotated[float, Live] = Field(
        0.3, ge=0, le=1, description="The lowest score of a person that is reported."
    )
    nms_radius: Annotated[float, Live] = Field(
        10.0,
        ge=0,
        description="Two keypoints of a kind this close, in pixels of the network's input, are "
        "taken as the same one.",
    )
    refine_steps: Annotated[int, Live] = Field(
        2,
        ge=0,
        le=MAX_REFINE_STEPS,
        description="How often the decoder corrects each keypoint's position.",
    )
    refine: bool = Field(
        False, description="Run MoveNet on each person, for more exact keypoints at some cost."
    )
    inference: Literal["auto", "cpu", "edgetpu"] = Field(
        "auto", description="Where the networks run. auto takes an Edge TPU whenever one works."
    )
    threads: int | None = Field(
        None, ge=1, le=256, description="The most cores that the networks use. By default, all."
    )

    @field_validator("size")
    @classmethod
    def _tidy_network_size(cls, size: str | None) -> str | None:
        return None if size is None else "{}x{}".format(*parse_size(size))
