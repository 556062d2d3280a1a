"""Settings of the pose model, its runtime and its decoder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from kinesight.settings.base import Live, Section
from kinesight.settings.sizes import parse_size as parse_size
from kinesight_drivers.inference.runtimes import RUNTIMES

MAX_REFINE_STEPS = 100

if TYPE_CHECKING:
    _RuntimeName = str
else:  # The help and the reference list the literals; a plugin's runtime is any other text.
    _RuntimeName = Literal[("auto", *RUNTIMES.built_in)] | str


class PoseSettings(Section):
    heading = "Poses"

    poses: bool = Field(True, description="Look for people.")
    model: Path | None = Field(
        None,
        description="A YOLO pose model (.tflite, .onnx or .hef), a PoseNet or BodyPix .tflite "
        "file, or a file that a plugin's model takes. By default, PoseNet MobileNet v1 0.75.",
    )
    size: str | None = Field(
        None,
        description="The network's budget of pixels, as WIDTHxHEIGHT; the input takes the frame's "
        "shape. Larger finds smaller people, and is slower. By default the model's own, "
        "which is 641x481 for PoseNet.",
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
        description="How often the decoder corrects each keypoint's position. With 0, YOLO's "
        "poses and scores are the network's own, with no voting.",
    )
    refine: bool = Field(
        False, description="Run MoveNet on each person, for more exact keypoints at some cost."
    )
    verify: bool = Field(
        True, description="Take a second, closer look at a doubtful pose before reporting it."
    )
    inference: _RuntimeName = Field(
        "auto",
        description="Where the networks run: a built-in runtime, or one that a plugin registers. "
        "auto takes an accelerator whenever one works.",
    )
    threads: int | None = Field(
        None, ge=1, le=256, description="The most cores that the networks use. By default, all."
    )

    @field_validator("size", mode="before")
    @classmethod
    def _tidy_network_size(cls, size: object) -> str | None:
        return None if size is None else "{}x{}".format(*parse_size(str(size)))

    @field_validator("inference", mode="before")
    @classmethod
    def _known_runtime(cls, value: object, others: ValidationInfo) -> str:
        """Settings run no plugin, so with one the check waits until the detector has run it."""
        name, known = str(value).lower(), ["auto", *RUNTIMES.names()]
        if name not in known and not others.data.get("plugins"):
            raise ValueError(
                f"use {', '.join(map(repr, known[:-1]))} or {known[-1]!r}, "
                "or name the file that registers it with --plugins"
            )
        return name
