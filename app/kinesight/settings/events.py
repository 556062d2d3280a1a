"""Settings of event input and tensors."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from kinesight.settings.base import Section
from kinesight.settings.sizes import ANY_SIDES_PX, parse_size, tidy_size

PIPELINE_ONLY_KEYS = {"event_offset_ms", "simulate_events", "simulate_threshold", "event_model"}
"""The settings that mean nothing to a command that works on one event file."""


class EventSettings(Section):
    heading = "Events"

    window_ms: float = Field(
        10, ge=0.001, le=60_000, description="Length of a window of events, where no frames set it."
    )
    event_offset_ms: float = Field(
        0, ge=-1e9, le=1e9, description="The time in the video at which the event file begins."
    )
    sensor_size: str | None = Field(
        None, description="The event sensor's WIDTHxHEIGHT, for a file that does not state it."
    )
    columns: str | None = Field(
        None, description="The order of a table of events, such as t,x,y,p; _ skips a column."
    )
    time_unit: Literal["s", "ms", "us", "ns"] | None = Field(
        None, description="The unit of the times in a table of events."
    )
    event_stream: str | None = Field(
        None,
        description="Which events to read from a file with several cameras: a ROS topic or an HDF5 "
        "group, or a part of its name, such as right.",
    )
    denoise_ms: float | None = Field(
        None,
        gt=0,
        le=60_000,
        description="Drop events that no neighbouring pixel preceded by this much or less.",
    )
    hot_pixel_hz: float | None = Field(
        None, ge=1, le=100_000, description="Mute pixels that keep firing faster than this."
    )
    tensor: str | None = Field(
        None,
        description="Turn each window into a tensor: histo, diff, timesurface, "
        "exponential_surface, event_cube, voxel_grid, binary_frame, or one that a plugin "
        "registers.",
    )
    tensor_bins: int = Field(1, ge=1, le=1024, description="Time bins in a window's tensor.")
    tensor_dtype: Literal[
        "float32", "float16", "float64", "uint8", "int8", "uint16", "int16", "int32"
    ] = Field("float32", description="The tensor's number type.")
    downsampling: int = Field(
        0, ge=0, le=12, description="Halve the tensor's size this many times."
    )
    micro_bins: int = Field(3, ge=1, le=256, description="Micro bins in each bin of event_cube.")
    split_polarity: bool = Field(True, description="Keep the polarities of event_cube apart.")
    max_incr_per_pixel: float | None = Field(
        None, gt=0, description="Scale histo, diff and event_cube so that this many events reach 1."
    )
    normed: bool = Field(False, description="Give timesurface in bin lengths, not microseconds.")
    tau_ms: float = Field(
        30, ge=0.001, le=1e6, description="Decay time of the exponential surface."
    )
    event_model: Path | None = Field(
        None, description="Run this .tflite or .onnx network of your own on each window's tensor."
    )
    plugins: tuple[str, ...] = Field(
        (),
        description="Run this .py file or module, which brings stages, tensors, pose models or "
        "runtimes. May repeat.",
    )
    movers: bool | None = Field(
        None,
        description="Follow moving things in the events. By default this is on where no people are "
        "looked for: with events alone, or without poses.",
    )
    simulate_events: bool = Field(False, description="Derive events from the frames.")
    simulate_threshold: float = Field(
        0.2, ge=0.05, le=3, description="The change in log intensity that makes a simulated event."
    )

    @field_validator("sensor_size")
    @classmethod
    def _tidy_sensor_size(cls, text: str | None) -> str | None:
        return None if text is None else tidy_size(text, ANY_SIDES_PX)

    @property
    def sensor_size_px(self) -> tuple[int, int] | None:
        return None if self.sensor_size is None else parse_size(self.sensor_size, ANY_SIDES_PX)
