"""Settings of the sparse networks: running them in the pipeline, and training them."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, PlainSerializer

from kinesight.settings.base import Section, SettingsError


def _split_text(value: object) -> object:
    """`16,32` is two numbers."""
    parts = value if isinstance(value, list | tuple) else [value]
    return " ".join(map(str, parts)).replace(",", " ").split()


Axis: TypeAlias = Literal["x", "y", "z", "-x", "-y", "-z"]
TimeKernel: TypeAlias = Literal["hybrid", "tesseract"]
Widths: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1024)], ...],
    Field(min_length=2, max_length=8),
    BeforeValidator(_split_text),
]
DecoderWidths: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1024)], ...], BeforeValidator(_split_text)
]
Blocks: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1, le=8)], ...],
    Field(min_length=1),
    BeforeValidator(_split_text),
    PlainSerializer(lambda counts: counts if len(counts) > 1 else counts[0]),
]
MAX_FRAMES, MAX_GRID, MAX_TIME_BINS = 32, 256, 64
LABEL_THRESHOLD = 0.6
READING_KEYS = ("sensor_size", "columns", "time_unit", "event_stream")
"""The event settings that training also takes: they supply what a file does not say."""
DATA_KEYS = {
    "events": ("window_ms", "time_bins", "grid"),
    "clouds": ("voxel_m", "frames", "up", "height", "crop_points"),
}
"""The training settings that apply to one kind of example, when the data is read."""


class SparseSettings(Section):
    heading = "Sparse networks"

    classify: Path | None = Field(
        None, description="Label events, or each person's recent poses, with this trained model."
    )
    label_threshold: float = Field(
        LABEL_THRESHOLD, ge=0, lt=1, description="A label is null until its score is above this."
    )
    label_steady_ms: float | None = Field(
        None,
        ge=0,
        le=60_000,
        description="Average the scores over about this long. By default, a sixth of the time "
        "that the model sees.",
    )
    segment: Path | None = Field(
        None, description="Label depth points or LiDAR scans with this trained model."
    )
    extrinsics: Path | None = Field(
        None,
        description="For --segment: camera-to-world matrices (z up), 12 or 16 numbers a line, "
        "one line for each frame or one for all. By default the camera is still and level.",
    )


class TrainSettings(Section):
    """The options of `kinesight train`. They are no part of a pipeline's settings."""

    heading = "Training"

    epochs: int = Field(30, ge=1, le=100_000, description="Passes over the training data.")
    batch_size: int | None = Field(
        None, ge=1, le=4096, description="Examples for each step: by default 16, or 2 of clouds."
    )
    learning_rate: float = Field(0.05, gt=0, le=10, description="The first step's rate.")
    weight_decay: float = Field(1e-4, ge=0, le=1, description="The L2 penalty on the weights.")
    augment: bool = Field(True, description="Vary each example every time it is used.")
    holdout: float = Field(
        0.1, ge=0, le=0.5, description="The share kept for validation, if DATA has no val folder."
    )
    seed: int = Field(0, ge=0, description="Fixes the first weights, order and augmentation.")
    device: str = Field("auto", description="cpu, cuda, cuda:1...; auto takes CUDA if present.")
    threads: int | None = Field(None, ge=1, le=256, description="Cores to use; by default, all.")

    widths: Widths = Field(
        (16, 32, 48, 64),
        description="Channels at strides 1, 2, 4 and so on; by default 16,32,48,64.",
    )
    blocks: Blocks = Field(
        (1,),
        description="Residual blocks: one number for all stages, or one for each, as in 2,3,4,6.",
    )
    decoder_widths: DecoderWidths | None = Field(
        None,
        description="Clouds: the decoder's channels, coarsest first; by default the encoder's.",
    )

    window_ms: float | None = Field(
        None,
        ge=0.1,
        le=600_000,
        description="Events: the time that one answer covers. By default, the longest recording, "
        "up to a second. Longer recordings are cut into several examples.",
    )
    time_bins: int = Field(8, ge=1, le=MAX_TIME_BINS, description="Events: cells along time.")
    grid: int = Field(
        64, ge=4, le=MAX_GRID, description="Events: the most cells along the sensor's longer side."
    )

    voxel_m: float = Field(0.05, gt=0, description="Clouds: the side of a voxel.")
    frames: int = Field(
        1, ge=1, le=MAX_FRAMES, description="Clouds: frames in a window; above 1 the network is 4D."
    )
    kernel: TimeKernel = Field("hybrid", description="Clouds: the shape of 4D kernels.")
    crf: bool = Field(False, description="Clouds: train a trilateral CRF on top.")
    up: Axis = Field("z", description="Clouds: the axis that points up; -y for a level camera.")
    height: bool = Field(
        False, description="Clouds: show the network each point's height, for a fixed mounting."
    )
    crop_points: int = Field(
        100_000, ge=100, description="Clouds: train on random crops of this many points."
    )

    def check_suits(self, kind: str) -> None:
        """Refuse a setting that would do nothing to this kind of data."""
        for wanted, keys in (*DATA_KEYS.items(), ("clouds", ("kernel", "crf", "decoder_widths"))):
            for key in keys:
                if wanted != kind and getattr(self, key) != TrainSettings.model_fields[key].default:
                    raise SettingsError(f"{key} is a setting for {wanted}, and these are {kind}")
